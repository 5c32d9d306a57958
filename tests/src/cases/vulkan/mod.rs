//! What only the Vulkan backend has: SPIR-V, the pipeline cache, and its drivers' faults.

mod boxes;
mod control_flow;
mod counts;
mod drivers;
mod sizes;

use crossrhi::{Device, ErrorKind, Kernel, Memory, vulkan};
use sim_vulkan_control::{Card, Driver, StandIn};

use super::gate::submit;
use crate::check::{noise, refused};
use crate::kernels::vulkan::spirv;
use crate::{Case, GROUP_SIZE, Stop, Target, TestKernel, Verdict, assert_computed_eq, cases, require};

pub(crate) fn cases() -> Vec<Case> {
    let cases = cases!["vulkan":
        device(the_label_and_workgroup_size_come_with_the_kernel),
        device(a_module_may_lie_at_any_address),
        device(what_is_not_a_kernel_is_refused),
        device(a_saved_pipeline_cache_loads_on_a_new_device),
        device(a_damaged_pipeline_cache_is_ignored),
        device(another_backends_device_is_refused),
    ];
    let all =
        [cases, boxes::cases(), control_flow::cases(), counts::cases(), drivers::cases(), sizes::cases()]
            .concat();
    all.into_iter().map(|case| case.only("vulkan")).collect()
}

/// Has the simulated card behave as `driver`. The case opens its devices after this, and drops them before.
pub(super) fn stand_for(driver: Driver) -> Verdict<StandIn<'static>> {
    let card = Card::find().ok_or_else(|| Stop::not_run("it needs the simulated card"))?;
    require(std::env::var_os("SIM_VULKAN_DRIVER").is_none(), "the card already stands for another driver")?;
    Ok(card.stand_for(driver))
}

/// The major and minor version of Mesa, if lavapipe runs the device's work.
fn lavapipe(device: &Device) -> Option<[u32; 2]> {
    let mut numbers = device.info().driver.strip_prefix("llvmpipe Mesa ")?.split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}

fn check_affine(device: &Device, kernel: &Kernel) -> Verdict {
    let buffer = device.buffer_from(&[1u32, 2, 3], Memory::Device)?;
    submit(device, |list| {
        list.dispatch(kernel, &[buffer.slice(..)], bytemuck::bytes_of(&[10u32, 5]), [1; 3])
    })?;
    assert_computed_eq!(buffer.to_vec::<u32>()?, [15, 25, 35]);
    Ok(())
}

fn saved_cache(target: &Target) -> Verdict<Vec<u8>> {
    let device = target.open()?;
    check_affine(&device, &target.kernel(&device, TestKernel::Affine)?)?;
    Ok(vulkan::save_pipeline_cache(&device)?)
}

fn the_label_and_workgroup_size_come_with_the_kernel(target: &Target) -> Verdict {
    let device = target.open()?;
    for (which, label, width) in [(TestKernel::Add, "add", GROUP_SIZE), (TestKernel::Grid, "grid", 1)] {
        let kernel = target.kernel(&device, which)?;
        assert_eq!((kernel.label(), kernel.layout().workgroup_size), (label, [width, 1, 1]));
    }
    Ok(())
}

fn a_module_may_lie_at_any_address(target: &Target) -> Verdict {
    let (device, (_, code)) = (target.open()?, spirv(TestKernel::Affine));
    for skew in 0..4 {
        let padded = [&vec![0; skew], code].concat();
        // SAFETY: this is the test kernel, which stays inside its binding.
        check_affine(&device, &unsafe { vulkan::load_spirv(&device, &padded[skew..], "main", "skewed") }?)?;
    }
    Ok(())
}

fn what_is_not_a_kernel_is_refused(target: &Target) -> Verdict {
    let (device, (_, code)) = (target.open()?, spirv(TestKernel::Affine));
    let junk = noise(1, 400);
    for (code, entry) in [
        (&[][..], "main"),
        (&junk, "main"),
        (&code[..code.len() - 1], "main"),
        (&code[..20], "main"),
        (code, "absent"),
    ] {
        // SAFETY: none of these has an entry point to hand to the driver.
        let error = unsafe { vulkan::load_spirv(&device, code, entry, "suspect") }.expect_err("it loaded");
        let kinds = [ErrorKind::InvalidUsage, ErrorKind::Kernel];
        assert!(kinds.contains(&error.kind()) && error.to_string().contains("suspect"), "{error:?}");
    }
    check_affine(&device, &target.kernel(&device, TestKernel::Affine)?)
}

fn a_saved_pipeline_cache_loads_on_a_new_device(target: &Target) -> Verdict {
    let (cache, device) = (saved_cache(target)?, target.open()?);
    for _ in 0..2 {
        // SAFETY: the same adapter has just saved these bytes.
        assert!(unsafe { vulkan::load_pipeline_cache(&device, &cache) }?);
        check_affine(&device, &target.kernel(&device, TestKernel::Affine)?)?;
    }
    Ok(())
}

fn a_damaged_pipeline_cache_is_ignored(target: &Target) -> Verdict {
    let (cache, device) = (saved_cache(target)?, target.open()?);
    let mut damaged =
        vec![Vec::new(), noise(1, 300), cache[..cache.len() - 1].to_vec(), [&cache[..], &[0]].concat()];
    for index in (0..cache.len()).step_by(cache.len().div_ceil(100)) {
        let mut flipped = cache.clone();
        flipped[index] ^= 0x10;
        damaged.push(flipped);
    }
    for (index, bytes) in damaged.iter().enumerate() {
        // SAFETY: the damage is of the accidental kind, which the call promises to detect.
        assert!(!unsafe { vulkan::load_pipeline_cache(&device, bytes) }?, "damaged cache {index} was taken");
    }
    check_affine(&device, &target.kernel(&device, TestKernel::Affine)?)
}

fn another_backends_device_is_refused(target: &Target) -> Verdict {
    let (device, host) = (target.open()?, crossrhi::open("cpu")?);
    // SAFETY: this is the test kernel, which stays inside its binding.
    refused(unsafe { vulkan::load_spirv(&host, spirv(TestKernel::Affine).1, "main", "stray") }, &["cpu:0"]);
    refused(vulkan::save_pipeline_cache(&host), &["cpu:0"]);
    refused(crossrhi::cpu::kernel(&device, "stray", (), |_, (), _: &()| {}), &["vulkan"]);
    Ok(())
}
