//! The arguments of a dispatch that core supplies: pitched images and their table, a report, and a grid.

use std::sync::Arc;

use crate::api::{Buffer, BufferSlice, CommandList, Kernel, ResourceSet, ResourceSetDesc};
use crate::base::Result;
use crate::contract::{BoundSet, BufferDesc, KernelCode, Memory, Report, Span};

/// The bytes of a grid's three counts.
const COUNTS: u64 = 12;

/// What one dispatch needs beside its arguments. Making it changes no list.
pub(super) struct Supplies<'a> {
    /// The kernel that runs.
    pub(super) code: &'a Arc<KernelCode>,
    report: Option<Buffer>,
    /// The report, where the code takes sets.
    pub(super) report_set: Option<(ResourceSet, Arc<BoundSet>)>,
    /// Where an indirect dispatch's counts are copied, before their limits, if the device cannot take a grid from a buffer.
    grid: Option<Buffer>,
}

impl<'a> Supplies<'a> {
    pub(super) fn new(kernel: &'a Kernel, is_indirect: bool) -> Result<Self> {
        let (device, mut code) = (kernel.device(), &kernel.code);
        let allocate = |size: u64, memory: Memory, label: &str| {
            device.allocate_with(&BufferDesc::new(size, memory).label(label))
        };
        let mut grid = None;
        if is_indirect && device.scheduler().profile.lacks_indirect_dispatch {
            code = kernel.indirect_variant()?.unwrap_or(code);
            let memory = if code.extras.grid { Memory::Device } else { Memory::Readback };
            let buffer = allocate(2 * COUNTS, memory, "an indirect grid")?;
            buffer.upload(COUNTS, &device.info().limits.max_groups)?;
            grid = Some(buffer);
        }
        let report = code
            .extras
            .report
            .as_ref()
            .map(|it| allocate(4 * u64::from(it.words), Memory::Readback, "a kernel's report"));
        let (report, mut report_set) = (report.transpose()?, None);
        if let Some((report, layout)) = report.as_ref().zip(code.report_set.as_ref()) {
            let set = device.new_resource_set(&ResourceSetDesc::new().buffer(0, report))?;
            report_set = Some((set.clone(), set.bind(layout)?.into_owned()));
        }
        Ok(Self { code, report, report_set, grid })
    }
}

impl CommandList {
    /// Records what comes before the dispatch. Returns the counts that it takes, if it is still indirect.
    pub(super) fn prepare(
        &mut self,
        supplies: &Supplies<'_>,
        counts: Option<BufferSlice<'_>>,
    ) -> Option<Span> {
        if let (Some(buffer), Some(Report { read, .. })) = (&supplies.report, &supplies.code.extras.report) {
            let span = self.span(buffer, 0..buffer.size());
            self.program().fill(span, [0; 8]);
            self.program().reports.push((span, read.clone()));
            self.program().can_fail = true;
        }
        let counts = counts.map(|slice| self.span(slice.buffer(), slice.bytes()))?;
        let Some(grid) = &supplies.grid else {
            self.program().can_fail |= self.device.info().limits.max_total_groups < u64::MAX;
            return Some(counts);
        };
        // The kernel may write the counts, and all of its workgroups must see the same.
        let copy = self.span(grid, 0..COUNTS);
        self.program().copy(counts, copy);
        let is_for_host = !supplies.code.extras.grid;
        self.program().has_host_grids |= is_for_host;
        is_for_host.then(|| self.span(grid, 0..2 * COUNTS))
    }

    /// Adds the bindings that follow the application's own list.
    pub(super) fn push_extras(
        &mut self,
        Supplies { code, report, grid, .. }: &Supplies<'_>,
        sets: &[Arc<BoundSet>],
    ) {
        if code.native_layout.takes_sets() {
            return;
        }
        if !sets.is_empty() {
            let (alignment, program) = (self.device.info().limits.binding_alignment.max(4), self.program());
            for (buffer, range) in
                sets.iter().flat_map(|set| &set.elements).filter_map(|it| it.buffer.as_ref())
            {
                let span = program.span(buffer, range.clone());
                program.bindings.push(span);
            }
            let table = Vec::from_iter(sets.iter().flat_map(|set| &set.table).copied());
            let span = program.add_inline(bytemuck::cast_slice(&table), alignment);
            program.bindings.push(span);
        }
        for buffer in report.iter().chain(grid.iter().filter(|_| code.extras.grid)) {
            let span = self.span(buffer, 0..buffer.size());
            self.program().bindings.push(span);
        }
    }
}
