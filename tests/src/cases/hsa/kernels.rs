//! Existing kernels, with their own parameters, grids, segments and variables.

use bytemuck::{Pod, bytes_of};
use crossrhi::Access::{Read, ReadWrite};
use crossrhi::hsa::{KernelDesc, Module};
use crossrhi::{Buffer, Device, Dispatch, ErrorKind, Kernel, Memory};

use super::{NATIVE, PORTABLE, image, load, versions};
use crate::cases::gate::submit;
use crate::check::{fails, noise, refused};
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["hsa":
        device(the_metadata_places_each_parameter),
        device(a_description_that_does_not_fit_is_refused),
        device(grids_have_up_to_three_dimensions),
        device(hidden_arguments_describe_the_dispatch),
        device(dynamic_group_memory_follows_the_static),
        device(private_memory_and_stacks_are_provided),
        device(variables_are_buffers_in_the_order),
        device(a_module_lists_its_kernels_and_variables),
        device(modules_share_a_variable_that_a_buffer_defines),
        device(only_an_aligned_variable_can_be_bound),
    ]
}

/// Runs `check` on `native.c` in each version.
fn in_each_version(target: &Target, check: impl Fn(&Device, &Module) -> Verdict) -> Verdict {
    let device = target.open()?;
    versions(&device).iter().try_for_each(|image| check(&device, &load(&device, image)?))
}

#[track_caller]
fn kernel(module: &Module, desc: KernelDesc<'_>) -> crossrhi::Result<Kernel> {
    // SAFETY: each case gives its kernel buffers that are large enough, and declares the variables that it uses.
    unsafe { module.kernel(&desc) }
}

/// Runs `dispatch` with `buffer` as its last binding, and reads that back.
#[track_caller]
fn run<'a, T: Pod>(dispatch: Dispatch<'a>, buffer: &'a Buffer) -> Verdict<Vec<T>> {
    submit(buffer.device(), |list| list.dispatch_with(&dispatch.buffer(buffer)))?;
    Ok(buffer.to_vec()?)
}

/// A buffer of `count` words that no kernel here would write.
#[track_caller]
fn blank(device: &Device, count: usize) -> Verdict<Buffer> {
    Ok(device.buffer_from(&vec![u32::MAX; count], Memory::Device)?)
}

fn the_metadata_places_each_parameter(target: &Target) -> Verdict {
    in_each_version(target, |device, module| {
        let start = KernelDesc::new("mixed", [1; 3]).value::<i8>().pointer(ReadWrite).value::<i16>();
        let mixed = kernel(module, start.value::<f64>().value::<u32>().pointer(Read).value::<f32>())?;
        let (out, input) = (device.allocate(48, Memory::Device)?, device.buffer_from(&[77], Memory::Shared)?);
        let values =
            [bytes_of(&-2i8), bytes_of(&-999i16), bytes_of(&3e10f64), bytes_of(&4u32), bytes_of(&-8f32)]
                .concat();
        submit(device, |list| list.dispatch(&mixed, &[out.slice(..), input.slice(..)], &values, [1; 3]))?;
        assert_eq!(out.to_vec::<i64>()?, [-2, -999, 30_000_000_000, 4, 77, -8]);

        let ramp = || KernelDesc::new("by_value", [8, 1, 1]).pointer(ReadWrite);
        let (start, count, step) = (bytes_of(&2f32), bytes_of(&3u16), bytes_of(&0.5f64));
        for (desc, values) in [
            (ramp().value::<[u64; 2]>(), [start, count, &[9; 2], step].concat()),
            (ramp().value::<f32>().value::<u16>().value::<f64>(), [start, count, step].concat()),
        ] {
            let (by_value, out) = (kernel(module, desc)?, device.allocate(32, Memory::Device)?);
            submit(device, |list| list.dispatch(&by_value, &[out.slice(..)], &values, [1; 3]))?;
            assert_eq!(out.to_vec::<f64>()?, [2.0, 2.5, 3.0, 0.0]);
        }
        Ok(())
    })
}

