//! The rows of the plate that one device solves.

use std::mem;
use std::ops::Range;

use anyhow::{Result, ensure};
use crossrhi::{Buffer, BufferSlice, CompileDesc, Device, Kernel, Limits, Memory, Stream};

use crate::plate::{RATE, WIDTH};

/// The bytes of a row. A kernel is given slices that start at any row, so this suits every device's alignment.
const ROW: u64 = size_of::<[f32; WIDTH]>() as u64;
const _: () = assert!(ROW.is_multiple_of(Limits::PORTABLE_BINDING_ALIGNMENT));

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Top,
    Bottom,
}

/// Its own rows are `1..=height`. The row beyond each end is a *halo*: a copy of the neighbour's edge, or
/// zeros at the plate's rim.
pub(crate) struct Slab {
    kernel: Kernel,
    stream: Stream,
    height: u64,
    now: Buffer,
    next: Buffer,
}

impl Slab {
    pub(crate) fn new(device: &Device, cells: &[f32], memory: Memory) -> Result<Self> {
        let height = (cells.len() / WIDTH) as u64;
        ensure!(height >= 3, "a slab needs 3 rows, and this one has {height}: cut the plate into fewer");
        let source = CompileDesc::new(include_str!("heat.wgsl"))
            .override_value("WIDTH", WIDTH as u32)
            .override_value("RATE", RATE);
        let slab = Self {
            kernel: crossrhi::compile_with(device, &source)?,
            stream: device.new_stream()?,
            height,
            now: device.allocate((height + 2) * ROW, memory)?,
            next: device.allocate((height + 2) * ROW, memory)?,
        };
        slab.cells().upload(cells)?;
        Ok(slab)
    }

    /// All of its own rows.
    pub(crate) fn cells(&self) -> BufferSlice<'_> {
        slice(&self.now, 1..self.height + 1)
    }

    /// The row that the neighbour on `side` needs.
    pub(crate) fn edge(&self, side: Side) -> BufferSlice<'_> {
        match side {
            Side::Top => slice(&self.now, 1..2),
            Side::Bottom => slice(&self.now, self.height..self.height + 1),
        }
    }

    /// Where the edge of the neighbour on `side` goes.
    pub(crate) fn halo(&self, side: Side) -> BufferSlice<'_> {
        match side {
            Side::Top => slice(&self.now, 0..1),
            Side::Bottom => slice(&self.now, self.height + 1..self.height + 2),
        }
    }

    /// Starts on the rows that need no halo. The halos can be exchanged while that runs.
    pub(crate) fn begin_step(&self) -> Result<()> {
        self.solve(2..self.height)
    }

    /// Starts on the two edges, which the device solves once the halos have arrived.
    pub(crate) fn end_step(&mut self) -> Result<()> {
        self.solve(1..2)?;
        self.solve(self.height..self.height + 1)?;
        mem::swap(&mut self.now, &mut self.next);
        Ok(())
    }

    fn solve(&self, rows: Range<u64>) -> Result<()> {
        // Work is ordered by the bytes that it binds, so bind no more than it uses.
        let buffers = [slice(&self.now, rows.start - 1..rows.end + 1), slice(&self.next, rows.clone())];
        let groups = self.kernel.groups_for([WIDTH as u32, (rows.end - rows.start) as u32, 1]);
        let mut list = self.stream.device().command_list();
        list.dispatch(&self.kernel, &buffers, &[], groups)?;
        self.stream.submit(&list)?;
        Ok(())
    }
}

fn slice(buffer: &Buffer, rows: Range<u64>) -> BufferSlice<'_> {
    buffer.slice(rows.start * ROW..rows.end * ROW)
}
