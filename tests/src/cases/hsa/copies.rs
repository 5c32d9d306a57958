//! Which engine copies, in how many pieces, and with no help from the host.

use bytemuck::bytes_of;
use crossrhi::{Buffer, CopyLayout, Device, Memory, Route, copy, copy_via, plan};
use sim_hsa_control::Counts;

use super::{activity, emulator, gpu};
use crate::cases::gate::submit;
use crate::check::{KIB, MIB, Modelled, holds};
use crate::{Case, Pair, Target, TestKernel, Verdict, cases, groups_for, require};

const NO_ENGINES: &[(&str, &str)] = &[("HSA_ENABLE_SDMA", "0")];
const DEFAULT_THRESHOLD: &[(&str, &str)] = &[("HSA_FORCE_SDMA_SIZE", "1048576")];

pub(super) fn cases() -> Vec<Case> {
    cases!["hsa":
        device(each_direction_is_one_copy_on_an_engine),
        pair(a_peer_copy_runs_on_the_gpu_that_has_the_grant),
        device(a_box_takes_few_rectangular_copies),
        device(without_engines_a_box_is_copied_row_by_row).environment(NO_ENGINES),
        device(a_fill_doubles_its_pattern),
        device(a_list_reaches_the_gpu_whole_before_any_of_it_runs),
        device(scopes_time_dispatches_and_copies),
        device(the_first_copy_by_rocrs_kernel_is_timed).environment(DEFAULT_THRESHOLD),
    ]
}

fn only(counts: &Counts, names: &[&str]) -> bool {
    counts.iter().all(|(name, _)| names.contains(&name))
}

fn noise(device: &Device, size: u64, memory: Memory, seed: u64) -> Verdict<Modelled> {
    let model = Modelled::noise(device, size, memory, seed)?;
    Ok(device.wait_idle().map(|()| model)?)
}

fn each_direction_is_one_copy_on_an_engine(target: &Target) -> Verdict {
    let device = target.open()?;
    for (from, to) in [Memory::Device, Memory::Shared]
        .into_iter()
        .flat_map(|from| [(from, Memory::Device), (from, Memory::Shared)])
    {
        let (src, dst) = (noise(&device, 1001, from, 1)?, noise(&device, 1001, to, 2)?);
        let counts = activity(target, || Ok(copy(&src.buffer, &dst.buffer)?.wait()?))?;
        let on_an_engine =
            counts.get("linear copies") == 1 && only(&counts, &["linear copies", "copy doorbells"]);
        assert!(on_an_engine, "{from:?} to {to:?}: {counts:?}");
        holds(&dst.buffer, &src.bytes, format_args!("{from:?} to {to:?}"))?;
    }
    Ok(())
}

fn a_peer_copy_runs_on_the_gpu_that_has_the_grant(pair: &Pair) -> Verdict {
    require(gpu(&pair.src) != gpu(&pair.dst), "both ends are one GPU")?;
    let (worker, owner) = emulator().and_then(|_| pair.open())?;
    let (ours, theirs) = (noise(&worker, KIB, Memory::Device, 1)?, noise(&owner, KIB, Memory::Device, 2)?);
    let (alias, pulled) = (theirs.buffer.share(&worker)?, worker.allocate(KIB, Memory::Device)?);
    let mut on_worker = Counts::default();
    let on_owner = activity(&pair.dst, || {
        on_worker = activity(&pair.src, || {
            Ok(submit(&worker, |list| list.copy(&alias, &pulled).and(list.copy(&ours.buffer, &alias)))?
                .wait()?)
        })?;
        Ok(())
    })?;
    assert_eq!((on_worker.get("linear copies"), on_owner.total()), (2, 0), "{on_worker:?} {on_owner:?}");
    holds(&pulled, &theirs.bytes, "pulled")?;
    holds(&theirs.buffer, &ours.bytes, "pushed")?;
    assert_eq!(plan(&pulled, &theirs.buffer)?.route(), Route::Direct);
    copy_via(&pulled, &theirs.buffer, Route::Direct)?;
    theirs.verify("restored")
}

/// Copies a box with the same pitches at both ends, from an odd offset to another.
fn copy_box(target: &Target, device: &Device, [row, slice]: [u64; 2], extent: [u64; 3]) -> Verdict<Counts> {
    let size = slice * extent[2];
    let (src, mut dst) = (noise(device, size, Memory::Shared, 1)?, noise(device, size, Memory::Device, 2)?);
    let at = |x| CopyLayout::volume(row, slice).at([x, 0, 0]);
    let counts = activity(target, || {
        Ok(submit(device, |list| list.copy_strided(&src.buffer, at(1), &dst.buffer, at(2), extent))?
            .wait()?)
    })?;
    for start in (0..extent[2]).flat_map(|z| (0..extent[1]).map(move |y| y * row + z * slice)) {
        dst.expect(start + 2, &src.bytes[start as usize + 1..][..extent[0] as usize]);
    }
    dst.verify(format_args!("{extent:?} in rows of {row}")).map(|()| counts)
}

