//! Recording copies, clears and blits of images.

use crate::api::{BufferSlice, CommandList, Image, ImageSlice};
use crate::base::{CopyLayout, Result, doubling_copies, overlap};
use crate::contract::{Blit, ClearValue, Filter, Slot, Span, Texel, TexelBox};

/// How much of a 16-byte pattern the list carries. The rest is copied from that.
const SEED: u64 = 4096;

impl CommandList {
    /// Copies bytes of `src` to the texels of `dst`.
    ///
    /// With [`CopyLayout::PACKED`], `src` is exactly as long as the slice is [packed](ImageSlice::packed_size).
    /// Any other layout gives the pitches of the rows and of the layers or slices in `src`, and `dst` is then
    /// one aspect of one mip. Offsets and pitches can be anything, but those that are multiples of 4 and of
    /// the block's size are the fastest.
    pub fn copy_to_image<'a>(
        &mut self,
        src: impl Into<BufferSlice<'a>>,
        src_layout: CopyLayout,
        dst: impl Into<ImageSlice<'a>>,
    ) -> Result<()> {
        self.copy_with_buffer(dst.into(), src.into(), src_layout, true)
    }

    /// Copies the texels of `src` to bytes of `dst`, which are laid out as for
    /// [`copy_to_image`](Self::copy_to_image).
    pub fn copy_from_image<'a>(
        &mut self,
        src: impl Into<ImageSlice<'a>>,
        dst: impl Into<BufferSlice<'a>>,
        dst_layout: CopyLayout,
    ) -> Result<()> {
        self.copy_with_buffer(src.into(), dst.into(), dst_layout, false)
    }

    fn copy_with_buffer(
        &mut self,
        image: ImageSlice<'_>,
        buffer: BufferSlice<'_>,
        layout: CopyLayout,
        to_image: bool,
    ) -> Result<()> {
        let doing = if to_image { ["copy into", "copy from"] } else { ["copy from", "copy into"] };
        let texels = image.image().bytes();
        self.check_device(doing[0], texels)?;
        let pairs = image.pair_with_bytes(doing[0], layout, self.check(doing[1], buffer)?)?;
        if to_image {
            image.check_takes_any_bytes()?;
        }
        let overlaps = || pairs.iter().any(|[ours, _]| pairs.iter().any(|[_, theirs]| ours.overlaps(theirs)));
        if texels.is_alias_of(buffer.buffer()) && overlaps() {
            return Err(image.blame(doing[0], error!(InvalidUsage, "the slice overlaps the other side")));
        }
        let slots = [self.slot(texels), self.slot(buffer.buffer())];
        for [ours, theirs] in pairs {
            let (ours, theirs) = ((slots[0], ours), (slots[1], theirs));
            let (from, to) = if to_image { (theirs, ours) } else { (ours, theirs) };
            self.program().copy_region(from, to);
        }
        Ok(())
    }

    /// Copies texels, bit for bit, between slices that do not overlap.
    ///
    /// The slices have the same mips, aspects and extent in blocks, where a layer counts as a slice of a 3D image. Their
    /// formats are the same, or are colour formats with blocks of one size. So a texel of `Rg32Uint` becomes a block of BC1.
    pub fn copy_image<'a>(
        &mut self,
        src: impl Into<ImageSlice<'a>>,
        dst: impl Into<ImageSlice<'a>>,
    ) -> Result<()> {
        let (src, dst) = (src.into(), dst.into());
        let (source, destination) = (src.image().bytes(), dst.image().bytes());
        self.check_device("copy from", source)?;
        self.check_device("copy into", destination)?;
        for [from, to] in src.pair_with(&dst)? {
            let (from, to) = ((self.slot(source), from), (self.slot(destination), to));
            self.program().copy_region(from, to);
        }
        Ok(())
    }

    /// Sets whole mips and layers to `value`. The format is not a compressed one.
    pub fn clear_image<'a>(
        &mut self,
        dst: impl Into<ImageSlice<'a>>,
        value: impl Into<ClearValue>,
    ) -> Result<()> {
        let (dst, value) = (dst.into(), value.into());
        let image = dst.image();
        self.check_device("clear", image.bytes())?;
        let check = || {
            dst.check_own_format()?;
            let texel = Texel::new(image.format(), value)?;
            ensure!(dst.aspects()?.contains(&texel.aspect), InvalidUsage, "{value:?} is for another aspect");
            Ok((dst.aspect(texel.aspect).subresources()?, texel))
        };
        let (part, texel) = check().map_err(|error| dst.blame("clear", error))?;
        let slot = self.slot(image.bytes());
        if image.is_native() {
            self.program().clear_image(slot, image.info(), part, texel.exact);
        } else {
            image
                .info()
                .ranges_of(&part)
                .for_each(|range| self.repeat(Span::new(slot, range), texel.pattern));
        }
        Ok(())
    }

    /// Fills `dst` with a pattern that may be longer than a fill's.
    fn repeat(&mut self, dst: Span, pattern: [u8; 16]) {
        let program = self.program();
        if let ([first, second], _) = pattern.as_chunks()
            && first == second
        {
            return program.fill(dst, *first);
        }
        let len = dst.len.min(SEED);
        let seed = program.add_inline(&pattern.repeat(len as usize / pattern.len()), 16);
        program.copy(seed, Span { len, ..dst });
        for (offset, len) in doubling_copies(SEED, dst.len) {
            program.copy(Span { len, ..dst }, Span { offset: dst.offset + offset, len, ..dst });
        }
    }

    /// Copies `src` to `dst`, scaling it to fit and converting its format. It needs
    /// [`Features::rendering`](crate::Features).
    ///
    /// Each is one mip of a colour image, and they share no layer of one. They have the same dimensions and
    /// as many layers, and hold the same [kind of number](crate::Format::scalar).
    pub fn blit<'a>(
        &mut self,
        src: impl Into<ImageSlice<'a>>,
        dst: impl Into<ImageSlice<'a>>,
        filter: Filter,
    ) -> Result<()> {
        let (src, dst) = (src.into(), dst.into());
        let boxes = self.check_blit(src, dst, filter)?;
        self.add_blit([src.image(), dst.image()], boxes, filter);
        Ok(())
    }

    /// Fills each mip of `slice` but the first from the one before it, by a linear [blit](Self::blit).
    pub fn generate_mips<'a>(&mut self, slice: impl Into<ImageSlice<'a>>) -> Result<()> {
        let slice = slice.into();
        let mips = slice.subresources().map_err(|error| slice.blame("generate the mips of", error))?.mips;
        self.check_blittable("generate the mips of", slice.mip(mips.start), Filter::Linear)?;
        let check = |mip: u32| self.check_blit(slice.mip(mip - 1), slice.mip(mip), Filter::Linear);
        for boxes in mips.skip(1).map(check).collect::<Result<Vec<_>>>()? {
            self.add_blit([slice.image(); 2], boxes, Filter::Linear);
        }
        Ok(())
    }

    fn add_blit(&mut self, images: [&Image; 2], boxes: [TexelBox; 2], filter: Filter) {
        if boxes.iter().all(|texels| !texels.extent.contains(&0)) {
            let slots: [Slot; 2] = images.map(|image| self.slot(image.bytes()));
            let (read, written) = (filtered(images[0], &boxes[0]), images[1].info().bytes_of(&boxes[1]));
            let blit = Blit { src: (slots[0], boxes[0]), dst: (slots[1], boxes[1]), filter };
            self.program().blit(blit, read, written);
        }
    }

    fn check_blit(&self, src: ImageSlice<'_>, dst: ImageSlice<'_>, filter: Filter) -> Result<[TexelBox; 2]> {
        let from = self.check_blittable("blit from", src, filter)?;
        let to = self.check_blittable("blit into", dst, Filter::Nearest)?;
        let (source, ours, theirs) = (src.image(), dst.image().info(), src.image().info());
        let check = || {
            let (name, dimensions) = (source.name(), ours.kind.dimensions());
            ensure!(
                dimensions == theirs.kind.dimensions(),
                InvalidUsage,
                "it is {:?}, and {name} is {:?}",
                ours.kind,
                theirs.kind
            );
            ensure!(
                ours.format.scalar() == theirs.format.scalar(),
                InvalidUsage,
                "{:?} holds another kind of number than {:?} of {name}",
                ours.format,
                theirs.format
            );
            if to.extent.contains(&0) {
                return Ok([from, to]);
            }
            ensure!(!from.extent.contains(&0), InvalidUsage, "the slice of {name} is empty");
            let (given, layers) = (from.extent[2], to.extent[2]);
            ensure!(
                dimensions == 3 || given == layers,
                InvalidUsage,
                "the slice has {layers} layers, and that of {name} {given}"
            );
            let shared = || overlap(&filtered(source, &from), &ours.bytes_of(&to).span());
            ensure!(
                !(source.bytes().is_alias_of(dst.image().bytes()) && shared()),
                InvalidUsage,
                "the slice is in the same mip and layer as its source"
            );
            Ok([from, to])
        };
        check().map_err(|error| dst.blame("blit into", error))
    }

    fn check_blittable(&self, doing: &str, slice: ImageSlice<'_>, filter: Filter) -> Result<TexelBox> {
        let (image, format) = (slice.image(), slice.image().format());
        self.check_device(doing, image.bytes())?;
        let check = || {
            self.device.check_renders()?;
            slice.check_own_format()?;
            ensure!(
                image.support().blit && !format.is_depth(),
                Unsupported,
                "the device cannot blit {format:?}"
            );
            ensure!(
                filter == Filter::Nearest || image.support().filter,
                Unsupported,
                "the device cannot filter {format:?}"
            );
            match slice.boxes()?[..] {
                [texels] => Ok(texels),
                ref boxes => Err(error!(InvalidUsage, "a blit takes one mip, not {}", boxes.len())),
            }
        };
        check().map_err(|error| slice.blame(doing, error))
    }
}

/// The bytes that a blit from `texels` may read: a filter reaches past the box, though not into other layers.
fn filtered(image: &Image, texels: &TexelBox) -> std::ops::Range<u64> {
    let info = image.info();
    let (mut origin, mut extent) = ([0; 3], info.box_extent(texels.mip));
    if info.kind.dimensions() < 3 {
        (origin[2], extent[2]) = (texels.origin[2], texels.extent[2]);
    }
    info.bytes_of(&TexelBox { origin, extent, ..*texels }).span()
}
