//! Existing kernels, with their own parameters, block sizes and dynamic shared memory.

use crossrhi::Access::{Read, ReadWrite};
use crossrhi::cuda::KernelDesc;
use crossrhi::{Dispatch, ErrorKind, Memory};

use super::{native, simulator};
use crate::cases::gate::submit;
use crate::check::{fails, noise};
use crate::{Case, Stop, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(parameters_of_every_width_lie_between_pointers),
        device(a_struct_is_passed_by_value),
        device(a_dispatch_chooses_its_block_and_shared_memory),
        device(static_shared_memory_counts_against_the_limit),
        device(a_tiled_matmul_runs_in_square_blocks),
        device(descriptions_beyond_the_limits_are_refused),
        device(a_description_that_is_too_short_fails_only_its_work),
    ]
}

fn parameters_of_every_width_lie_between_pointers(target: &Target) -> Verdict {
    let device = target.open()?;
    let desc =
        KernelDesc::new("mixed", [1; 3]).value::<i8>().pointer(ReadWrite).value::<i16>().value::<f64>();
    // SAFETY: these are its parameters. It reads one element, and writes six.
    let kernel = unsafe { native(&device, &desc.value::<u32>().pointer(Read).value::<f32>())? };
    let (out, input) =
        (device.allocate(64, Memory::Device)?, device.buffer_from(&[0, 0, 0, 0, -5], Memory::Upload)?);
    let constants = [
        &(-1i8).to_ne_bytes()[..],
        &(-300i16).to_ne_bytes(),
        &1e12f64.to_ne_bytes(),
        &u32::MAX.to_ne_bytes(),
        &6f32.to_ne_bytes(),
    ]
    .concat();
    let mut list = device.command_list();
    list.zero(&out)?;
    list.dispatch(&kernel, &[out.slice(16..), input.slice(16..)], &constants, [1; 3])?;
    // The later rounds are a graph's.
    for _ in 0..3 {
        device.stream()?.submit(&list)?;
        assert_eq!(out.to_vec::<i64>()?, [0, 0, -1, -300, 1_000_000_000_000, u32::MAX.into(), -5, 6]);
    }
    Ok(())
}

fn a_struct_is_passed_by_value(target: &Target) -> Verdict {
    let device = target.open()?;
    let desc = KernelDesc::new("by_value", [8, 1, 1]).pointer(ReadWrite).value::<[u64; 2]>();
    // SAFETY: the struct has that size and alignment, and its count fits the buffer.
    let (kernel, out) = (unsafe { native(&device, &desc)? }, device.allocate(40, Memory::Device)?);
    let ramp = [&1.5f32.to_ne_bytes()[..], &4u16.to_ne_bytes(), &[0; 2], &0.25f64.to_ne_bytes()].concat();
    submit(&device, |list| list.dispatch(&kernel, &[out.slice(..)], &ramp, [1; 3]))?;
    assert_eq!(out.to_vec::<f64>()?, [1.5, 1.75, 2.0, 2.25, 0.0]);
    Ok(())
}

fn a_dispatch_chooses_its_block_and_shared_memory(target: &Target) -> Verdict {
    let device = target.open()?;
    let desc = KernelDesc::new("reduce", [64, 1, 1]).pointer(Read).pointer(ReadWrite).value::<u32>();
    // SAFETY: these are its parameters. Each block gets a sum, and each thread 4 shared bytes.
    let kernel = unsafe { native(&device, &desc.workgroup_memory(256))? };
    let values: Vec<u32> = (0..2500).map(|index| index * index).collect();
    let (input, most) = (device.buffer_from(&values, Memory::Device)?, kernel.layout().max_workgroup_memory);
    assert!(most >= 48 << 10, "{most} bytes");
    for choice in [None, Some((1, 4)), Some((100, 400)), Some((1024, 4096)), Some((512, most))] {
        let block = choice.map_or(64, |(block, _)| block);
        let groups = 2500u32.div_ceil(block);
        let (sums, mut list) =
            (device.allocate(4 * u64::from(groups), Memory::Device)?, device.command_list());
        let mut dispatch =
            Dispatch::new(&kernel, [groups, 1, 1]).buffer(&input).buffer(&sums).constants(&2500u32);
        if let Some((block, bytes)) = choice {
            dispatch = dispatch.workgroup_size([block, 1, 1]).workgroup_memory(bytes);
        }
        list.zero(&sums)?;
        list.dispatch_with(&dispatch)?;
        let sum = |part: &[u32]| part.iter().fold(0u32, |sum, &value| sum.wrapping_add(value));
        let expected: Vec<u32> = values.chunks(block as usize).map(sum).collect();
        for _ in 0..2 {
            device.stream()?.submit(&list)?;
            assert_eq!(sums.to_vec::<u32>()?, expected, "{choice:?}");
        }
    }
    Ok(())
}

