//! Dispatches, on every backend that supplies the test kernels.

use bytemuck::{bytes_of, cast_slice};
use crossrhi::{Access, Dispatch, Event, Memory, SubmitDesc};

use super::gate::submit;
use crate::check::{MEMORIES, Modelled, holds, noise, refused};
use crate::{Case, GROUP_SIZE, Target, TestKernel, Verdict, assert_computed_eq, cases, groups_for, require};

pub(crate) fn cases() -> Vec<Case> {
    cases!["kernel":
        device(a_kernel_describes_its_arguments),
        device(a_kernel_sees_exactly_its_slices),
        device(each_group_of_a_grid_runs_once),
        device(atomics_count_across_groups),
        device(a_dispatch_of_no_groups_ends_and_changes_nothing),
        device(dispatches_and_transfers_in_one_list_are_ordered),
        device(inline_bytes_are_bound_as_they_were_when_recorded),
        device(inline_bytes_are_limited_and_read_only),
        device(bad_arguments_are_refused),
        device(a_misaligned_binding_names_the_limit),
        device(an_oversized_binding_names_the_limit),
        device(a_list_keeps_its_kernel_alive),
        device(kernels_and_buffers_come_and_go_between_submissions),
    ]
}

/// The model of [`TestKernel::Add`].
fn add(src: &[u8], c: u32) -> Vec<u8> {
    src.as_chunks()
        .0
        .iter()
        .flat_map(|&word| u32::from_ne_bytes(word).wrapping_add(c).to_ne_bytes())
        .collect()
}

fn a_kernel_describes_its_arguments(target: &Target) -> Verdict {
    let device = target.open()?;
    for (which, accesses, constants) in [
        (TestKernel::Add, &[Access::Read, Access::ReadWrite][..], 4),
        (TestKernel::Affine, &[Access::ReadWrite], 8),
        (TestKernel::Histogram, &[Access::Read, Access::ReadWrite], 0),
    ] {
        let kernel = target.kernel(&device, which)?;
        let declared: Vec<_> = kernel.layout().bindings.iter().map(|binding| binding.access).collect();
        assert_eq!(
            (&declared[..], kernel.layout().constants_size, kernel.device()),
            (accesses, constants, &device)
        );
    }
    Ok(())
}

fn a_kernel_sees_exactly_its_slices(target: &Target) -> Verdict {
    let device = target.open()?;
    let (kernel, step) =
        (target.kernel(&device, TestKernel::Add)?, device.info().limits.binding_alignment.max(4));
    for memory in MEMORIES {
        for words in [1, 63, 64, 65, 100_003] {
            let (len, size) = (4 * words, 4 * words + 3 * step + 512);
            let (src, mut dst) =
                (Modelled::noise(&device, size, memory, 1)?, Modelled::noise(&device, size, memory, 2)?);
            let slices =
                [src.buffer.slice(step..step + len + 256), dst.buffer.slice(3 * step..3 * step + len)];
            submit(&device, |list| {
                list.dispatch(&kernel, &slices, bytes_of(&77u32), groups_for(words + 128))
            })?;
            dst.expect(3 * step, &add(&src.bytes[step as usize..][..len as usize], 77));
            dst.verify(format_args!("{words} words"))?;
            src.verify("the source")?;
        }
    }
    Ok(())
}

fn each_group_of_a_grid_runs_once(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel = target.kernel(&device, TestKernel::Grid)?;
    for groups @ [nx, ny, nz] in [[1, 1, 1], [1000, 1, 1], [1, 37, 1], [1, 1, 37], [7, 5, 3]] {
        let out = device.allocate(u64::from(4 * (nx * ny * nz + 1)), Memory::Device)?;
        submit(&device, |list| list.dispatch(&kernel, &[out.slice(..)], &[], groups))?;
        let cells = (0..nx * ny * nz).map(|n| 1 + n % nx + ((n / nx % ny) << 10) + ((n / nx / ny) << 20));
        holds(&out, cast_slice(&cells.chain([0]).collect::<Vec<_>>()), format_args!("{groups:?}"))?;
    }
    Ok(())
}

fn atomics_count_across_groups(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel = target.kernel(&device, TestKernel::Histogram)?;
    let values: Vec<u32> = noise(1, 200_001).into_iter().map(u32::from).collect();
    let (input, bins) =
        (device.buffer_from(&values, Memory::Device)?, device.allocate(4 * 7, Memory::Device)?);
    submit(&device, |list| {
        list.dispatch(&kernel, &[input.slice(..), bins.slice(..)], &[], groups_for(200_001))
    })?;
    let mut expected = [0u32; 7];
    values.iter().for_each(|&value| expected[value as usize % 7] += 1);
    assert_computed_eq!(bins.to_vec::<u32>()?, expected);
    Ok(())
}

