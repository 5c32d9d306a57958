//! Dispatches whose grids the device reads from a buffer.

use crossrhi::{Buffer, Device, Dispatch, ErrorKind, Format, ImageDesc, Memory, ResourceSetDesc};

use super::{compile, open_textured, run, set};
use crate::cases::gate::{poison, submit};
use crate::check::{fails, gives_times, refused};
use crate::{Case, Target, TestKernel, Verdict, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["resources":
        device(an_indirect_grid_is_read_each_time_that_its_list_runs),
        device(a_kernel_in_the_same_list_writes_the_grid),
        device(an_indirect_grid_that_is_empty_or_too_large_runs_nothing),
        device(an_indirect_dispatch_keeps_its_sets_and_constants).per_model(),
        device(wgsl_runs_each_group_of_a_large_indirect_grid_once).per_model(),
        device(scopes_around_an_indirect_dispatch_have_their_times),
        device(indirect_counts_that_cannot_be_read_are_refused),
    ]
}

/// Groups that the output has room for.
const ROOM: u32 = 64;

fn open(target: &Target) -> Verdict<(Device, Buffer)> {
    let device = target.open()?;
    require(device.info().features.indirect_dispatch, "the device lacks the feature indirect_dispatch")?;
    Ok((device.clone(), device.allocate(u64::from(ROOM) * 4, Memory::Device)?))
}

/// What [`TestKernel::Grid`] leaves after it has run on each of these.
fn marks(grids: &[[u32; 3]]) -> Vec<u32> {
    let mark = |at: u32, &[x, y, z]: &[u32; 3]| {
        if at < x * y * z { 1 + at % x + ((at / x % y) << 10) + ((at / x / y) << 20) } else { 0 }
    };
    (0..ROOM).map(|at| grids.iter().map(|grid| mark(at, grid)).sum()).collect()
}

fn an_indirect_grid_is_read_each_time_that_its_list_runs(target: &Target) -> Verdict {
    let (device, out) = open(target)?;
    let (grid, counts) = (target.kernel(&device, TestKernel::Grid)?, device.allocate(20, Memory::Device)?);
    let mut list = device.command_list();
    list.dispatch_with(&Dispatch::indirect(&grid, counts.slice(4..16)).buffer(&out))?;
    device.stream()?.submit(&list)?;
    let grids = [[3, 2, 4], [1, 1, 1], [7, 5, 1], [2, 1, 9]];
    for groups in grids {
        counts.upload(4, &groups)?;
        device.stream()?.submit(&list)?;
    }
    assert_computed_eq!(out.to_vec::<u32>()?, marks(&grids), "the first run has a new buffer's zeros");
    Ok(())
}

fn a_kernel_in_the_same_list_writes_the_grid(target: &Target) -> Verdict {
    let (device, out) = open(target)?;
    let (grid, affine) =
        (target.kernel(&device, TestKernel::Grid)?, target.kernel(&device, TestKernel::Affine)?);
    let (counts, mut list) = (device.buffer_from(&[1u32, 0, 1], Memory::Device)?, device.command_list());
    for _ in 0..3 {
        list.dispatch_with(&Dispatch::new(&affine, [1; 3]).buffer(&counts).constants(&[1u32, 1]))?;
        list.dispatch_with(&Dispatch::indirect(&grid, &counts).buffer(&out))?;
    }
    list.zero(&counts)?;
    device.stream()?.submit(&list)?;
    assert_computed_eq!(out.to_vec::<u32>()?, marks(&[[2, 1, 2], [3, 2, 3], [4, 3, 4]]));
    Ok(())
}

fn an_indirect_grid_that_is_empty_or_too_large_runs_nothing(target: &Target) -> Verdict {
    let (device, out) = open(target)?;
    let (grid, most) = (target.kernel(&device, TestKernel::Grid)?, device.info().limits.max_groups);
    let mut grids = vec![[2, 2, 1]];
    for (axis, most) in most.into_iter().enumerate() {
        for count in [0, most.wrapping_add(1), u32::MAX].into_iter().filter(|&count| count != most) {
            grids.push([0, 1, 2].map(|other| if other == axis { count } else { 1 }));
        }
    }
    grids.push([5, 1, 1]);
    let (counts, mut list) = (device.buffer_from(&grids, Memory::Device)?, device.command_list());
    for start in (0..counts.size()).step_by(12) {
        list.dispatch_with(&Dispatch::indirect(&grid, counts.slice(start..start + 12)).buffer(&out))?;
    }
    device.stream()?.submit(&list)?.wait()?;
    assert_computed_eq!(out.to_vec::<u32>()?, marks(&[[2, 2, 1], [5, 1, 1]]));
    assert_computed_eq!(counts.to_vec::<[u32; 3]>()?, grids, "the counts are left as they were");
    Ok(())
}

