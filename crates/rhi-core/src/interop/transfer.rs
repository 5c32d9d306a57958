//! Describing copies between devices.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::api::{Buffer, BufferSlice, ImageSlice, Schedule};
use crate::base::{CopyLayout, Region, Result, Use};
use crate::contract::Draft;
use crate::engine::Fence;
use crate::transfer::{Area, Areas, Branch, Item, OpenDevice, Relay, Way, start_copy};

/// One end of a copy: a checked range or box of a buffer.
#[derive(Clone, Copy, Debug)]
pub struct CopyBox<'a> {
    buffer: &'a Buffer,
    region: Region,
    /// It can be cut only at multiples of this many bytes.
    unit: u64,
}

/// Copies between any devices, which take one place in the order and have one fence.
#[derive(Default)]
pub struct Transfer {
    declared: Draft,
    relays: Vec<Relay>,
    devices: SmallVec<[Arc<OpenDevice>; 2]>,
}

impl<'a> CopyBox<'a> {
    /// All of `slice`, or a box of this layout and extent in it. An error starts with `doing`.
    pub fn new(doing: &str, slice: BufferSlice<'a>, strided: Option<(CopyLayout, [u64; 3])>) -> Result<Self> {
        let region = match strided {
            Some((layout, extent)) => slice.region(doing, layout, extent)?,
            None => Region::linear(slice.checked(doing)?),
        };
        Ok(Self { buffer: slice.buffer(), region, unit: 1 })
    }

    /// The buffer that the box lies in. If that is an image's, it is fit for nothing but planning.
    pub fn buffer(&self) -> &'a Buffer {
        self.buffer
    }

    /// The bytes in the box, gaps aside.
    pub fn bytes(&self) -> u64 {
        self.region.bytes()
    }
}

/// A copy between two images of any devices as pairs of boxes, or why it cannot be made.
pub fn check_image_copy<'a>(src: ImageSlice<'a>, dst: ImageSlice<'a>) -> Result<Vec<[CopyBox<'a>; 2]>> {
    let end = |slice: ImageSlice<'a>, region: Region| CopyBox {
        buffer: slice.image().bytes(),
        region,
        unit: slice.image().format().block_size().into(),
    };
    let pairs = src.pair_with(&dst)?;
    if dst.image().device() != src.image().device() {
        dst.check_takes_any_bytes()?;
    }
    Ok(pairs.into_iter().map(|[from, to]| [end(src, from), end(dst, to)]).collect())
}

/// A copy between the bytes of a buffer and an image of any device, as pairs of a box of each in that order.
pub fn check_texel_copy<'a>(
    buffer: BufferSlice<'a>,
    layout: CopyLayout,
    image: ImageSlice<'a>,
    to_image: bool,
) -> Result<Vec<[CopyBox<'a>; 2]>> {
    let doing = if to_image { ["copy into", "copy from"] } else { ["copy from", "copy into"] };
    let pairs = image.pair_with_bytes(doing[0], layout, buffer.checked(doing[1])?)?;
    if to_image {
        image.check_takes_any_bytes()?;
    }
    let end = |buffer: &'a Buffer, region: Region| CopyBox {
        buffer,
        region,
        unit: image.image().format().block_size().into(),
    };
    Ok(pairs
        .into_iter()
        .map(|[texels, bytes]| [end(buffer.buffer(), bytes), end(image.image().bytes(), texels)])
        .collect())
}

impl Transfer {
    /// Adds the copy of `sources`, which are of one device, to each of `destinations`. Each of those has one box of
    /// the same extent for each source, all of one device, and the ways to try, best first.
    ///
    /// The copy may go `through` a range of the caller's in place of staging memory, by [`Way::Exchange`] or
    /// [`Way::Bounce`]. It overwrites all of that, which is as long as the one source or a power of two.
    ///
    /// # Safety
    /// The boxes are as said here, and each way is open between their buffers.
    pub unsafe fn add<'a>(
        &mut self,
        sources: &[CopyBox<'a>],
        destinations: impl IntoIterator<Item = (impl AsRef<[CopyBox<'a>]>, Vec<Way>)>,
        through: Option<CopyBox<'a>>,
    ) -> Result<()> {
        let Some(first) = sources.first() else { return Ok(()) };
        let src = (first.buffer.device().0.clone(), self.declare(sources, Use::Read)?);
        let mut branches: SmallVec<[Branch; 1]> = SmallVec::new();
        for (boxes, ways) in destinations {
            let (device, areas) =
                (boxes.as_ref()[0].buffer.device().0.clone(), self.declare(boxes.as_ref(), Use::Overwrite)?);
            branches.push(Branch { device, areas, ways });
        }
        let through = self.declare(through.as_slice(), Use::Overwrite)?.pop();
        if let (Some(through), [Branch { device, ways, .. }]) = (&through, &branches[..])
            && ways[0] == Way::Exchange
        {
            [&src.0, device].iter().try_for_each(|device| device.view(&through.resource).map(drop))?;
        }
        let items =
            sources.iter().map(|it| Item { shape: it.region, unit: it.unit, alignment: it.unit }).collect();
        self.relays.push(Relay { items, src, branches, through });
        Ok(())
    }

    fn declare(&mut self, boxes: &[CopyBox<'_>], usage: Use) -> Result<Areas> {
        let declare = |&CopyBox { buffer, region, .. }: &CopyBox<'_>| {
            let (device, resource) = (&buffer.device().0, buffer.resource());
            device.check_alive()?;
            ensure!(
                !self.declared.conflicts(resource, &region, usage),
                InvalidUsage,
                "copy {} {}: bytes {:?} overlap another part of the same copy",
                if usage == Use::Read { "from" } else { "into" },
                buffer.name(),
                region.span()
            );
            self.declared.declare(resource, &region, usage);
            if !self.devices.iter().any(|known| Arc::ptr_eq(known, device)) {
                self.devices.push(device.clone());
            }
            Ok(Area { resource: resource.clone(), region })
        };
        boxes.iter().map(declare).collect()
    }

    /// Starts the copies, and does not wait. If a driver refuses the import that the last way of one submission needs,
    /// that is `Unsupported` and nothing has changed.
    pub fn submit(mut self, schedule: &Schedule) -> Result<Fence> {
        if self.devices.is_empty() {
            self.devices.extend(schedule.stream.as_ref().map(|stream| stream.device().0.clone()));
        }
        start_copy(self.declared, self.relays, &self.devices, &schedule.order())
    }
}

impl fmt::Debug for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transfer").field("relays", &self.relays.len()).finish_non_exhaustive()
    }
}