fn a_dispatch_of_no_groups_ends_and_changes_nothing(target: &Target) -> Verdict {
    let device = target.open()?;
    let (kernel, data) =
        (target.kernel(&device, TestKernel::Grid)?, Modelled::noise(&device, 64, Memory::Device, 1)?);
    for groups in [[0; 3], [0, 1, 1], [1, 0, 1], [1, 1, 0]] {
        for slice in [data.buffer.slice(..), data.buffer.slice(..0)] {
            submit(&device, |list| list.dispatch(&kernel, &[slice], &[], groups))?.wait()?;
        }
    }
    data.verify("afterwards")
}

fn dispatches_and_transfers_in_one_list_are_ordered(target: &Target) -> Verdict {
    const SIZE: u64 = 16 << 10;
    let device = target.open()?;
    let kernel = target.kernel(&device, TestKernel::Add)?;
    let mut all: Vec<_> =
        (0..3).map(|seed| Modelled::noise(&device, SIZE, Memory::Device, seed)).collect::<Verdict<_>>()?;
    let (mut list, mut random) = (device.command_list(), fastrand::Rng::with_seed(1));
    for step in 0..300u32 {
        let from = random.usize(..3);
        let to = (from + random.usize(1..3)) % 3;
        let (src, dst, at) = (all[from].buffer.clone(), all[to].buffer.clone(), random.u64(..SIZE - 99));
        match random.u8(..4) {
            0 => {
                list.fill(dst.slice(at..at + 99), step as u8)?;
                all[to].expect(at, &[step as u8; 99]);
            }
            1 => {
                list.copy(src.slice(..99), dst.slice(at..at + 99))?;
                let bytes = all[from].bytes[..99].to_vec();
                all[to].expect(at, &bytes);
            }
            _ => {
                list.dispatch(
                    &kernel,
                    &[src.slice(..), dst.slice(..)],
                    bytes_of(&step),
                    groups_for(SIZE / 4),
                )?;
                all[to].bytes = add(&all[from].bytes, step);
            }
        }
    }
    device.stream()?.submit(&list)?;
    all.iter().try_for_each(|data| data.verify("after 300 commands"))
}

fn inline_bytes_are_bound_as_they_were_when_recorded(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel = target.kernel(&device, TestKernel::Add)?;
    let (mut list, mut outputs) = (device.command_list(), Vec::new());
    for len in [4, 12, 64 << 10, 260, 64 << 10] {
        let (mut bytes, mut out) =
            (noise(outputs.len() as u64, len), Modelled::noise(&device, len + 8, Memory::Device, 9)?);
        // This leaves the list's own bytes at an odd length.
        list.update(&[1u8], out.buffer.slice(len + 7..))?;
        list.dispatch_with(
            &Dispatch::new(&kernel, groups_for(len / 4 + 2))
                .bytes(&bytes)
                .buffer(&out.buffer)
                .constants(&5u32),
        )?;
        out.expect(len + 7, &[1]);
        out.expect(0, &add(&bytes, 5));
        bytes.fill(0);
        outputs.push(out);
    }
    for submission in ["first", "second"] {
        device.new_stream()?.submit(&list)?;
        for out in &outputs {
            out.verify(submission)?;
            out.buffer.upload(0, &[0u32])?;
        }
    }
    Ok(())
}

fn inline_bytes_are_limited_and_read_only(target: &Target) -> Verdict {
    let device = target.open()?;
    let (kernel, buffer) = (target.kernel(&device, TestKernel::Add)?, device.allocate(64, Memory::Device)?);
    let excess = vec![0u8; device.info().limits.max_inline_binding_size as usize + 4];
    let (mut list, start) = (device.command_list(), Dispatch::new(&kernel, [1; 3]).constants(&0u32));
    refused(list.dispatch_with(&start.clone().bytes(&excess).buffer(&buffer)), &["max_inline_binding_size"]);
    refused(list.dispatch_with(&start.buffer(&buffer).bytes(&[0u32; 16])), &["binding 1"]);
    assert!(list.is_empty());
    Ok(())
}

