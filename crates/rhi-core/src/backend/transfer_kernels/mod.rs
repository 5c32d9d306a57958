//! Planning launches of the transfer kernels, for backends whose kernels reach memory by address.
//!
//! A copy engine takes a call or a packet for each copy, and for each plane of a volume. One launch of a kernel in
//! `kernels.c` does the work of thousands of those. Each backend ships that file compiled.

use bytemuck::{Pod, Zeroable, bytes_of};
use smallvec::SmallVec;

use super::signature::KernelDesc;
use crate::base::{Region, Result};
use crate::contract::{Command, DispatchCommand, Program, Slot};

/// The invocations of a workgroup.
const LANES: u32 = 128;
/// A grid has enough workgroups for each lane to move about this many elements along an axis.
const ELEMENTS_PER_LANE: u64 = 8;
/// The most workgroups along an axis. With more work, they take longer.
const MAX_GROUPS: u64 = 4096;

/// The most bytes of a copy that joins a table. One workgroup moves them.
const MAX_SCATTERED_BYTES: u64 = 16 << 10;
/// Fewer small copies are left to the copy engine, which does not wait for a busy GPU's compute units.
const MIN_TABLE: usize = 16;
/// The most copies of one launch, which keeps its table under 1 MiB.
const MAX_TABLE: usize = 1 << 14;

/// A copy engine spends longer on a row of up to this many bytes than on its bytes, if there are this many rows.
const MAX_NARROW_WIDTH: u64 = 64;
const MIN_NARROW_ROWS: u64 = 1024;

/// One of the kernels. Its number is its place in [`ALL`](Self::ALL).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferKernel {
    /// Copies one box.
    Copy,
    /// Makes the small copies in a table.
    Scatter,
    /// Repeats a pattern.
    Fill,
}

/// The arguments as `kernels.c` has them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Plane {
    addresses: [u64; 2],
    pitches: [u64; 2],
    width: u64,
    rows: u64,
    unit: u32,
    shift: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Volume {
    plane: Plane,
    pitches: [u64; 2],
    slices: u64,
    groups: [u32; 4],
}

// SAFETY: both are integers with no padding between them.
unsafe impl Zeroable for Plane {}
// SAFETY: as above.
unsafe impl Pod for Plane {}
// SAFETY: as above.
unsafe impl Zeroable for Volume {}
// SAFETY: as above.
unsafe impl Pod for Volume {}

/// The start, the body, the tail, the end, the pattern and the number of workgroups.
type Fill = [u64; 6];

impl TransferKernel {
    /// Every kernel.
    pub const ALL: [Self; 3] = [Self::Copy, Self::Scatter, Self::Fill];

    /// Its name and parameters. It has no bindings.
    pub fn desc(self) -> KernelDesc<'static> {
        let named = |entry: &'static str| KernelDesc::new(entry, [LANES, 1, 1]);
        match self {
            Self::Copy => named("rhi_copy").value::<Volume>(),
            Self::Scatter => named("rhi_scatter").value::<u64>(),
            Self::Fill => named("rhi_fill").value::<Fill>(),
        }
    }
}

/// One launch of a transfer kernel. It writes exactly the bytes that its command does.
#[derive(Debug)]
#[non_exhaustive]
pub struct TransferLaunch {
    /// What runs.
    pub kernel: TransferKernel,
    /// Its grid. It belongs to no program.
    pub dispatch: DispatchCommand,
    /// Its parameters, back to back.
    pub constants: SmallVec<[u8; size_of::<Volume>()]>,
}

/// Small copies that have no barrier among them.
#[derive(Clone, Copy, Debug)]
pub struct CopyTable<'a>(&'a [Plane]);

