//! Code objects and bundles, good and bad.

use bytemuck::bytes_of;
use crossrhi::Access::{Read, ReadWrite};
use crossrhi::hsa::{KernelDesc, Module};
use crossrhi::{Device, ErrorKind, Memory, Result};

use super::{NATIVE, PORTABLE, calls, image, load};
use crate::cases::gate::submit;
use crate::check::{fails, noise};
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["hsa":
        device(each_version_and_bundle_runs),
        device(a_wrong_isa_names_both_targets),
        device(a_truncated_or_foreign_file_never_reaches_the_runtime),
        device(a_missing_symbol_is_named),
    ]
}

fn saxpy(entry: &str) -> KernelDesc<'_> {
    KernelDesc::new(entry, [64, 1, 1]).value::<u32>().value::<f32>().pointer(Read).pointer(ReadWrite)
}

fn try_load(device: &Device, image: &[u8]) -> Result<Module> {
    // SAFETY: each image is a compiler's, the start of one, or no code object at all.
    unsafe { Module::load(device, image) }
}

fn each_version_and_bundle_runs(target: &Target) -> Verdict {
    let device = target.open()?;
    let from_hip =
        [image!("saxpy_image.hsaco"), image!("saxpy_image.hipfb"), image!("saxpy_image-xnack.hipfb")];
    for image in NATIVE.into_iter().chain(from_hip) {
        // At an odd address, and gone before the kernel runs.
        let module = load(&device, &[&[0], image].concat()[1..])?;
        // SAFETY: it touches `n` elements of each buffer.
        let kernel = unsafe { module.kernel(&saxpy("saxpy"))? };
        drop(module);
        let values: Vec<f32> = (0..100u8).map(f32::from).collect();
        let (x, y) =
            (device.buffer_from(&values, Memory::Upload)?, device.buffer_from(&[1f32; 100], Memory::Device)?);
        let constants = [bytes_of(&99u32), bytes_of(&0.5f32)].concat();
        submit(&device, |list| list.dispatch(&kernel, &[x.slice(..), y.slice(..)], &constants, [2, 1, 1]))?;
        assert!(y.to_vec::<f32>()?.into_iter().eq(values[..99].iter().map(|x| 0.5 * x + 1.0).chain([1.0])));
    }
    Ok(())
}

fn a_wrong_isa_names_both_targets(target: &Target) -> Verdict {
    let device = target.open()?;
    load(&device, NATIVE[0])?;
    for image in [image!("saxpy_image-gfx1100.hsaco"), image!("saxpy_image-gfx1100.hipfb")] {
        fails(try_load(&device, image), ErrorKind::Kernel, &["gfx1100", "the GPU runs gfx90a"]);
    }
    Ok(())
}

fn a_truncated_or_foreign_file_never_reaches_the_runtime(target: &Target) -> Verdict {
    let device = target.open()?;
    let counts = calls(|| {
        for image in [NATIVE[0], NATIVE[1], image!("saxpy_image.hipfb")] {
            for len in (24..image.len()).step_by(101).chain([image.len() - 1]) {
                fails(try_load(&device, &image[..len]), ErrorKind::Kernel, &["cut short", &len.to_string()]);
            }
        }
        for image in [&[][..], b"kernel void f() {}", &noise(1, 5000), image!("add.spv")] {
            fails(try_load(&device, image), ErrorKind::Kernel, &["neither a code object"]);
        }
        fails(try_load(&device, image!("saxpy_image.cubin")), ErrorKind::Kernel, &["amdgcn"]);
        fails(
            try_load(&device, image!("saxpy_image-compressed.hipfb")),
            ErrorKind::Unsupported,
            &["compressed"],
        );
        Ok(())
    })?;
    assert_eq!(counts.get("hsaKmtAllocMemory"), 0, "{counts:?}");
    Ok(())
}

fn a_missing_symbol_is_named(target: &Target) -> Verdict {
    let module = load(&target.open()?, PORTABLE)?;
    for name in ["daxpy", "saxpy.kd", "counter", "", "saxpy\0"] {
        // SAFETY: there is no such kernel.
        fails(
            unsafe { module.kernel(&saxpy(name)) },
            ErrorKind::Kernel,
            &[&format!("{name:?}"), "only [saxpy, "],
        );
    }
    for name in ["tally", "saxpy.kd"] {
        fails(module.variable(name), ErrorKind::Kernel, &[name, "no such variable"]);
    }
    fails(module.variable("counter\0"), ErrorKind::InvalidUsage, &["zero byte"]);
    Ok(())
}
