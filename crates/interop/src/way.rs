//! The ways in which a route can be taken, and which of them two buffers allow.

use rhi_core::backend::{descriptor_between, host_view, is_same_card, profile, reach};
use rhi_core::{Buffer, Device, HostBuffer, Result, ensure};

use crate::Route;

/// A route, and who moves the bytes along it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// The source's device writes the destination.
    Push,
    /// The destination's device reads the source.
    Pull,
    /// The host copies between two mappings.
    Host,
    /// Each device copies, to and from memory on their card that one exports to the other.
    Card,
    /// Each device copies, to and from host memory that both have imported.
    Exchange,
    /// The host reads the source into the destination's staging memory.
    Upload,
    /// The host writes the destination from the source's staging memory.
    Readback,
    /// Each device copies, to and from its own staging memory, and the host between those.
    Bounce,
}

/// The two buffers of a copy.
#[derive(Clone, Copy)]
pub(crate) struct Ends<'a> {
    pub(crate) src: &'a Buffer,
    pub(crate) dst: &'a Buffer,
}

/// Whose staging memory [`Way::Card`] goes through, or why neither's will do.
pub(crate) fn exporter<'a>(src: &'a Device, dst: &'a Device) -> Result<&'a Device> {
    ensure!(src != dst, Unsupported, "a device exports nothing to itself");
    let (first, second) = if profile(src).prefers_to_import { (dst, src) } else { (src, dst) };
    let through = |owner: &'a Device, other: &Device| descriptor_between(owner, other).map(|_| owner);
    let found = through(first, second).or_else(|refusal| through(second, first).map_err(|_| refusal));
    found.map_err(|refusal| refusal.context("the devices share no memory of their own"))
}

impl Way {
    /// Of two that cost the same, the earlier is taken.
    pub(crate) const ALL: [Self; 8] = [
        Self::Push,
        Self::Pull,
        Self::Host,
        Self::Card,
        Self::Exchange,
        Self::Upload,
        Self::Readback,
        Self::Bounce,
    ];

    pub(crate) fn route(self) -> Route {
        match self {
            Self::Push | Self::Pull | Self::Host => Route::Direct,
            Self::Card | Self::Exchange | Self::Upload | Self::Readback => Route::Staging,
            Self::Bounce => Route::HostBounce,
        }
    }

    /// For a way that is one submission: the device that makes it.
    pub(crate) fn submitter<'a>(self, Ends { src, dst }: Ends<'a>) -> Option<&'a Device> {
        match self {
            Self::Push => Some(src.device()),
            Self::Pull => Some(dst.device()),
            _ => None,
        }
    }

    /// Whether the bytes pass through staging memory of the host's.
    pub(crate) fn stages_on_host(self) -> bool {
        matches!(self, Self::Exchange | Self::Upload | Self::Readback | Self::Bounce)
    }

    /// Whether the source's device has to send the bytes to the host's memory.
    pub(crate) fn reads_back(self, Ends { src, dst }: Ends<'_>) -> bool {
        match self {
            Self::Exchange | Self::Readback | Self::Bounce => true,
            Self::Push | Self::Pull => {
                host_view(src).is_none()
                    && host_view(dst).is_some()
                    && !is_same_card(src.device(), dst.device())
            }
            Self::Host | Self::Card | Self::Upload => false,
        }
    }

    /// Says why the way is closed, if it is.
    pub(crate) fn check(self, ends: Ends<'_>) -> Result<()> {
        let Ends { src, dst } = ends;
        let mapped = |buffer: &Buffer, role: &str| {
            ensure!(host_view(buffer).is_some(), Unsupported, "the host cannot reach the {role}");
            Ok(())
        };
        let reaches = |device: &Device, buffer: &Buffer, role: &str| {
            let cannot = |cause: rhi_core::Error| {
                cause.context(format_args!("{} cannot reach the {role}", device.selector()))
            };
            reach(device, buffer).map(drop).map_err(cannot)
        };
        let imports_pages = |device: &Device| {
            let terms =
                profile(device).host_import.filter(|terms| terms.alignment <= HostBuffer::page_size());
            ensure!(terms.is_some(), Unsupported, "{} cannot import host pages", device.selector());
            Ok(())
        };
        match self {
            Self::Push => reaches(src.device(), dst, "destination"),
            Self::Pull => reaches(dst.device(), src, "source"),
            Self::Host => mapped(src, "source").and(mapped(dst, "destination")),
            Self::Card => exporter(src.device(), dst.device()).map(drop),
            Self::Exchange => imports_pages(src.device()).and(imports_pages(dst.device())),
            Self::Upload => mapped(src, "source"),
            Self::Readback => mapped(dst, "destination"),
            Self::Bounce => Ok(()),
        }
    }

    /// The way in words.
    pub(crate) fn describe(self, Ends { src, dst }: Ends<'_>) -> String {
        let (from, to) = (src.device().selector(), dst.device().selector());
        match self {
            Self::Push | Self::Pull if src.device() == dst.device() => {
                format!("{from} copies within its own memory")
            }
            Self::Push => format!("{from} writes straight to the destination"),
            Self::Pull => format!("{to} reads straight from the source"),
            Self::Host => "the host copies from one mapping to the other".into(),
            Self::Card => "both devices copy, through memory that they share on their card".into(),
            Self::Exchange => "both devices copy, through host memory that they share".into(),
            Self::Upload => format!("the host copies the source into the staging memory of {to}"),
            Self::Readback => format!("the host copies from the staging memory of {from} to the destination"),
            Self::Bounce => "the host copies between the two devices' staging memory".into(),
        }
    }
}
