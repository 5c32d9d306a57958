//! Exportable memory, between CUDA's own cards and contexts.

use std::fs;

use crossrhi::cuda::{WrapDesc, allocation_at};
use crossrhi::{
    Buffer, BufferDesc, Device, ErrorKind, ExternalMemory, HandleKind, Memory, Result, Route, copy, plan,
};
use sim_cuda_control::Scope;

use super::adoption::wrap;
use super::engine::Engine;
use super::{calls_in, raw, simulator};
use crate::cases::gate::submit;
use crate::check::{KIB, MIB, fails, holds, noise, refused};
use crate::{Case, Pair, Target, TestKernel, Verdict, cases, require};

const UNKNOWN: u32 = 999;

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(the_card_tells_its_place_on_the_bus),
        pair(exportable_memory_is_open_to_peers_and_to_no_other_card),
        pair(a_descriptor_is_imported_on_its_own_card_only),
        device(a_wrong_allocation_size_is_refused),
        device(any_call_of_an_export_or_import_may_fail_and_leak_nothing).alone(),
        device(a_wrapped_mapping_is_checked_and_closed_to_peers),
    ]
}

pub(super) fn exportable(device: &Device, bytes: &[u8]) -> Verdict<Buffer> {
    require(
        !device.info().features.exports.is_empty(),
        format_args!("{} exports no memory", device.selector()),
    )?;
    let buffer = device.allocate_with(&BufferDesc::new(bytes.len() as u64, Memory::Device).exportable())?;
    buffer.upload(0, bytes)?;
    device.wait_idle()?;
    Ok(buffer)
}

pub(super) fn export(buffer: &Buffer) -> Result<ExternalMemory> {
    // SAFETY: the cases let the buffer's work end before they use the other side.
    unsafe { buffer.export(HandleKind::OpaqueFd) }
}

pub(super) fn import(device: &Device, memory: ExternalMemory) -> Result<Buffer> {
    // SAFETY: the description is the exporter's, or one that the driver can tell from it.
    unsafe { device.import(memory) }
}

/// Fails each driver call that `attempt` makes on this thread in turn, and asserts that no descriptor stays open.
pub(super) fn fail_each_call(attempt: impl Fn() -> Result<Buffer>) -> Verdict {
    let (simulator, open) = (simulator()?, || fs::read_dir("/proc/self/fd").map_or(0, Iterator::count));
    let mut kept = None;
    let counts = calls_in(Scope::Thread, || Ok(attempt().map(|buffer| kept = Some(buffer))?))?;
    drop(kept);
    let before = open();
    let is_cleanup = |name: &str| {
        ["Pop", "Push", "CaptureMode", "Free", "Unmap", "Release", "Destroy"]
            .iter()
            .any(|part| name.contains(part))
    };
    for (name, count) in counts.iter().filter(|(name, _)| !is_cleanup(name)) {
        for nth in 1..=count {
            simulator.fail(Scope::Thread, Some(name), nth, UNKNOWN);
            let outcome = attempt().map(drop);
            assert!(
                outcome.is_err() && simulator.disarm() == 0,
                "call {nth} of {name} failed, and gave {outcome:?}"
            );
            // A buffer that was never exported is kept for reuse.
            assert!(open() <= before + 1, "call {nth} of {name} failed, and left a descriptor open");
        }
    }
    drop(attempt()?);
    assert_eq!(open(), before);
    Ok(())
}

fn the_card_tells_its_place_on_the_bus(target: &Target) -> Verdict {
    let [domain, bus, device, function] = target.open()?.info().pci_address.expect("a card has an address");
    assert_eq!(format!("{domain:04X}:{bus:02X}:{device:02X}.{function}"), raw::bus_id(raw::card(target)));
    Ok(())
}

fn exportable_memory_is_open_to_peers_and_to_no_other_card(pair: &Pair) -> Verdict {
    let (home, other) = pair.open()?;
    let (buffer, plain) =
        (exportable(&home, bytemuck::bytes_of(&[2u32; 64]))?, other.allocate(256, Memory::Device)?);
    assert_eq!(allocation_at(&home, buffer.address()? + 255)?.start, buffer.address()?);
    if plain.share(&home).is_err() {
        fails(buffer.share(&other), ErrorKind::Unsupported, &["peer access"]);
        copy(&buffer, &plain)?;
        return holds(&plain, bytemuck::bytes_of(&[2u32; 64]), "the staged copy");
    }
    let (alias, kernel) = (buffer.share(&other)?, pair.dst.kernel(&other, TestKernel::Affine)?);
    submit(&other, |list| {
        list.dispatch(&kernel, &[alias.slice(..)], bytemuck::bytes_of(&[3u32, 1]), [1; 3])
    })?;
    assert_eq!(plan(&buffer, &plain)?.route(), Route::Direct);
    copy(&buffer, &plain)?;
    holds(&plain, bytemuck::bytes_of(&[7u32; 64]), "what the peer's kernel wrote")
}

fn a_descriptor_is_imported_on_its_own_card_only(pair: &Pair) -> Verdict {
    let ((home, other), bytes) = (pair.open()?, noise(1, 3 * MIB));
    let mut memory = export(&exportable(&home, &bytes)?)?;
    drop(home);
    (memory.uuid, memory.offset, memory.size) = (None, 2 * MIB + 16, KIB);
    let imported = import(&other, memory);
    if raw::card(&pair.src) != raw::card(&pair.dst) {
        fails(imported, ErrorKind::Unsupported, &["another card"]);
        return Ok(());
    }
    let imported = imported?;
    assert!(imported.export_kinds().is_empty());
    holds(&imported, &bytes[2 * MIB as usize + 16..][..KIB as usize], "a part, after the exporter has gone")
}

fn a_wrong_allocation_size_is_refused(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    let buffer = exportable(&device, &noise(1, 3 * MIB))?;
    for size in [3 * MIB, 2 * MIB] {
        let mut memory = export(&buffer)?;
        (memory.allocation_size, memory.size) = (size, KIB);
        refused(import(&device, memory), &[&size.to_string()]);
    }
    Ok(())
}

fn any_call_of_an_export_or_import_may_fail_and_leak_nothing(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    let buffer = exportable(&device, &[1; 100])?;
    fail_each_call(|| import(&device, export(&buffer)?))?;
    fail_each_call(|| {
        device.trim();
        device.allocate_with(&BufferDesc::new(100, Memory::Device).exportable())
    })?;
    holds(&import(&device, export(&buffer)?)?, &[1; 100], "once the driver works")
}

fn a_wrapped_mapping_is_checked_and_closed_to_peers(target: &Target) -> Verdict {
    let (engine, device) = (Engine::new(raw::card(target), false), target.open()?);
    let adopted = engine.adopt()?;
    require(!device.info().features.exports.is_empty(), "the card has no virtual memory calls")?;
    engine.with_half_mapped(raw::card(target), |address, mapped| {
        refused(wrap(&adopted, WrapDesc::new(address, mapped + 1)), &[&format!("{:#x}", address + mapped)]);
        let buffer = wrap(&adopted, WrapDesc::new(address + mapped - 16, 16))?;
        fails(buffer.share(&device), ErrorKind::Unsupported, &["wrapped"]);
        submit(&adopted, |list| list.fill(&buffer, 5u8))?;
        holds(&buffer, &[5; 16], "the end of the mapping")
    })
}