/// A backend may run a kernel of its own over the counts, between the two dispatches.
fn an_indirect_dispatch_keeps_its_sets_and_constants(target: &Target) -> Verdict {
    const MARK: &str = "
        @group(0) @binding(0) var row: texture_storage_1d<r32uint, read_write>;
        @group(1) @binding(0) var<uniform> counts: vec3u;
        var<immediate> scale: u32;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
            textureStore(row, id.x, textureLoad(row, id.x) + grid.x * scale + counts.x);
        }";
    let device = open_textured(target)?;
    require(device.info().features.indirect_dispatch, "the device lacks the feature indirect_dispatch")?;
    let (kernel, counts) = (compile(&device, MARK)?, device.buffer_from(&[3u32, 1, 1], Memory::Device)?);
    let row = device.new_image(&ImageDesc::d1(Format::R32Uint, 4).storage())?;
    let (first, second) = (
        set(&device, ResourceSetDesc::new().image(0, &row))?,
        set(&device, ResourceSetDesc::new().buffer(0, &counts))?,
    );
    let [direct, indirect] = [Dispatch::new(&kernel, [1; 3]), Dispatch::indirect(&kernel, &counts)]
        .map(|dispatch| dispatch.resources(0, &first).resources(1, &second).constants(&100u32));
    submit(&device, |list| {
        [&direct, &indirect, &direct].into_iter().try_for_each(|it| list.dispatch_with(it))
    })?;
    run(&device, indirect)?;
    assert_computed_eq!(row.to_vec::<u32>()?, [812, 606, 606, 0]);
    Ok(())
}

/// There are more groups than a simulated card runs at once, and they overwrite their own counts.
fn wgsl_runs_each_group_of_a_large_indirect_grid_once(target: &Target) -> Verdict {
    const MARK: &str = "
        @group(0) @binding(0) var<storage, read_write> counts: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<u32>;
        var<workgroup> arrived: atomic<u32>;
        @compute @workgroup_size(96) fn main(
            @builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u, @builtin(local_invocation_index) own: u32,
        ) {
            atomicAdd(&arrived, 1);
            workgroupBarrier();
            if own == 95 { out[(id.z * grid.y + id.y) * grid.x + id.x] += atomicLoad(&arrived) + 100 * id.z; }
            if own == 0 && all(id == vec3(0)) { counts[0] = 0; }
        }";
    let (device, _) = open(target)?;
    let (kernel, too_many) = (compile(&device, MARK)?, device.info().limits.max_groups[1].wrapping_add(1));
    for (grid, runs) in [([5, 3, 40], 600), ([590, 1, 1], 590), ([4, 0, 1], 0), ([1, too_many, 1], 0)] {
        let (counts, out) =
            (device.buffer_from(&grid, Memory::Device)?, device.allocate(4 * 601, Memory::Device)?);
        run(&device, Dispatch::indirect(&kernel, &counts).buffer(&counts).buffer(&out))?;
        let mark = |at: u32| if at < runs { 96 + 100 * (at / grid[0] / grid[1]) } else { 0 };
        assert_computed_eq!(out.to_vec::<u32>()?, Vec::from_iter((0..601).map(mark)), "{grid:?}");
    }
    Ok(())
}

fn scopes_around_an_indirect_dispatch_have_their_times(target: &Target) -> Verdict {
    let (device, out) = open(target)?;
    require(gives_times(&device), "the device gives no times")?;
    let (grid, counts) =
        (target.kernel(&device, TestKernel::Grid)?, device.buffer_from(&[2u32; 3], Memory::Device)?);
    let fence = submit(&device, |list| {
        ["outer", "inner"].into_iter().for_each(|name| list.begin_scope(name));
        (0..2).try_for_each(|_| {
            list.dispatch_with(&Dispatch::indirect(&grid, &counts).buffer(&out))
                .and_then(|()| list.end_scope())
        })
    })?;
    fence.wait()?;
    let Some([outer, inner]) = fence.timings() else { panic!("{:?}", fence.timings()) };
    assert_eq!([&*outer.name, &*inner.name], ["outer", "inner"]);
    assert!([outer.start, inner.start, inner.end, outer.end].is_sorted(), "{outer:?} {inner:?}");
    assert_computed_eq!(out.to_vec::<u32>()?, marks(&[[2; 3]; 2]));
    Ok(())
}

fn indirect_counts_that_cannot_be_read_are_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let (grid, out) = (target.kernel(&device, TestKernel::Grid)?, device.allocate(16, Memory::Device)?);
    let (counts, mut list) = (device.buffer_from(&[1u32; 4], Memory::Device)?, device.command_list());
    let mut record = |slice| list.dispatch_with(&Dispatch::indirect(&grid, slice).buffer(&out));
    if !device.info().features.indirect_dispatch {
        fails(record(counts.slice(..12)), ErrorKind::Unsupported, &["indirect_dispatch"]);
        return Ok(());
    }
    let foreign = target.open()?.allocate(12, Memory::Device)?;
    refused(record(counts.slice(..)), &["12 bytes, not 16"]);
    refused(record(counts.slice(2..14)), &["offset 2"]);
    refused(record(counts.slice(8..20)), &["8..20"]);
    refused(record(foreign.slice(..)), &["device"]);
    record(counts.slice(..12))?;
    let error = poison(counts.slice(8..12))?;
    assert_eq!(device.stream()?.submit(&list)?.wait(), Err(error.clone()));
    assert_eq!(out.to_vec::<u32>(), Err(error));
    Ok(())
}
