//! The ways in which a route can be taken, and which of them two buffers allow.

use rhi_core::interop::{Way, check_shared_card_memory, host_view, is_same_card, profile, reach};
use rhi_core::{Buffer, Device, HostBuffer, Result, ensure};

use crate::Route;

/// The two buffers of a copy.
#[derive(Clone, Copy)]
pub(crate) struct Ends<'a> {
    pub(crate) src: &'a Buffer,
    pub(crate) dst: &'a Buffer,
}

/// Of two that cost the same, the earlier is taken.
pub(crate) const WAYS: [Way; 8] =
    [Way::Push, Way::Pull, Way::Host, Way::Card, Way::Exchange, Way::Upload, Way::Readback, Way::Bounce];

pub(crate) fn route_of(way: Way) -> Route {
    match way {
        Way::Push | Way::Pull | Way::Host => Route::Direct,
        Way::Card | Way::Exchange | Way::Upload | Way::Readback => Route::Staging,
        Way::Bounce => Route::HostBounce,
    }
}

/// For a way that is one submission: the device that makes it.
pub(crate) fn submitter<'a>(way: Way, Ends { src, dst }: Ends<'a>) -> Option<&'a Device> {
    match way {
        Way::Push => Some(src.device()),
        Way::Pull => Some(dst.device()),
        _ => None,
    }
}

/// Whether the bytes pass through staging memory of the host's.
pub(crate) fn stages_on_host(way: Way) -> bool {
    matches!(way, Way::Exchange | Way::Upload | Way::Readback | Way::Bounce)
}

/// Whether the source's device has to send the bytes to the host's memory.
pub(crate) fn reads_back(way: Way, Ends { src, dst }: Ends<'_>) -> bool {
    match way {
        Way::Exchange | Way::Readback | Way::Bounce => true,
        Way::Push | Way::Pull => {
            host_view(src).is_none() && host_view(dst).is_some() && !is_same_card(src.device(), dst.device())
        }
        Way::Host | Way::Card | Way::Upload => false,
    }
}

/// Says why the way is closed, if it is.
pub(crate) fn check(way: Way, ends: Ends<'_>) -> Result<()> {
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
        let terms = profile(device).host_import.filter(|terms| terms.alignment <= HostBuffer::page_size());
        ensure!(terms.is_some(), Unsupported, "{} cannot import host pages", device.selector());
        Ok(())
    };
    match way {
        Way::Push => reaches(src.device(), dst, "destination"),
        Way::Pull => reaches(dst.device(), src, "source"),
        Way::Host => mapped(src, "source").and(mapped(dst, "destination")),
        Way::Card => check_shared_card_memory(src.device(), dst.device()),
        Way::Exchange => imports_pages(src.device()).and(imports_pages(dst.device())),
        Way::Upload => mapped(src, "source"),
        Way::Readback => mapped(dst, "destination"),
        Way::Bounce => Ok(()),
    }
}

/// The way in words.
pub(crate) fn describe(way: Way, Ends { src, dst }: Ends<'_>) -> String {
    let (from, to) = (src.device().selector(), dst.device().selector());
    match way {
        Way::Push | Way::Pull if src.device() == dst.device() => {
            format!("{from} copies within its own memory")
        }
        Way::Push => format!("{from} writes straight to the destination"),
        Way::Pull => format!("{to} reads straight from the source"),
        Way::Host => "the host copies from one mapping to the other".into(),
        Way::Card => "both devices copy, through memory that they share on their card".into(),
        Way::Exchange => "both devices copy, through host memory that they share".into(),
        Way::Upload => format!("the host copies the source into the staging memory of {to}"),
        Way::Readback => format!("the host copies from the staging memory of {from} to the destination"),
        Way::Bounce => "the host copies between the two devices' staging memory".into(),
    }
}