fn a_description_that_does_not_fit_is_refused(target: &Target) -> Verdict {
    in_each_version(target, |_, module| {
        let saxpy = |size| KernelDesc::new("saxpy", [size, 1, 1]);
        let values = |size| saxpy(size).value::<u32>().value::<f32>();
        let whole = |size| values(size).pointer(Read).pointer(ReadWrite);
        for (desc, words) in [
            (saxpy(1), "parameter 0 is a value of 4 bytes, and the description has nothing more"),
            (saxpy(1).pointer(Read), "parameter 0 is a value of 4 bytes, and the description has a pointer"),
            (saxpy(1).value::<u16>().value::<f32>(), "2 bytes of it and then a value of 4 bytes"),
            (
                values(1).value::<u32>(),
                "parameter 2 is a pointer, and the description has a value of 4 bytes",
            ),
            (values(1).slice(Read), "parameter 3 is a pointer, and the description has a slice's length"),
            (whole(1).value::<u8>(), "it has 4 parameters"),
            (whole(1025), "max_workgroup_size"),
            (whole(1).workgroup_memory(65_537), "max_workgroup_memory"),
            (whole(1).stack(1 << 20), "stack"),
        ] {
            refused(kernel(module, desc), &["saxpy", words]);
        }
        Ok(())
    })
}

fn grids_have_up_to_three_dimensions(target: &Target) -> Verdict {
    in_each_version(target, |device, module| {
        let coordinates = kernel(module, KernelDesc::new("coordinates", [1; 3]).pointer(ReadWrite))?;
        for (groups, size) in [
            ([3, 1, 1], [100, 1, 1]),
            ([1, 5, 1], [7, 3, 1]),
            ([1, 1, 1], [1, 1, 9]),
            ([2, 3, 4], [16, 8, 8]),
        ] {
            let [nx, ny, nz] = [0, 1, 2].map(|axis| groups[axis] * size[axis]);
            let expected: Vec<u32> =
                (0..nx * ny * nz).map(|n| n % nx + ((n / nx % ny) << 10) + ((n / nx / ny) << 20)).collect();
            let dispatch = Dispatch::new(&coordinates, groups).workgroup_size(size);
            assert!(
                run::<u32>(dispatch, &blank(device, expected.len())?)? == expected,
                "{groups:?} of {size:?}"
            );
        }
        Ok(())
    })
}

fn hidden_arguments_describe_the_dispatch(target: &Target) -> Verdict {
    let device = target.open()?;
    let desc = KernelDesc::new("hidden", [5, 6, 1]).pointer(ReadWrite).value::<u32>();
    let [v4, v5] = NATIVE.map(|image| Verdict::Ok(kernel(&load(&device, image)?, desc.clone())?));
    let (v4, v5) = (v4?, v5?);
    assert_eq!(run::<u32>(Dispatch::new(&v4, [2, 3, 1]).constants(&14u32), &blank(&device, 14)?)?, [0; 14]);
    for (groups @ [x, y, z], dimensions) in [([2, 3, 1], 2), ([1, 1, 4], 3)] {
        let mut expected = [0u32; 17];
        expected[..5].copy_from_slice(&[x, y, z, 5 | 6 << 16, 1]);
        expected[16] = dimensions;
        assert_eq!(run::<u32>(Dispatch::new(&v5, groups).constants(&17u32), &blank(&device, 17)?)?, expected);
    }
    Ok(())
}

fn dynamic_group_memory_follows_the_static(target: &Target) -> Verdict {
    let expected: Vec<u32> = (0..64).map(|t| 63 - t + 1000 * (t ^ 1)).collect();
    let check = |device: &Device, module: &Module, name| {
        let both =
            kernel(module, KernelDesc::new(name, [64, 1, 1]).pointer(ReadWrite).workgroup_memory(256))?;
        let most = both.layout().max_workgroup_memory;
        assert_eq!(most, device.info().limits.max_workgroup_memory - 256);
        assert_eq!(run::<u32>(Dispatch::new(&both, [1; 3]), &blank(device, 64)?)?, expected);
        assert_eq!(
            run::<u32>(Dispatch::new(&both, [1; 3]).workgroup_memory(most), &blank(device, 64)?)?,
            expected
        );
        Verdict::Ok(())
    };
    in_each_version(target, |device, module| check(device, module, "static_and_dynamic"))?;
    let device = target.open()?;
    let opencl = load(&device, image!("local_pointer.hsaco"))?;
    refused(
        kernel(&opencl, KernelDesc::new("local_pointer", [32, 1, 1]).pointer(ReadWrite)),
        &["fixed at [64, 1, 1]"],
    );
    check(&device, &opencl, "local_pointer")
}

