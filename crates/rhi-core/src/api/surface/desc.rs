//! Describing a surface, and fitting that to what its window offers.

use crate::api::{Device, ImageDesc};
use crate::base::Result;
use crate::contract::{ColorSpace, Format, PresentMode, SurfaceConfig, SurfaceSupport};

const MAX_FRAMES_IN_FLIGHT: u32 = 8;

/// How to make a surface.
#[derive(Clone, Debug)]
#[must_use]
pub struct SurfaceDesc<'a> {
    extent: [u32; 2],
    format: Option<Format>,
    present_mode: PresentMode,
    color_space: ColorSpace,
    storage: bool,
    srgb_views: bool,
    transparent: bool,
    pub(super) frames_in_flight: u32,
    pub(super) label: Option<&'a str>,
}

impl<'a> SurfaceDesc<'a> {
    /// A surface of `extent` pixels, as for [`Surface::resize`](crate::Surface::resize).
    pub fn new(extent: [u32; 2]) -> Self {
        let (format, present_mode, color_space, storage, srgb_views, transparent, label) = Default::default();
        Self {
            extent,
            format,
            present_mode,
            color_space,
            storage,
            srgb_views,
            transparent,
            frames_in_flight: 2,
            label,
        }
    }

    /// Names the surface and its frames in messages.
    pub fn label(self, label: &'a str) -> Self {
        Self { label: Some(label), ..self }
    }

    /// Sets the frames' format. The default is an sRGB one if the surface has any: in a window often `Bgra8Srgb`, and
    /// with none `Rgba8Srgb`.
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Sets the colour space, to one of the window's [`color_spaces`](crate::Surface::color_spaces).
    pub fn color_space(self, color_space: ColorSpace) -> Self {
        Self { color_space, ..self }
    }

    /// Lets the frames be [seen](crate::ImageSlice::view_as) both with and without sRGB's curve.
    pub fn srgb_views(self) -> Self {
        Self { srgb_views: true, ..self }
    }

    /// Lets the desktop show through by the frames' alpha, which their colours are premultiplied by. The window must
    /// have been made transparent too.
    pub fn transparent(self) -> Self {
        Self { transparent: true, ..self }
    }

    /// Sets when frames reach the screen.
    pub fn present_mode(self, present_mode: PresentMode) -> Self {
        Self { present_mode, ..self }
    }

    /// Lets shaders bind the frames as storage images, which few devices can do with an sRGB format.
    pub fn storage(self) -> Self {
        Self { storage: true, ..self }
    }

    /// Sets how many frames can be unfinished, the one being recorded included: 1 to 8, and 2 by default.
    pub fn frames_in_flight(self, frames_in_flight: u32) -> Self {
        Self { frames_in_flight, ..self }
    }

    pub(super) fn config(&self, device: &Device, support: &mut SurfaceSupport) -> Result<SurfaceConfig> {
        let Self { extent, color_space, storage, srgb_views, transparent, frames_in_flight, .. } = *self;
        ensure!(
            (1..=MAX_FRAMES_IN_FLIGHT).contains(&frames_in_flight),
            InvalidUsage,
            "it can have 1 to {MAX_FRAMES_IN_FLIGHT} frames in flight, not {frames_in_flight}"
        );
        ensure!(!storage || support.storage, Unsupported, "its frames cannot be storage images");
        ensure!(!srgb_views || support.srgb_views, Unsupported, "its frames can be seen in only one format");
        ensure!(!transparent || support.transparent, Unsupported, "its window cannot be transparent");
        let renders = device.info().features.rendering;
        support.formats.retain(|&(_, format)| {
            let (can, stored) =
                (device.format_support(format), if srgb_views { format.linear() } else { format });
            can.image
                && (can.target || !renders)
                && (!storage || device.format_support(stored).storage)
                && (!srgb_views || format.srgb().is_some())
        });
        let format = support.default_format(color_space).map(|default| self.format.unwrap_or(default))?;
        let present_mode = support.nearest(self.present_mode);
        Ok(SurfaceConfig { extent, format, color_space, present_mode, storage, srgb_views, transparent })
    }
}

impl SurfaceConfig {
    /// Describes the image of a frame of `extent` on `device`.
    pub(super) fn image_desc<'a>(&self, device: &Device, extent: [u32; 2]) -> ImageDesc<'a> {
        let desc = ImageDesc::d2(self.format, extent);
        let desc = if device.info().features.rendering { desc.target() } else { desc };
        let desc = if self.srgb_views { desc.srgb_views() } else { desc };
        if self.storage { desc.storage() } else { desc }
    }
}

impl SurfaceSupport {
    pub(super) fn formats_in(&self, space: ColorSpace) -> Vec<Format> {
        self.formats.iter().filter(|offered| offered.0 == space).map(|offered| offered.1).collect()
    }

    pub(super) fn color_spaces(&self) -> Vec<ColorSpace> {
        let all = [ColorSpace::Srgb, ColorSpace::ExtendedLinearSrgb, ColorSpace::Hdr10].into_iter();
        all.filter(|&space| !self.formats_in(space).is_empty()).collect()
    }

    pub(super) fn default_format(&self, space: ColorSpace) -> Result<Format> {
        let formats = self.formats_in(space);
        let default = formats.iter().find(|format| format.is_srgb()).or(formats.first()).copied();
        default.ok_or_else(|| {
            let spaces = self.color_spaces();
            error!(
                Unsupported,
                "the device has none of its formats in {space:?} (it has some in: {spaces:?})"
            )
        })
    }

    pub(super) fn nearest(&self, wanted: PresentMode) -> PresentMode {
        let mut choices =
            [wanted].into_iter().chain((wanted == PresentMode::Immediate).then_some(PresentMode::Latest));
        choices.find(|mode| self.present_modes.contains(mode)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::PresentMode::{AdaptiveVsync, Immediate, Latest, Vsync};
    use super::*;

    #[test]
    fn a_missing_mode_gives_way_to_one_that_tears_no_more() {
        for (offered, taken) in [
            (vec![], [Vsync, Vsync, Vsync]),
            (vec![Latest], [Vsync, Latest, Latest]),
            (vec![Immediate], [Vsync, Vsync, Immediate]),
            (vec![Latest, Immediate], [Vsync, Latest, Immediate]),
        ] {
            let support = SurfaceSupport { present_modes: offered, ..SurfaceSupport::default() };
            assert_eq!([Vsync, Latest, Immediate].map(|mode| support.nearest(mode)), taken);
            assert_eq!(support.nearest(AdaptiveVsync), Vsync);
        }
    }
}
