//! What the driver sees of sharing with Vulkan, on its own card and on another.

use std::env;

use crossrhi::{Buffer, Device, ErrorKind, HandleKind, Memory, Route, copy, plan};
use sim_cuda_control::Simulator;

use super::descriptors::{export, exportable, fail_each_call, import};
use super::{calls, expect_calls, raw, simulator};
use crate::cases::gate::{hold, submit};
use crate::check::{KIB, MIB, Modelled, fails, holds, noise, refused};
use crate::{Case, Stop, Target, TestKernel, Verdict, cases, kernels, require};

const SIZE: u64 = 5 * MIB + 3;
const HOST_COPIES: [(&str, u64); 2] = [("cuMemcpyHtoDAsync_v2", 0), ("cuMemcpyDtoHAsync_v2", 0)];

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(vulkan_reads_what_a_kernel_wrote_through_an_alias),
        device(vulkans_exportable_memory_is_copied_directly_both_ways),
        device(vulkans_plain_memory_never_passes_through_the_host),
        device(another_card_gets_no_descriptor_and_shares_one_pinned_ring),
        device(a_descriptor_that_vulkan_refuses_leads_to_the_next_route),
        device(vulkans_memory_is_imported_whole_and_as_it_was_made),
        device(any_call_of_importing_vulkans_memory_may_fail_and_leak_nothing).alone(),
    ]
}

/// The CUDA device, and a Vulkan device whose own memory the host cannot reach, on that card or another.
fn open(target: &Target, same_card: bool) -> Verdict<(Device, Device)> {
    let cuda = target.open()?;
    let adapters = target.registry().discover().adapters;
    let found = adapters.iter().filter(|adapter| adapter.info().backend == "vulkan");
    let found: Vec<_> =
        found.filter(|adapter| (adapter.info().uuid == cuda.info().uuid) == same_card).collect();
    let Some(adapter) = found.first() else {
        // The simulator has been told which of its cards is lavapipe's.
        let is_due = env::var_os("SIM_CUDA_UUID").is_some() && (raw::card(target) == 0) == same_card;
        let reason = format!("no Vulkan device is on {} card", if same_card { "this" } else { "another" });
        return Err(if is_due { Stop::failed(reason) } else { Stop::unsupported(reason) });
    };
    let validate =
        if env::var_os("RHI_VALIDATE").is_some_and(|value| value == "1") { "+validate" } else { "" };
    let vulkan =
        target.registry().open(&format!("{}+staged{validate}", adapter.selector()), &Default::default())?;
    require(
        vulkan.info().features.exports.contains(HandleKind::OpaqueFd),
        "Vulkan exports no opaque descriptor",
    )?;
    Ok((cuda, vulkan))
}

/// Copies `theirs` to `ours` and back to other bytes, twice, by `route`, and asserts the driver's calls.
#[track_caller]
fn there_and_back(theirs: [&Buffer; 2], ours: &Buffer, route: Route, expected: &[(&str, u64)]) -> Verdict {
    for round in 0..2 {
        let (bytes, imports) = (noise(round, SIZE), ours.device().counters().imports);
        theirs[0].upload(0, &bytes)?;
        expect_calls(expected, || {
            for (src, dst) in [(theirs[0], ours), (ours, theirs[1])] {
                assert_eq!(plan(src, dst)?.route(), route);
                copy(src, dst)?.wait()?;
            }
            Ok(())
        })?;
        holds(theirs[1], &bytes, format_args!("round {round}"))?;
        assert!(round == 0 || ours.device().counters().imports == imports, "a repeated copy imported again");
    }
    Ok(())
}

fn vulkan_reads_what_a_kernel_wrote_through_an_alias(target: &Target) -> Verdict {
    let (cuda, vulkan) = open(target, true)?;
    let (affine, add) =
        (target.kernel(&cuda, TestKernel::Affine)?, kernels::vulkan::load(&vulkan, TestKernel::Add));
    let add = add.expect("Vulkan has every test kernel")?;
    let input: Vec<u32> = (0..1024).collect();
    let (buffer, output) =
        (exportable(&vulkan, bytemuck::cast_slice(&input))?, vulkan.allocate(4 * KIB, Memory::Device)?);
    let no_copy =
        [HOST_COPIES[0], HOST_COPIES[1], ("cuMemcpyDtoDAsync_v2", 0), ("cuImportExternalMemory", 1)];
    expect_calls(&no_copy, || {
        let alias = buffer.share(&cuda)?;
        let (event, _) = hold(&cuda, |list| {
            list.dispatch(&affine, &[alias.slice(..)], bytemuck::bytes_of(&[3u32, 1]), [16, 1, 1])
        })?;
        let read = submit(&vulkan, |list| {
            list.dispatch(&add, &[buffer.slice(..), output.slice(..)], &10u32.to_ne_bytes(), [16, 1, 1])
        })?;
        assert!(!read.is_done());
        event.signal();
        assert_eq!(output.to_vec::<u32>()?, Vec::from_iter(input.iter().map(|x| 3 * x + 11)));
        Ok(())
    })
}

