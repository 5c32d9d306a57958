//! The model's images. Each is bytes of the shadow too: its layers, in rows with no gaps.

use crossrhi::{
    CommandList, CopyBatch, CopyLayout, Format, Image, ImageDesc, ImageSlice, Result, UploadBatch,
};

use super::shadow::{Effect, Place};
use super::world::{World, expect};
use crate::Verdict;

const IMAGES_PER_DEVICE: usize = 2;
const FORMAT: Format = Format::Rgba8Uint;
const TEXEL: u64 = 4;

pub(super) struct Picture {
    owner: usize,
    image: Image,
    layers: u32,
    slot: usize,
}

/// A rectangle in one layer.
#[derive(Clone, Copy, Debug)]
struct Patch {
    picture: usize,
    layer: u32,
    origin: [u32; 2],
    size: [u32; 2],
}

impl Patch {
    fn bytes(&self) -> u64 {
        u64::from(self.size[0] * self.size[1]) * TEXEL
    }
}

impl World<'_> {
    /// Comes after the last buffer has been added, so that a buffer's slot is its index.
    pub(super) fn add_pictures(&mut self) -> Result<()> {
        for owner in (0..self.members.len()).flat_map(|owner| [owner; IMAGES_PER_DEVICE]) {
            self.shadow.0.push(Vec::new());
            let picture = self.new_picture(owner, self.shadow.0.len() - 1)?;
            self.pictures.push(picture);
        }
        Ok(())
    }

    fn new_picture(&mut self, owner: usize, slot: usize) -> Result<Picture> {
        let most = if self.rng.u8(..16) == 0 { 300 } else { 24 };
        let (size, layers) = ([self.rng.u32(1..most), self.rng.u32(1..most)], self.rng.u32(1..4));
        self.note(format_args!(
            "create an image of {size:?} and {layers} layers on device {owner}, as slot {slot}"
        ));
        let image = self.members[owner].device.new_image(&ImageDesc::d2(FORMAT, size).layers(layers))?;
        self.shadow.0[slot] = vec![Some(0); (size[0] * size[1] * layers) as usize * TEXEL as usize];
        Ok(Picture { owner, image, layers, slot })
    }

    /// All of a random layer, of the given device's images or of any.
    fn any_layer(&mut self, owner: Option<usize>) -> Patch {
        let first = owner.unwrap_or_else(|| self.rng.usize(..self.members.len())) * IMAGES_PER_DEVICE;
        let picture = first + self.rng.usize(..IMAGES_PER_DEVICE);
        let (layer, [width, height, _]) =
            (self.rng.u32(..self.pictures[picture].layers), self.pictures[picture].image.extent());
        Patch { picture, layer, origin: [0; 2], size: [width, height] }
    }

    fn patch_in(&mut self, layer: Patch, size: [u32; 2]) -> Patch {
        Patch { origin: [0, 1].map(|axis| self.rng.u32(..=layer.size[axis] - size[axis])), size, ..layer }
    }

    fn patch(&mut self, owner: Option<usize>) -> Patch {
        let layer = self.any_layer(owner);
        let size = layer.size.map(|most| self.length(most.into()).max(1) as u32);
        self.patch_in(layer, size)
    }

    fn texels(
        &self,
        Patch { picture, layer, origin: [x, y], size: [width, height] }: Patch,
    ) -> ImageSlice<'_> {
        self.pictures[picture].image.layer(layer).region([x, y, 0], [width, height, 1])
    }

    fn rows(&self, Patch { picture, layer, origin: [x, y], size }: Patch) -> Vec<Place> {
        let (slot, [width, height, _]) = (self.pictures[picture].slot, self.pictures[picture].image.extent());
        let starts = (y..y + size[1]).map(|y| u64::from((layer * height + y) * width + x) * TEXEL);
        starts.map(|start| Place { slot, range: start..start + u64::from(size[0]) * TEXEL }).collect()
    }

    /// A copy to or from a buffer, or a clear.
    pub(super) fn record_on_image(&mut self, owner: usize, list: &mut CommandList) -> Result<Vec<Effect>> {
        let (patch, buffer) = (self.patch(Some(owner)), self.any_slot(Some(owner)));
        if patch.bytes() > buffer.len() {
            let (layer, texel) = (self.any_layer(Some(owner)), self.data(TEXEL));
            self.note(format_args!("record a clear of {layer:?} to {texel:02x?}"));
            let whole = self.pictures[layer.picture].image.layer(layer.layer);
            list.clear_image(whole, [0, 1, 2, 3].map(|channel| u32::from(texel[channel])))?;
            let row = texel.repeat(layer.size[0] as usize);
            return Ok(self.rows(layer).into_iter().map(|place| Effect::Write(row.clone(), place)).collect());
        }
        let (bytes, inward) = (self.somewhere_in(&buffer, patch.bytes()), self.rng.bool());
        self.note(format_args!("record a copy between {bytes:?} and {patch:?} (to the image: {inward})"));
        match inward {
            true => list.copy_to_image(self.slice(&bytes), CopyLayout::PACKED, self.texels(patch)),
            false => list.copy_from_image(self.texels(patch), self.slice(&bytes), CopyLayout::PACKED),
        }?;
        let copy = |(index, row): (u64, Place)| {
            let packed = bytes.part(index * row.len(), row.len());
            if inward { Effect::Copy(packed, row) } else { Effect::Copy(row, packed) }
        };
        Ok((0..).zip(self.rows(patch)).map(copy).collect())
    }

    pub(super) fn upload_to_image(&mut self, owner: usize) -> Verdict {
        let (order, patch) = (self.order(owner)?, self.patch(Some(owner)));
        let data = self.data(patch.bytes());
        let upload = UploadBatch::new().write_image(&data, self.texels(patch));
        let fence = self.members[owner].device.upload_with(upload, &order.schedule())?;
        let rows = data.chunks(patch.size[0] as usize * TEXEL as usize).zip(self.rows(patch));
        let effects: Vec<_> = rows.map(|(bytes, row)| Effect::Write(bytes.to_vec(), row)).collect();
        self.promise(fence, &effects, &order, format_args!("upload to {patch:?}"));
        Ok(())
    }

    pub(super) fn copy_between_images(&mut self, owner: usize) -> Verdict {
        let (src, layer) = (self.patch(None), self.any_layer(Some(owner)));
        if (src.picture, src.layer) == (layer.picture, layer.layer) {
            return Ok(());
        }
        let size = [0, 1].map(|axis| src.size[axis].min(layer.size[axis]));
        let (src, dst, order) = (Patch { size, ..src }, self.patch_in(layer, size), self.order(owner)?);
        let fence =
            CopyBatch::new().copy_image(self.texels(src), self.texels(dst)).submit_with(&order.schedule())?;
        let rows = self.rows(src).into_iter().zip(self.rows(dst));
        let effects: Vec<_> = rows.map(|(src, dst)| Effect::Copy(src, dst)).collect();
        self.promise(fence, &effects, &order, format_args!("copy {src:?} to {dst:?}"));
        Ok(())
    }

    pub(super) fn read_back_image(&mut self) {
        let patch = self.patch(None);
        self.check_patch(patch);
    }

    fn check_patch(&mut self, patch: Patch) {
        self.resolve_gates();
        self.note(format_args!("read back {patch:?}"));
        let rows: Option<Vec<_>> = self.rows(patch).iter().map(|row| self.shadow.read(row)).collect();
        expect(self.texels(patch).to_vec::<u8>(), rows.map(|rows| rows.concat()), "the readback");
    }

    pub(super) fn check_every_layer(&mut self) {
        for picture in 0..self.pictures.len() {
            let [width, height, _] = self.pictures[picture].image.extent();
            for layer in 0..self.pictures[picture].layers {
                self.check_patch(Patch { picture, layer, origin: [0; 2], size: [width, height] });
            }
        }
    }

    /// Drops an image, whatever still uses it, for a new one.
    pub(super) fn replace_image(&mut self) -> Verdict {
        let index = self.any_layer(None).picture;
        let Picture { owner, slot, .. } = self.pictures[index];
        self.pictures[index] = self.new_picture(owner, slot)?;
        self.forget_lists_that_use(slot);
        Ok(())
    }
}
