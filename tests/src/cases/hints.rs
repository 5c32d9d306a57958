//! What changes how work runs and never its result: placement, priorities and launch options.

use crossrhi::{Advice, Dispatch, ErrorKind, Event, Memory, Priority, Side, StreamDesc, SubmitDesc};

use super::gate::{poison, submit};
use crate::check::{KIB, MEMORIES, Modelled, fails, refused};
use crate::{Case, GROUP_SIZE, Target, TestKernel, Verdict, assert_computed_eq, cases};

pub(crate) fn cases() -> Vec<Case> {
    cases!["hints":
        device(prefetching_changes_no_byte),
        device(prefetching_neither_cures_nor_spreads_poison),
        device(advice_changes_no_byte),
        device(hints_on_bad_slices_are_refused),
        device(priority_never_overtakes_a_dependency),
        device(launch_options_stay_within_the_kernels_layout),
    ]
}

fn prefetching_changes_no_byte(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let mut model = Modelled::noise(&device, 20 * KIB, memory, 1)?;
        let fresh = Modelled::zeros(&device, 9 * KIB, memory)?;
        let (buffer, mut list) = (model.buffer.clone(), device.command_list());
        list.prefetch(&fresh.buffer, Side::Device)?;
        list.prefetch(&buffer, Side::Device)?;
        list.fill(buffer.slice(5000..9000), 7u8)?;
        list.prefetch(buffer.slice(1..8191), Side::Host)?;
        list.prefetch(buffer.slice(9..9), Side::Host)?;
        model.expect(5000, &[7; 4000]);
        for _ in 0..3 {
            device.stream()?.submit(&list)?;
            model.verify("the prefetched buffer")?;
        }
        fresh.verify("a new buffer")?;
    }
    Ok(())
}

fn prefetching_neither_cures_nor_spreads_poison(target: &Target) -> Verdict {
    let device = target.open()?;
    let model = Modelled::noise(&device, 12 * KIB, Memory::Shared, 1)?;
    poison(model.buffer.slice(..4 * KIB))?;
    submit(&device, |list| {
        list.prefetch(&model.buffer, Side::Device)?;
        list.fill(model.buffer.slice(8 * KIB..), 1u8)
    })?
    .wait()?;
    fails(model.buffer.slice(..4 * KIB).to_vec::<u8>(), ErrorKind::Cancelled, &[]);
    assert_computed_eq!(
        model.buffer.slice(4 * KIB..).to_vec::<u8>()?,
        [&model.bytes[4096..8192], &[1; 4096]].concat()
    );
    Ok(())
}

fn advice_changes_no_byte(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let mut model = Modelled::noise(&device, 20 * KIB, memory, 1)?;
        let all =
            [Advice::ReadMostly, Advice::Prefer(Side::Device), Advice::Prefer(Side::Host), Advice::None];
        for (value, advice) in (1u8..).zip(all) {
            submit(&device, |list| list.fill(model.buffer.slice(100..6000), value))?;
            model.expect(100, &[value; 5900]);
            for range in [0..20 * KIB, 1..5001, 7..7] {
                model.buffer.slice(range).advise(advice)?;
            }
            model.upload(5990, &[!value; 20])?;
            model.verify(format_args!("after {advice:?}"))?;
        }
    }
    Ok(())
}

fn hints_on_bad_slices_are_refused(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    for memory in MEMORIES {
        let (buffer, mut list) = (device.allocate(100, memory)?, device.command_list());
        refused(buffer.slice(50..101).advise(Advice::ReadMostly), &["50..101", "100"]);
        refused(list.prefetch(buffer.slice(50..101), Side::Device), &["50..101", "100"]);
        refused(list.prefetch(&other.allocate(100, memory)?, Side::Host), &["prefetch"]);
        assert!(list.is_empty());
    }
    Ok(())
}

fn priority_never_overtakes_a_dependency(target: &Target) -> Verdict {
    let (device, gate) = (target.open()?, Event::new());
    let stream = |priority| device.new_stream_with(&StreamDesc::new().priority(priority));
    let (normal, high) = (stream(Priority::Normal)?, stream(Priority::High)?);
    let (src, dst) = (device.allocate(100, Memory::Device)?, device.allocate(100, Memory::Device)?);
    let (mut first, mut second) = (device.command_list(), device.command_list());
    first.fill(&src, 5u8)?;
    second.copy(&src, &dst)?;
    normal.submit_with(&first, &SubmitDesc::new().after(&gate.fence()))?;
    assert!(!high.submit(&second)?.is_done());
    gate.signal();
    assert_computed_eq!(dst.to_vec::<u8>()?, [5; 100]);
    Ok(())
}

fn launch_options_stay_within_the_kernels_layout(target: &Target) -> Verdict {
    let device = target.open()?;
    let (kernel, mut list) = (target.kernel(&device, TestKernel::Affine)?, device.command_list());
    let (data, layout) = (device.buffer_from(&[1u32; 64], Memory::Device)?, kernel.layout());
    let dispatch = || Dispatch::new(&kernel, [1; 3]).buffer(&data).constants(&[2u32, 1]);

    let (sizes, word) = match layout.max_invocations {
        None => (vec![[32, 1, 1], [1, GROUP_SIZE, 1], [0, 1, 1]], "fixed"),
        Some(most) => (vec![[most + 1, 1, 1], [most, 2, 1], [0, 1, 1], [u32::MAX; 3]], "workgroup"),
    };
    for size in sizes {
        refused(list.dispatch_with(&dispatch().workgroup_size(size)), &["affine", word]);
    }
    for bytes in [layout.max_workgroup_memory + 1, u32::MAX] {
        refused(list.dispatch_with(&dispatch().workgroup_memory(bytes)), &["affine", "max_workgroup_memory"]);
    }
    assert!(list.is_empty());

    list.dispatch_with(
        &dispatch().workgroup_size(layout.workgroup_size).workgroup_memory(layout.max_workgroup_memory),
    )?;
    device.stream()?.submit(&list)?;
    assert_computed_eq!(data.to_vec::<u32>()?, [3; 64]);
    Ok(())
}
