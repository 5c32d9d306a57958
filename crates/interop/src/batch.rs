//! Many copies that take one place in the order.

use std::cmp::Reverse;

use rhi_core::backend::{Composite, ImageBytes, Strided, Window, check_copy, check_image_copy};
use rhi_core::{BufferSlice, CopyLayout, Device, Error, ErrorKind, Fence, ImageSlice, Result, Schedule};

use crate::Route;
use crate::plan::choose;
use crate::relay::{Relay, Target};
use crate::way::{Ends, Way};

/// Copies between any devices, which take one place in the order and have one fence.
///
/// Those between the same two devices travel together: in one submission if one device reaches all of
/// their buffers, and otherwise packed into the same chunks. They have no order among them, so no
/// destination may share a byte with another, or with a source. If one is invalid, none is made.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is copied until the batch is submitted"]
pub struct CopyBatch<'a> {
    copies: Vec<Item<'a>>,
    route: Option<Route>,
    refusal: Option<Error>,
}

#[derive(Clone, Debug)]
struct Item<'a> {
    src: (BufferSlice<'a>, Option<Strided>),
    dsts: Vec<(BufferSlice<'a>, Option<Strided>)>,
    /// It can be cut only at multiples of this power of two, which divides its length.
    unit: u32,
}

/// One claimed copy.
struct Claimed<'a> {
    ends: Ends<'a>,
    src: Window,
    dst: Window,
    unit: u32,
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
        mut self,
        src: impl Into<BufferSlice<'a>>,
        src_layout: CopyLayout,
        dst: impl Into<BufferSlice<'a>>,
        dst_layout: CopyLayout,
        extent: [u64; 3],
    ) -> Self {
        let (src, dst) = ((src.into(), Some((src_layout, extent))), (dst.into(), Some((dst_layout, extent))));
        self.copies.push(Item { src, dsts: vec![dst], unit: 1 });
        self
    }

    /// Copies texels, as [`CommandList::copy_image`](rhi_core::CommandList::copy_image) would.
    pub fn copy_image(mut self, src: impl Into<ImageSlice<'a>>, dst: impl Into<ImageSlice<'a>>) -> Self {
        let src = src.into();
        let item = |[(src_bytes, from), (dst_bytes, to)]: [ImageBytes<'a>; 2]| Item {
            src: (src_bytes, Some(from)),
            dsts: vec![(dst_bytes, Some(to))],
            unit: 1 << (from.1[0] | u64::from(src.image().format().block_size())).trailing_zeros(),
        };
        match check_image_copy(src, dst.into()) {
            Ok(copies) => self.copies.extend(copies.into_iter().map(item)),
            Err(error) => self.refusal = self.refusal.or(Some(error)),
        }
        self
    }

    /// Copies `src` to each of `dsts`. However many of them are reached through the host, the source is
    /// read back once.
    pub fn broadcast(
        mut self,
        src: impl Into<BufferSlice<'a>>,
        dsts: impl IntoIterator<Item = impl Into<BufferSlice<'a>>>,
    ) -> Self {
        let dsts = dsts.into_iter().map(|dst| (dst.into(), None)).collect();
        self.copies.push(Item { src: (src.into(), None), dsts, unit: 1 });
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
        self.refusal.clone().map_or(Ok(()), Err)?;
        let mut operation = Composite::default();
        let claim = |item: &Item<'a>| item.claim(&mut operation);
        let claimed: Vec<Vec<Claimed<'a>>> = self.copies.iter().map(claim).collect::<Result<_>>()?;
        let mut relays = self.plan(&claimed)?;
        if let Some(device) = only_submitter(&relays) {
            let copies =
                relays.iter().flat_map(|relay| relay.targets.iter().map(|target| (&relay.src, &target.dst)));
            // SAFETY: each destination was claimed for writing, and that refuses any overlap.
            match unsafe { operation.submit_on(device, copies, schedule) } {
                Err(error) if error.kind() == ErrorKind::Unsupported => tracing::debug!("{error}"),
                result => return result,
            }
            // The refusal is remembered, so this comes out differently.
            relays = self.plan(&claimed)?;
        }
        operation.run(schedule, move |steps| relays.into_iter().try_for_each(|relay| relay.run(steps)))
    }

    fn plan(&self, claimed: &[Vec<Claimed<'a>>]) -> Result<Vec<Relay>> {
        let (mut relays, mut groups): (Vec<Relay>, Vec<Vec<&Claimed<'a>>>) = Default::default();
        for copies in claimed {
            match &copies[..] {
                [] => {}
                [copy] => match groups.iter_mut().find(|group| group[0].devices() == copy.devices()) {
                    Some(group) => group.push(copy),
                    None => groups.push(vec![copy]),
                },
                fan => relays.push(self.plan_broadcast(fan)?),
            }
        }
        for mut group in groups {
            // So that each starts at a multiple of its unit, and no chunk ends inside a texel.
            group.sort_by_key(|copy| Reverse(copy.unit));
            let src = Window::join(&group[0].src, group[1..].iter().map(|copy| &copy.src))?;
            let dst = Window::join(&group[0].dst, group[1..].iter().map(|copy| &copy.dst))?;
            let pairs: Vec<Ends<'_>> = group.iter().map(|copy| copy.ends).collect();
            let ways = choose(&pairs, src.size(), self.route)?;
            relays.push(Relay { src, targets: vec![Target { dst, ways }] });
        }
        Ok(relays)
    }

    fn plan_broadcast(&self, fan: &[Claimed<'a>]) -> Result<Relay> {
        let target = |copy: &Claimed<'a>| {
            choose(&[copy.ends], copy.src.size(), self.route)
                .map(|ways| Target { dst: copy.dst.clone(), ways })
        };
        let mut targets: Vec<Target> = fan.iter().map(target).collect::<Result<_>>()?;
        let readbacks = targets.iter().zip(fan).filter(|(target, copy)| target.ways[0].reads_back(copy.ends));
        if readbacks.count() > 1 && self.route.is_none() {
            // A direct copy into the host's memory would be a readback of its own.
            for (target, copy) in targets.iter_mut().zip(fan) {
                target.ways.retain(|way| way.route() != Route::Direct || !way.reads_back(copy.ends));
            }
        }
        Ok(Relay { src: fan[0].src.clone(), targets })
    }
}

impl<'a> Item<'a> {
    fn claim(&self, operation: &mut Composite) -> Result<Vec<Claimed<'a>>> {
        let (from, strided) = self.src;
        let src = operation.read(from, strided)?;
        let claim = |&(to, strided): &(BufferSlice<'a>, Option<Strided>)| {
            if strided.is_none() {
                check_copy(from, to)?;
            }
            let ends = Ends { src: from.buffer(), dst: to.buffer() };
            Ok(Claimed { ends, src: src.clone(), dst: operation.overwrite(to, strided)?, unit: self.unit })
        };
        self.dsts.iter().map(claim).collect()
    }
}

impl Claimed<'_> {
    fn devices(&self) -> [&Device; 2] {
        [self.src.device(), self.dst.device()]
    }
}

/// The device that makes every copy itself, if one does.
fn only_submitter(relays: &[Relay]) -> Option<&Device> {
    let mut submitters = relays.iter().flat_map(|relay| {
        relay.targets.iter().map(|target| match target.ways[0] {
            Way::Push => Some(relay.src.device()),
            Way::Pull => Some(target.dst.device()),
            _ => None,
        })
    });
    let first = submitters.next()??;
    submitters.all(|other| other == Some(first)).then_some(first)
}