fn vulkans_exportable_memory_is_copied_directly_both_ways(target: &Target) -> Verdict {
    let (cuda, vulkan) = open(target, true)?;
    let [src, dst] = [0, 1].map(|seed| exportable(&vulkan, &noise(seed, SIZE)));
    let once_each = [HOST_COPIES[0], HOST_COPIES[1], ("cuMemcpyDtoDAsync_v2", 2)];
    there_and_back([&src?, &dst?], &cuda.allocate(SIZE, Memory::Device)?, Route::Direct, &once_each)
}

fn vulkans_plain_memory_never_passes_through_the_host(target: &Target) -> Verdict {
    let (cuda, vulkan) = open(target, true)?;
    let [src, dst, ours] = [&vulkan, &vulkan, &cuda].map(|device| device.allocate(SIZE, Memory::Device));
    let no_host = [HOST_COPIES[0], HOST_COPIES[1], ("cuMemHostAlloc", 0), ("cuMemHostRegister_v2", 0)];
    there_and_back([&src?, &dst?], &ours?, Route::Staging, &no_host)?;
    assert!(
        cuda.counters().imports > 0 && cuda.memory_usage().staging == 0,
        "the staging memory is Vulkan's"
    );
    Ok(())
}

fn another_card_gets_no_descriptor_and_shares_one_pinned_ring(target: &Target) -> Verdict {
    let (cuda, vulkan) = open(target, false)?;
    require(
        vulkan.info().features.pinning && cuda.info().features.pinning,
        "a device imports no host memory",
    )?;
    let [src, dst, ours] = [&vulkan, &vulkan, &cuda].map(|device| exportable(device, &noise(0, SIZE)));
    let (src, dst, ours) = (src?, dst?, ours?);
    let none = [
        "cuImportExternalMemory",
        "cuMemImportFromShareableHandle",
        "cuMemExportToShareableHandle",
        "cuMemHostAlloc",
    ];
    expect_calls(&none.map(|name| (name, 0)), || {
        fails(src.share(&cuda), ErrorKind::Unsupported, &["another card"]);
        fails(ours.share(&vulkan), ErrorKind::Unsupported, &["another card"]);
        fails(import(&cuda, export(&src)?), ErrorKind::Unsupported, &["another card"]);
        assert!(plan(&src, &ours)?.to_string().contains("through host memory that they share"));
        there_and_back([&src, &dst], &ours, Route::Staging, &[])
    })?;
    assert!(cuda.counters().imports > 0 && vulkan.counters().imports > 0, "both have imported the ring");
    Ok(())
}

fn a_descriptor_that_vulkan_refuses_leads_to_the_next_route(target: &Target) -> Verdict {
    let (cuda, vulkan) = simulator().and_then(|_| open(target, true))?;
    let (bytes, theirs) = (noise(1, SIZE), Modelled::zeros(&vulkan, SIZE, Memory::Device)?);
    let ours = exportable(&cuda, &bytes)?;
    assert_eq!(plan(&ours, &theirs.buffer)?.route(), Route::Direct);
    let counts = calls(|| (0..2).try_for_each(|_| Ok(copy(&ours, &theirs.buffer)?.wait()?)))?;
    assert_eq!(["cuMemExportToShareableHandle", "cuMemcpyDtoHAsync_v2"].map(|name| counts.get(name)), [1, 0]);
    assert_eq!(plan(&ours, &theirs.buffer)?.route(), Route::Staging);
    fails(ours.share(&vulkan), ErrorKind::Unsupported, &["cannot import"]);
    holds(&theirs.buffer, &bytes, "the copy")
}

fn vulkans_memory_is_imported_whole_and_as_it_was_made(target: &Target) -> Verdict {
    let ((cuda, vulkan), bytes) = (open(target, true)?, noise(1, 64 * KIB));
    let buffer = exportable(&vulkan, &bytes)?;
    let mut memory = export(&buffer)?;
    (memory.offset, memory.size) = (memory.offset + 48, 100);
    holds(&import(&cuda, memory)?, &bytes[48..148], "a part that starts on no boundary of the driver's")?;

    // Only the simulator lets the description be varied.
    let Some(simulator) = Simulator::find() else { return Ok(()) };
    for (dedicated, is_typed) in [(true, true), (false, true), (false, false)] {
        let (mut memory, before) = (export(&buffer)?, simulator.live());
        (memory.dedicated, memory.memory_type) = (dedicated, memory.memory_type.filter(|_| is_typed));
        let imported = import(&cuda, memory)?;
        assert_eq!(simulator.live().since(&before).get("dedicated external memories"), u64::from(dedicated));
        holds(&imported, &bytes, format_args!("dedicated: {dedicated}, typed: {is_typed}"))?;
    }
    let mut memory = export(&exportable(&cuda, &bytes)?)?;
    memory.memory_type = Some(0);
    refused(import(&cuda, memory), &["cuImportExternalMemory"]);
    Ok(())
}

fn any_call_of_importing_vulkans_memory_may_fail_and_leak_nothing(target: &Target) -> Verdict {
    let (cuda, vulkan) = simulator().and_then(|_| open(target, true))?;
    let buffer = exportable(&vulkan, &[3; 100])?;
    fail_each_call(|| import(&cuda, export(&buffer)?))?;
    holds(&buffer.share(&cuda)?, &[3; 100], "once the driver works")
}