/// A part of a program, from [`gather_small_copies`].
#[derive(Clone, Copy, Debug)]
pub enum Gathered<'a> {
    /// A command as it is.
    Command(&'a Command),
    /// Many copies, for one launch.
    Table(CopyTable<'a>),
}

impl TransferLaunch {
    fn new(kernel: TransferKernel, groups: [u32; 3], arguments: &impl Pod) -> Self {
        let dispatch = DispatchCommand::detached(groups, [LANES, 1, 1]);
        Self { kernel, dispatch, constants: SmallVec::from_slice(bytes_of(arguments)) }
    }

    /// Repeats `pattern` over the `len` bytes at `start`.
    pub fn fill(start: u64, len: u64, mut pattern: [u8; 8]) -> Self {
        let end = start + len;
        let body = start.next_multiple_of(16).min(end);
        let tail = (end / 16 * 16).max(body);
        pattern.rotate_right((start % 8) as usize);
        let groups = groups_for((tail - body) / 16, LANES);
        let fill: Fill = [start, body, tail, end, u64::from_le_bytes(pattern), groups.into()];
        Self::new(TransferKernel::Fill, [groups, 1, 1], &fill)
    }

    /// Copies the first of `boxes` to the second. Their allocations start at `addresses`.
    pub fn copy(addresses: [u64; 2], boxes: [Region; 2]) -> Self {
        let (plane, pitches, slices) = Plane::slices(addresses, boxes);
        let (along, across) = (1 << plane.shift, LANES >> plane.shift);
        let x = groups_for(plane.width / u64::from(plane.unit), along);
        let (y, z) = (groups_for(plane.rows, across), slices.min(MAX_GROUPS) as u32);
        Self::new(TransferKernel::Copy, [x, y, z], &Volume { plane, pitches, slices, groups: [x, y, z, 0] })
    }

    /// Whether `region` has so many short rows that a copy engine is slow at it.
    pub fn is_narrow(region: &Region) -> bool {
        region.width <= MAX_NARROW_WIDTH && region.height * region.depth >= MIN_NARROW_ROWS
    }
}

impl CopyTable<'_> {
    /// What the kernel reads. The backend keeps a copy, at a multiple of 8, until the launch has ended.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.0)
    }

    /// The launch, given the device's address of that copy.
    pub fn launch(&self, address: u64) -> TransferLaunch {
        TransferLaunch::new(TransferKernel::Scatter, [self.0.len() as u32, 1, 1], &address)
    }
}

impl Plane {
    /// A copy's first plane, the pitches from one plane to the next, and their number. The longer of the two outer axes
    /// becomes the rows.
    fn slices(addresses: [u64; 2], boxes: [Region; 2]) -> (Self, [u64; 2], u64) {
        let Region { width, height, depth, .. } = boxes[1];
        let axis = |count: u64, pitches: [u64; 2]| (count, if count > 1 { pitches } else { [0; 2] });
        let mut axes =
            [axis(height, boxes.map(|it| it.row_pitch)), axis(depth, boxes.map(|it| it.slice_pitch))];
        if depth > height {
            axes.reverse();
        }
        let ([(rows, pitches), (slices, slice_pitches)], addresses) =
            (axes, [0, 1].map(|side| addresses[side] + boxes[side].offset));
        let bits = [addresses, pitches, slice_pitches].as_flattened().iter().fold(width, |all, it| all | it);
        let unit = [16, 4].into_iter().find(|&unit| bits.is_multiple_of(unit)).unwrap_or(1);
        let shift = (width / unit).min(LANES.into()).next_power_of_two().ilog2();
        (Self { addresses, pitches, width, rows, unit: unit as u32, shift }, slice_pitches, slices)
    }
}

fn groups_for(elements: u64, lanes: u32) -> u32 {
    elements.div_ceil(u64::from(lanes) * ELEMENTS_PER_LANE).clamp(1, MAX_GROUPS) as u32
}

/// Calls `visit` with the commands of `program` in order, but with each long run of small copies as tables. `address`
/// gives the device's address of an allocation.
pub fn gather_small_copies(
    program: &Program,
    address: impl Fn(Slot) -> Result<u64>,
    mut visit: impl FnMut(Gathered<'_>) -> Result<()>,
) -> Result<()> {
    let is_copy = |command: &Command| matches!(command, Command::Copy { .. } | Command::CopyRegion(_));
    let if_small = |command: &Command| {
        let ends = match command {
            Command::Copy { src, dst } => [src, dst].map(|span| (span.slot, Region::linear(span.range()))),
            Command::CopyRegion(index) => *program.regions(*index),
            _ => return None,
        };
        let region = ends[1].1;
        (region.bytes() <= MAX_SCATTERED_BYTES && region.height.min(region.depth) == 1).then_some(ends)
    };
    for run in program.commands().chunk_by(|a, b| is_copy(a) && is_copy(b)) {
        let gathers = run.len() >= MIN_TABLE && run.iter().filter_map(if_small).nth(MIN_TABLE - 1).is_some();
        let mut table = Vec::new();
        for command in run {
            match gathers.then(|| if_small(command)).flatten() {
                Some([src, dst]) => {
                    table.push(Plane::slices([address(src.0)?, address(dst.0)?], [src.1, dst.1]).0)
                }
                None => visit(Gathered::Command(command))?,
            }
        }
        table.chunks(MAX_TABLE).try_for_each(|planes| visit(Gathered::Table(CopyTable(planes))))?;
    }
    Ok(())
}
