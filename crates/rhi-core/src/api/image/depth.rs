//! Keeping values outside 0 to 1 out of floating-point depth, on a device where they would become undefined.

use crate::api::ImageSlice;
use crate::base::{CopyLayout, Result};
use crate::contract::{Aspect, Format};

impl ImageSlice<'_> {
    /// Why the slice's depth cannot take any bytes at all, if it cannot.
    fn depth_restriction(&self) -> Option<String> {
        let image = self.image();
        let is_float = matches!(image.format(), Format::Depth32Float | Format::Depth32FloatStencil8);
        let is_chosen = || self.aspects().is_ok_and(|aspects| aspects.contains(&Aspect::Depth));
        (is_float && is_chosen()).then(|| image.device().native().graphics()?.depth_restriction())?
    }

    /// Refuses a copy to the slice of bytes that the host cannot check, if they would need that.
    pub(crate) fn check_takes_any_bytes(&self) -> Result<()> {
        let Some(why) = self.depth_restriction() else { return Ok(()) };
        let remedy = "upload it from the host, which checks the values, or draw it";
        Err(self.blame("copy into", error!(Unsupported, "depth may lie outside 0 to 1, and {why}; {remedy}")))
    }

    /// Refuses an upload of `bytes` that has a depth which the slice cannot hold.
    pub(crate) fn check_depths(self, bytes: &[u8], layout: CopyLayout) -> Result<Self> {
        let Some(why) = self.depth_restriction() else { return Ok(self) };
        let pairs = self.pair_with_bytes("upload to", layout, 0..bytes.len() as u64)?;
        let boxes = self.boxes()?.into_iter().filter(|texels| !texels.extent.contains(&0));
        for (_, [_, host]) in boxes.zip(pairs).filter(|(texels, _)| texels.aspect == Aspect::Depth) {
            let texels =
                host.rows().flat_map(|row| bytes[row.start as usize..row.end as usize].as_chunks().0);
            let mut depths = texels.map(|&texel| f32::from_ne_bytes(texel));
            if let Some(depth) = depths.find(|depth| !(0.0..=1.0).contains(depth)) {
                let error = error!(Unsupported, "the depth {depth} lies outside 0 to 1, and {why}; clamp it");
                return Err(self.blame("upload to", error));
            }
        }
        Ok(self)
    }
}
