//! Describing a surface, and fitting that to what its window offers.

use crate::api::{Device, ImageDesc};
use crate::base::Result;
use crate::contract::{Format, PresentMode, SurfaceConfig, SurfaceSupport};

const MAX_FRAMES_IN_FLIGHT: u32 = 8;

/// How to make a surface.
#[derive(Clone, Debug)]
#[must_use]
pub struct SurfaceDesc<'a> {
    extent: [u32; 2],
    format: Option<Format>,
    present_mode: PresentMode,
    storage: bool,
    pub(super) frames_in_flight: u32,
    pub(super) label: Option<&'a str>,
}

impl<'a> SurfaceDesc<'a> {
    /// A surface of `extent` pixels, as for [`Surface::resize`](crate::Surface::resize).
    pub fn new(extent: [u32; 2]) -> Self {
        let present_mode = PresentMode::default();
        Self { extent, format: None, present_mode, storage: false, frames_in_flight: 2, label: None }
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
        let Self { extent, storage, frames_in_flight, .. } = *self;
        ensure!(
            (1..=MAX_FRAMES_IN_FLIGHT).contains(&frames_in_flight),
            InvalidUsage,
            "it can have 1 to {MAX_FRAMES_IN_FLIGHT} frames in flight, not {frames_in_flight}"
        );
        ensure!(!storage || support.storage, Unsupported, "its frames cannot be storage images");
        let renders = device.info().features.rendering;
        support.formats.retain(|&format| {
            let can = device.format_support(format);
            can.image && (can.target || !renders) && (can.storage || !storage)
        });
        let default = support.formats.iter().find(|format| format.is_srgb()).or(support.formats.first());
        let format = self.format.or(default.copied());
        let format = format.ok_or_else(|| error!(Unsupported, "the device has none of its formats"))?;
        let present_mode = support.nearest(self.present_mode);
        Ok(SurfaceConfig { extent, format, present_mode, storage })
    }
}

impl SurfaceConfig {
    /// Describes the image of a frame of `extent` on `device`.
    pub(super) fn image_desc<'a>(&self, device: &Device, extent: [u32; 2]) -> ImageDesc<'a> {
        let desc = ImageDesc::d2(self.format, extent);
        let desc = if device.info().features.rendering { desc.target() } else { desc };
        if self.storage { desc.storage() } else { desc }
    }
}

impl SurfaceSupport {
    pub(super) fn nearest(&self, wanted: PresentMode) -> PresentMode {
        let choices = [PresentMode::Immediate, PresentMode::Latest].into_iter();
        choices
            .skip_while(|&mode| mode != wanted)
            .find(|mode| self.present_modes.contains(mode))
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::PresentMode::{Immediate, Latest, Vsync};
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
        }
    }
}