fn a_box_takes_few_rectangular_copies(target: &Target) -> Verdict {
    let device = target.with_option("dma").open()?;
    for (pitches, extent, rectangles) in [
        ([64, 6400], [37, 100, 1], 1),
        ([64, 6400], [37, 90, 5], 1),
        ([61, 6100], [37, 100, 1], 4),
        ([64, 6401], [37, 100, 3], 3),
        ([MIB, 3 * MIB], [37, 3, 1], 1),
        ([3, 180_000], [1, 60_000, 1], 4),
        ([3, 7], [1, 2, 50_000], 8),
    ] {
        let counts = copy_box(target, &device, pitches, extent)?;
        assert_eq!((counts.get("rect copies"), counts.get("linear copies")), (rectangles, 0), "{pitches:?}");
    }
    // With single bytes as elements, the engine cannot express this pitch.
    assert_eq!(copy_box(target, &device, [MIB, 2 * MIB], [37, 2, 2])?.get("rect copies"), 2);
    Ok(())
}

fn without_engines_a_box_is_copied_row_by_row(target: &Target) -> Verdict {
    let counts = copy_box(target, &target.open()?, [64, 640], [37, 9, 2])?;
    // The emulator takes ROCr's second queue for one of the program's.
    let by_kernels = counts.get("runtime dispatches") + counts.get("dispatches");
    assert_eq!((by_kernels, counts.get("copy doorbells")), (18, 0), "{counts:?}");
    Ok(())
}

fn a_fill_doubles_its_pattern(target: &Target) -> Verdict {
    const PATTERN: u64 = 0x0102_0304_0506_0708;
    let device = target.with_option("dma").open()?;
    for (len, copies) in [(8, 1), (16 * KIB, 1), (16 * KIB + 8, 2), (MIB, 7)] {
        let mut model = noise(&device, len + 9, Memory::Device, 1)?;
        let fill = || Ok(submit(&device, |list| list.fill(model.buffer.slice(3..3 + len), PATTERN))?.wait()?);
        let counts = activity(target, fill)?;
        assert!(
            counts.get("linear copies") == copies && only(&counts, &["linear copies", "copy doorbells"]),
            "{counts:?}"
        );
        model.expect(3, &PATTERN.to_ne_bytes().repeat(len as usize / 8));
        model.verify(format_args!("{len} bytes"))?;
    }
    Ok(())
}

fn a_list_reaches_the_gpu_whole_before_any_of_it_runs(target: &Target) -> Verdict {
    let (emulator, device) = (emulator()?, target.with_option("dma").open()?);
    let (kernel, stream) = (target.kernel(&device, TestKernel::Affine)?, device.stream()?);
    let [a, b] = [(); 2].map(|()| device.allocate(256, Memory::Device));
    let (a, b, mut list) = (a?, b?, device.command_list());
    let step = |list: &mut crossrhi::CommandList, from: &Buffer, to: &Buffer| {
        list.dispatch(&kernel, &[from.slice(..)], bytes_of(&[2u32, 1]), [1; 3]).and(list.copy(from, to))
    };
    list.fill(&a, 1u32)?;
    (0..5).try_for_each(|_| step(&mut list, &a, &b).and(step(&mut list, &b, &a)))?;
    stream.submit(&list)?.wait()?;

    let (held, mut fence) = (emulator.hold(gpu(target)), None);
    let counts = activity(target, || Ok(stream.submit(&list).map(|new| fence = Some(new))?))?;
    let given = ["linear copies", "barriers", "dispatches"].map(|name| counts.get(name));
    assert_eq!((given, fence.is_some_and(|fence| fence.is_done())), ([11, 10, 10], false));
    drop(held);
    assert_eq!(a.to_vec::<u32>()?, [2047; 64]);
    Ok(())
}

fn scopes_time_dispatches_and_copies(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel = target.kernel(&device, TestKernel::Churn)?;
    let (a, b) = (noise(&device, 64 * KIB, Memory::Device, 1)?, noise(&device, 64 * KIB, Memory::Device, 2)?);
    let churn = |list: &mut crossrhi::CommandList, model: &Modelled| {
        list.dispatch(&kernel, &[model.buffer.slice(..)], bytes_of(&8u32), groups_for(16 * KIB))
    };
    let fence = submit(&device, |list| {
        for name in ["one dispatch", "two side by side", "copy", "copy, then dispatch"] {
            list.begin_scope(name);
            if name.starts_with("copy") {
                list.copy(&a.buffer, &b.buffer)?;
            }
            if name != "copy" {
                churn(list, &a)?;
            }
            if name.starts_with("two") {
                churn(list, &b)?;
            }
            list.end_scope()?;
        }
        Ok(())
    })?;
    fence.wait()?;
    let times = fence.timings().unwrap_or_default();
    assert!(times.len() == 4 && times.iter().all(|scope| scope.start < scope.end), "{times:?}");
    assert!(times.iter().flat_map(|scope| [scope.start, scope.end]).is_sorted(), "{times:?}");
    assert!((times[3].end - times[0].start).as_secs() < 100, "both clocks have one origin: {times:?}");
    Ok(())
}

fn the_first_copy_by_rocrs_kernel_is_timed(target: &Target) -> Verdict {
    let device = target.open()?;
    let (src, dst) = (noise(&device, MIB, Memory::Device, 1)?, device.allocate(MIB, Memory::Device)?);
    let mut list = device.command_list();
    list.begin_scope("copy");
    list.copy(&src.buffer, &dst)?;
    list.end_scope()?;
    let counts = activity(target, || {
        let fence = device.stream()?.submit(&list)?;
        fence.wait()?;
        let times = fence.timings().unwrap_or_default();
        assert!(times.len() == 1 && times[0].start < times[0].end, "{times:?}");
        Ok(())
    })?;
    assert_eq!(counts.get("runtime dispatches"), 1, "{counts:?}");
    holds(&dst, &src.bytes, "the copy")
}
