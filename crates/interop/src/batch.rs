//! Many copies that take one place in the order.

use rhi_core::interop::{
    CopyBox, Transfer, Way, check_copy, check_image_copy, check_process, check_texel_copy,
};
use rhi_core::{BufferSlice, CopyLayout, Error, Fence, ImageSlice, Result, Schedule};

use crate::Route;
use crate::plan::choose;
use crate::way::{Ends, reads_back, route_of};

/// Copies between any devices, which take one place in the order and have one fence.
///
/// Those between the same two devices travel together: in one submission if one device reaches all of
/// their buffers, and otherwise packed into the same chunks. They have no order among them, so no
/// destination may share a byte with another, or with a source. If one is invalid, none is made.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is copied until the batch is submitted"]
pub struct CopyBatch<'a> {
    /// Each source, with its destinations.
    copies: Vec<(CopyBox<'a>, Vec<CopyBox<'a>>)>,
    route: Option<Route>,
    refusal: Option<Error>,
}

impl<'a> CopyBatch<'a> {
    /// A batch with no copies, that takes the cheapest routes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Copies `src` to `dst`, which has the same length.
    pub fn copy(self, src: impl Into<BufferSlice<'a>>, dst: impl Into<BufferSlice<'a>>) -> Self {
        self.broadcast(src, [dst])
    }

    /// Copies a box of `extent`, as [`CommandList::copy_strided`](rhi_core::CommandList::copy_strided)
    /// would. Only the box's bytes travel, and only they are waited for.
    pub fn copy_strided(
        self,
        src: impl Into<BufferSlice<'a>>,
        src_layout: CopyLayout,
        dst: impl Into<BufferSlice<'a>>,
        dst_layout: CopyLayout,
        extent: [u64; 3],
    ) -> Self {
        let src = CopyBox::new("copy from", src.into(), Some((src_layout, extent)));
        let dst = CopyBox::new("copy into", dst.into(), Some((dst_layout, extent)));
        self.add(src.and_then(|src| Ok([(src, vec![dst?])])))
    }

    /// Copies texels, as [`CommandList::copy_image`](rhi_core::CommandList::copy_image) would.
    pub fn copy_image(self, src: impl Into<ImageSlice<'a>>, dst: impl Into<ImageSlice<'a>>) -> Self {
        let pairs = check_image_copy(src.into(), dst.into());
        self.add(pairs.map(|pairs| pairs.into_iter().map(|[src, dst]| (src, vec![dst]))))
    }

    /// Copies bytes to texels, as [`CommandList::copy_to_image`](rhi_core::CommandList::copy_to_image) would.
    pub fn copy_to_image(
        self,
        src: impl Into<BufferSlice<'a>>,
        src_layout: CopyLayout,
        dst: impl Into<ImageSlice<'a>>,
    ) -> Self {
        let pairs = check_texel_copy(src.into(), src_layout, dst.into(), true);
        self.add(pairs.map(|pairs| pairs.into_iter().map(|[bytes, texels]| (bytes, vec![texels]))))
    }

    /// Copies texels to bytes, as [`CommandList::copy_from_image`](rhi_core::CommandList::copy_from_image) would.
    pub fn copy_from_image(
        self,
        src: impl Into<ImageSlice<'a>>,
        dst: impl Into<BufferSlice<'a>>,
        dst_layout: CopyLayout,
    ) -> Self {
        let pairs = check_texel_copy(dst.into(), dst_layout, src.into(), false);
        self.add(pairs.map(|pairs| pairs.into_iter().map(|[bytes, texels]| (texels, vec![bytes]))))
    }

    /// Copies `src` to each of `dsts`. However many of them are reached through the host, the source is
    /// read back once.
    pub fn broadcast(
        self,
        src: impl Into<BufferSlice<'a>>,
        dsts: impl IntoIterator<Item = impl Into<BufferSlice<'a>>>,
    ) -> Self {
        let src = src.into();
        let check =
            |dst: BufferSlice<'a>| check_copy(src, dst).and_then(|_| CopyBox::new("copy into", dst, None));
        let dsts: Result<Vec<_>> = dsts.into_iter().map(Into::into).map(check).collect();
        self.add(CopyBox::new("copy from", src, None).and_then(|src| Ok([(src, dsts?)])))
    }

    fn add(mut self, copies: Result<impl IntoIterator<Item = (CopyBox<'a>, Vec<CopyBox<'a>>)>>) -> Self {
        match copies {
            Ok(copies) => self.copies.extend(copies),
            Err(error) => self.refusal = self.refusal.or(Some(error)),
        }
        self
    }

    /// Sends every copy by this route, or none at all.
    pub fn route(self, route: Route) -> Self {
        Self { route: Some(route), ..self }
    }

    /// Starts the copies, and does not wait. The batch can be submitted again.
    pub fn submit(&self) -> Result<Fence> {
        self.submit_with(&Schedule::new())
    }

    /// The general form of [`submit`](Self::submit).
    pub fn submit_with(&self, schedule: &Schedule) -> Result<Fence> {
        check_process()?;
        self.refusal.clone().map_or(Ok(()), Err)?;
        let (mut transfer, mut groups): (Transfer, Vec<[Vec<CopyBox<'a>>; 2]>) = Default::default();
        for (src, dsts) in &self.copies {
            let &[dst] = &dsts[..] else {
                let ways = self.plan_broadcast(src, dsts)?;
                // SAFETY: the lengths have been checked, and the ways chosen among the open ones.
                unsafe { transfer.add(&[*src], dsts.iter().map(|&dst| [dst]).zip(ways), None)? };
                continue;
            };
            let devices = |[src, dst]: [&CopyBox<'a>; 2]| [src.buffer().device(), dst.buffer().device()];
            match groups.iter_mut().find(|[srcs, dsts]| devices([&srcs[0], &dsts[0]]) == devices([src, &dst]))
            {
                Some(group) => group.iter_mut().zip([*src, dst]).for_each(|(boxes, end)| boxes.push(end)),
                None => groups.push([vec![*src], vec![dst]]),
            }
        }
        for [srcs, dsts] in groups {
            let pairs: Vec<Ends<'_>> = srcs.iter().zip(&dsts).map(|(src, dst)| ends(src, dst)).collect();
            let ways = choose(&pairs, srcs.iter().map(CopyBox::bytes).sum(), self.route)?;
            // SAFETY: as above.
            unsafe { transfer.add(&srcs, [(dsts, ways)], None)? };
        }
        transfer.submit(schedule)
    }

    /// The ways to each of `dsts`.
    fn plan_broadcast(&self, src: &CopyBox<'a>, dsts: &[CopyBox<'a>]) -> Result<Vec<Vec<Way>>> {
        let pairs = || dsts.iter().map(|dst| ends(src, dst));
        let mut all: Vec<Vec<Way>> =
            pairs().map(|ends| choose(&[ends], src.bytes(), self.route)).collect::<Result<_>>()?;
        let readbacks = all.iter().zip(pairs()).filter(|(ways, ends)| reads_back(ways[0], *ends));
        if readbacks.count() > 1 && self.route.is_none() {
            // A direct copy into the host's memory would be a readback of its own.
            for (ways, ends) in all.iter_mut().zip(pairs()) {
                ways.retain(|&way| route_of(way) != Route::Direct || !reads_back(way, ends));
            }
        }
        Ok(all)
    }
}

fn ends<'a>(src: &CopyBox<'a>, dst: &CopyBox<'a>) -> Ends<'a> {
    Ends { src: src.buffer(), dst: dst.buffer() }
}