fn bad_arguments_are_refused(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    let (kernel, limits) = (target.kernel(&device, TestKernel::Add)?, &device.info().limits);
    let half = limits.binding_alignment.max(4 * u64::from(GROUP_SIZE));
    let (mut data, foreign) =
        (Modelled::noise(&device, 2 * half, Memory::Device, 1)?, other.allocate(half, Memory::Device)?);
    let (buffer, mut list, label) = (&data.buffer, device.command_list(), kernel.label());
    let (good, c) = ([buffer.slice(..half), buffer.slice(half..)], bytes_of(&1u32));

    refused(list.dispatch(&kernel, &good[..1], c, [1; 3]), &[label, "2", "1"]);
    refused(list.dispatch(&kernel, &[good[0], good[1], good[0]], c, [1; 3]), &[label, "2", "3"]);
    refused(list.dispatch(&kernel, &good, &[], [1; 3]), &[label, "constants"]);
    refused(list.dispatch(&kernel, &good, &[0; 8], [1; 3]), &[label, "constants"]);
    refused(list.dispatch(&kernel, &[buffer.slice(..half + 4), good[1]], c, [1; 3]), &[label, "overlap"]);
    refused(list.dispatch(&kernel, &[good[0], buffer.slice(half..2 * half + 4)], c, [1; 3]), &[label]);
    refused(list.dispatch(&kernel, &[foreign.slice(..), good[1]], c, [1; 3]), &[label, "device"]);
    refused(list.dispatch(&target.kernel(&other, TestKernel::Add)?, &good, c, [1; 3]), &[label, "device"]);
    for axis in (0..3).filter(|&axis| limits.max_groups[axis] < u32::MAX) {
        let mut groups = [1; 3];
        groups[axis] = limits.max_groups[axis] + 1;
        refused(list.dispatch(&kernel, &good, c, groups), &["max_groups"]);
    }
    assert!(list.is_empty());

    list.dispatch(&kernel, &good, c, groups_for(half / 4))?;
    device.stream()?.submit(&list)?;
    data.expect(half, &add(&data.bytes[..half as usize], 1));
    data.verify("two halves of one buffer")
}

fn a_misaligned_binding_names_the_limit(target: &Target) -> Verdict {
    let device = target.open()?;
    let (kernel, alignment) =
        (target.kernel(&device, TestKernel::Grid)?, device.info().limits.binding_alignment);
    let (buffer, offset) = (device.allocate(2 * alignment + 8, Memory::Device)?, alignment.div_ceil(2));
    let words = if alignment > 1 {
        ["binding_alignment".into(), alignment.to_string()]
    } else {
        ["alignment", "4"].map(String::from)
    };
    let result = device.command_list().dispatch(&kernel, &[buffer.slice(offset..offset + 4)], &[], [1; 3]);
    refused(result, &[&words[0], &words[1]]);
    Ok(())
}

fn an_oversized_binding_names_the_limit(target: &Target) -> Verdict {
    let device = target.open()?;
    let (kernel, limits) = (target.kernel(&device, TestKernel::Grid)?, &device.info().limits);
    let size = (limits.max_binding_size / 4).saturating_add(1).saturating_mul(4);
    require(size <= limits.max_buffer_size, "every buffer fits in one binding")?;
    let buffer = device.allocate(size, Memory::Device)?;
    let result = device.command_list().dispatch(&kernel, &[buffer.slice(..)], &[], [1; 3]);
    refused(result, &["max_binding_size", &limits.max_binding_size.to_string()]);
    Ok(())
}

fn a_list_keeps_its_kernel_alive(target: &Target) -> Verdict {
    let device = target.open()?;
    let (buffer, gate, mut list) =
        (device.allocate(256, Memory::Device)?, Event::new(), device.command_list());
    list.dispatch(
        &target.kernel(&device, TestKernel::Affine)?,
        &[buffer.slice(..)],
        bytes_of(&[3u32, 2]),
        [1; 3],
    )?;
    device.stream()?.submit(&list)?;
    device.stream()?.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
    drop(list);
    gate.signal();
    assert_computed_eq!(buffer.to_vec::<u32>()?, [8; 64]);
    Ok(())
}

/// A backend may keep what it made to bind one list's arguments for the next. One list is long enough to outgrow that.
fn kernels_and_buffers_come_and_go_between_submissions(target: &Target) -> Verdict {
    let device = target.open()?;
    let (affine, stream) = (target.kernel(&device, TestKernel::Affine)?, device.stream()?);
    for (round, steps) in (1u32..).zip([2, 1, 3, 520, 2]) {
        let add = target.kernel(&device, TestKernel::Add)?;
        let buffers = [device.allocate(256, Memory::Device)?, device.allocate(256, Memory::Device)?];
        let (mut list, mut expected) = (device.command_list(), 0u32);
        for step in 0..steps {
            let (from, to) = (buffers[step % 2].slice(..), buffers[(step + 1) % 2].slice(..));
            list.dispatch(&add, &[from, to], bytes_of(&round), [1; 3])?;
            list.dispatch(&affine, &[to], bytes_of(&[3u32, 1]), [1; 3])?;
            expected = expected.wrapping_add(round).wrapping_mul(3).wrapping_add(1);
        }
        stream.submit(&list)?.wait()?;
        assert_computed_eq!(buffers[steps % 2].to_vec::<u32>()?, [expected; 64], "round {round}");
    }
    Ok(())
}