fn private_memory_and_stacks_are_provided(target: &Target) -> Verdict {
    let fibonacci = || KernelDesc::new("fibonacci", [4, 1, 1]).pointer(ReadWrite);
    in_each_version(target, |device, module| {
        let sort = kernel(module, KernelDesc::new("sort_rows", [3, 1, 1]).pointer(ReadWrite).value::<i32>())?;
        let mut rows: Vec<i32> = noise(1, 6 * 40).into_iter().map(i32::from).collect();
        let sorted = run::<i32>(
            Dispatch::new(&sort, [2, 1, 1]).constants(&40),
            &device.buffer_from(&rows, Memory::Device)?,
        )?;
        rows.chunks_mut(40).for_each(<[i32]>::sort);
        assert_eq!(sorted, rows);
        let recursive = kernel(module, fibonacci().stack(4096))?;
        assert_eq!(
            run::<u32>(
                Dispatch::new(&recursive, [1; 3]),
                &device.buffer_from(&[0u32, 1, 7, 12], Memory::Device)?
            )?,
            [0, 1, 13, 144]
        );
        Ok(())
    })?;
    refused(kernel(&load(&target.open()?, PORTABLE)?, fibonacci()), &["KernelDesc::stack"]);
    Ok(())
}

fn variables_are_buffers_in_the_order(target: &Target) -> Verdict {
    let device = target.open()?;
    for image in versions(&device) {
        let module = load(&device, image)?;
        let (counter, table) = (module.variable("counter")?, module.variable("table")?);
        assert_eq!((counter.to_vec::<u32>()?, table.to_vec::<u32>()?), (vec![0], vec![10, 20, 30, 40]));
        let uses = kernel(&module, KernelDesc::new("use_globals", [4, 1, 1]).pointer(ReadWrite))?;
        let variables = device.new_buffer_set([(&counter, ReadWrite), (&table, Read)])?;
        module.clone().variable("table")?.upload(4, &[21u32])?;
        counter.upload(0, &[100u32])?;
        assert_eq!(
            run::<u32>(Dispatch::new(&uses, [2, 1, 1]).reaching(&variables), &blank(&device, 8)?)?,
            [10, 21, 30, 40].repeat(2)
        );
        assert_eq!(
            load(&device, image)?.variable("counter")?.to_vec::<u32>()?,
            [0],
            "another module has its own"
        );
        drop((module, uses, variables, table));
        assert_eq!(counter.to_vec::<u32>()?, [108]);
    }
    Ok(())
}

fn only_an_aligned_variable_can_be_bound(target: &Target) -> Verdict {
    let device = target.open()?;
    let module = load(&device, PORTABLE)?;
    let coordinates = kernel(&module, KernelDesc::new("coordinates", [1; 3]).pointer(ReadWrite))?;
    let table = module.variable("table")?;
    assert_eq!(run::<u32>(Dispatch::new(&coordinates, [2, 1, 1]), &table)?, [0, 1, 30, 40]);
    let (unaligned, mut list) = (module.variable("unaligned")?, device.command_list());
    unaligned.upload(0, &[9u32])?;
    assert_eq!((unaligned.address()? % 16, unaligned.to_vec::<u32>()?), (4, vec![9]));
    list.dispatch(&coordinates, &[unaligned.slice(..)], &[], [1; 3])?;
    refused(device.stream()?.submit(&list).and_then(|fence| fence.wait()), &["not aligned to 16"]);
    Ok(())
}

fn a_module_lists_its_kernels_and_variables(target: &Target) -> Verdict {
    let device = target.open()?;
    for image in versions(&device) {
        let module = load(&device, image)?;
        assert_eq!(module.variables(), ["counter", "table", "unaligned"]);
        let kernels = module.kernels();
        assert!(
            kernels.is_sorted() && ["empty", "use_globals"].iter().all(|name| kernels.contains(name)),
            "{kernels:?}"
        );
    }
    Ok(())
}

fn modules_share_a_variable_that_a_buffer_defines(target: &Target) -> Verdict {
    let device = target.open()?;
    // The same GPUs have code in both images.
    load(&device, PORTABLE)?;
    // SAFETY: clang built it, and `totals` gets as many elements as the kernel uses.
    let link =
        |definitions: &[_]| unsafe { Module::load_with(&device, image!("external.hipfb"), definitions) };
    let totals = device.allocate(16, Memory::Device)?;
    let set = device.new_buffer_set([(&totals, ReadWrite)])?;
    for amount in [10u32, 5] {
        let module = link(&[("totals", &totals)])?;
        assert_eq!((module.kernels(), module.variables()), (vec!["accumulate"], vec!["totals"]));
        let accumulate = kernel(&module, KernelDesc::new("accumulate", [3, 1, 1]).value::<u32>())?;
        let mut list = device.command_list();
        list.dispatch_with(&Dispatch::new(&accumulate, [1; 3]).constants(&amount).reaching(&set))?;
        device.stream()?.submit(&list)?;
    }
    assert_eq!(totals.to_vec::<u32>()?, [6, 15, 15, 15]);
    fails(link(&[]), ErrorKind::Kernel, &["totals", "not defined"]);
    Ok(())
}