fn static_shared_memory_counts_against_the_limit(target: &Target) -> Verdict {
    let (device, bytes) = (target.open()?, noise(1, 5000));
    let desc = KernelDesc::new("histogram256", [96, 1, 1]).pointer(Read).value::<u32>().pointer(ReadWrite);
    // SAFETY: these are their parameters, the count is the input's, and there are 256 bins.
    let (kernel, empty) =
        unsafe { (native(&device, &desc)?, native(&device, &KernelDesc::new("empty", [1; 3]))?) };
    let most = kernel.layout().max_workgroup_memory;
    assert_eq!(most + 1024, empty.layout().max_workgroup_memory);

    let (input, bins) = (device.buffer_from(&bytes, Memory::Device)?, device.allocate(1024, Memory::Device)?);
    let dispatch = Dispatch::new(&kernel, [3, 1, 1]).buffer(&input).buffer(&bins).constants(&5000u32);
    submit(&device, |list| {
        list.dispatch(&empty, &[], &[], [1; 3])?;
        list.dispatch_with(&dispatch.workgroup_memory(most))
    })?;
    let mut expected = [0u32; 256];
    bytes.iter().for_each(|&byte| expected[usize::from(byte)] += 1);
    assert_eq!(bins.to_vec::<u32>()?, expected);
    Ok(())
}

fn a_tiled_matmul_runs_in_square_blocks(target: &Target) -> Verdict {
    let (device, [m, n, k]) = (target.open()?, [19, 35, 21]);
    let desc = KernelDesc::new("matmul", [16, 16, 1]).pointer(Read).pointer(Read).pointer(ReadWrite);
    // SAFETY: these are its parameters, and the sizes are the buffers'.
    let kernel = unsafe { native(&device, &desc.value::<i32>().value::<i32>().value::<i32>())? };
    // Small whole numbers add up exactly, in any order.
    let matrix = |seed, len: usize| noise(seed, len as u64).into_iter().map(f32::from).collect::<Vec<_>>();
    let (a, b) = (matrix(1, m * k), matrix(2, k * n));
    let buffers = [
        device.buffer_from(&a, Memory::Device)?,
        device.buffer_from(&b, Memory::Shared)?,
        device.allocate(4 * (m * n) as u64, Memory::Readback)?,
    ];
    let (slices, sizes) =
        (buffers.each_ref().map(|buffer| buffer.slice(..)), [m, n, k].map(|size| size as i32));
    submit(&device, |list| list.dispatch(&kernel, &slices, bytemuck::bytes_of(&sizes), [3, 2, 1]))?;
    let cell = |at: usize| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum::<f32>();
    assert_eq!(*buffers[2].map::<f32>()?, *(0..m * n).map(cell).collect::<Vec<_>>());
    Ok(())
}

fn descriptions_beyond_the_limits_are_refused(target: &Target) -> Verdict {
    let (device, empty) = (target.open()?, |block| KernelDesc::new("empty", block));
    for (desc, kind, word) in [
        (empty([0, 1, 1]), "InvalidUsage", "workgroup"),
        (empty([1024, 2, 1]), "InvalidUsage", "workgroup"),
        (empty([1; 3]).workgroup_memory(1 << 20), "InvalidUsage", "max_workgroup_memory"),
        (empty([1; 3]).value::<[u8; 4097]>(), "InvalidUsage", "4096"),
        (empty([1; 3]).stack(64), "Unsupported", "stack"),
    ] {
        // SAFETY: it is never dispatched.
        let Err(Stop::Failed(reason)) = (unsafe { native(&device, &desc) }) else {
            panic!("{desc:?} was accepted")
        };
        assert!([kind, "empty", word].iter().all(|word| reason.contains(word)), "{reason}");
    }
    Ok(())
}

fn a_description_that_is_too_short_fails_only_its_work(target: &Target) -> Verdict {
    let (simulator, device) = (simulator()?, target.open()?);
    // SAFETY: the simulated driver refuses to launch it.
    let kernel = unsafe { native(&device, &KernelDesc::new("by_value", [1; 3]).pointer(ReadWrite))? };
    let (out, mut list) = (device.allocate(8, Memory::Device)?, device.command_list());
    list.dispatch(&kernel, &[out.slice(..)], &[], [1; 3])?;
    fails(
        device.stream()?.submit(&list).and_then(|fence| fence.wait()),
        ErrorKind::Kernel,
        &["cuLaunchKernel"],
    );
    assert_eq!(simulator.take_misuse().iter().map(|misuse| &misuse.kind).collect::<Vec<_>>(), ["argument"]);
    out.upload(0, &[7u64])?;
    assert_eq!(out.to_vec::<u64>()?, [7]);
    Ok(())
}
