//! Host memory as a handle.

use std::ptr::NonNull;
use std::sync::Arc;

use crossrhi::{
    ErrorKind, ExternalMemory, HandleKind, HostBuffer, HostPointer, Memory, MemoryHandle, Pinned, Schedule,
    UploadBatch,
};

use crate::cases::gate::hold;
use crate::check::{Aligned, KIB, Modelled, eventually, fails, holds, noise, refused, same_bytes};
use crate::{Case, Target, Verdict, require};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["sharing":
        device(imported_host_memory_keeps_its_bytes_and_is_released_after_its_work),
        device(a_bad_host_pointer_is_refused_and_released),
        device(memory_is_not_unpinned_while_an_alias_or_a_handle_has_it).per_model(),
        device(an_exported_pointer_sees_pending_uploads_and_keeps_the_memory),
        device(a_view_that_needs_more_alignment_than_imported_memory_has_is_refused).only("cpu").per_model(),
    ]
}

/// Several pages, of any size.
const SIZE: u64 = 256 * KIB;

/// Pages of noise from `shift` on, and a token that has another owner until they are released.
fn pages(shift: usize) -> Verdict<(ExternalMemory, Arc<()>)> {
    let (mut pages, token) = (HostBuffer::new(SIZE)?, Arc::new(()));
    pages.copy_from_slice(&noise(1, SIZE));
    let (start, held) = (NonNull::from(&mut pages[shift..]).cast(), token.clone());
    let pointer = HostPointer::new(start, move || drop((pages, held)));
    Ok((ExternalMemory::new(MemoryHandle::HostPointer(pointer), SIZE - shift as u64), token))
}

fn imported_host_memory_keeps_its_bytes_and_is_released_after_its_work(target: &Target) -> Verdict {
    let (device, (mut memory, token), page) = (target.open()?, pages(0)?, HostBuffer::page_size());
    require(device.info().features.pinning, "the device cannot pin memory")?;
    (memory.offset, memory.size) = (page, 1000);
    // SAFETY: the pages are the handle's, and nothing else uses them.
    let imported = unsafe { device.import(memory) }?;
    assert_eq!((imported.memory(), imported.size()), (Memory::Shared, 1000));
    let copied = device.allocate(1000, Memory::Device)?;
    let (event, _) = hold(&device, |list| list.copy(&imported, &copied))?;
    drop(imported);
    assert_eq!(Arc::strong_count(&token), 2, "released while work still needs it");
    event.signal();
    holds(&copied, &noise(1, SIZE)[page as usize..][..1000], "a copy of the imported bytes")?;
    eventually("the release", || Arc::strong_count(&token) == 1);
    Ok(())
}

fn a_bad_host_pointer_is_refused_and_released(target: &Target) -> Verdict {
    let device = target.open()?;
    require(device.info().features.pinning, "the device cannot pin memory")?;
    for (shift, offset, size, words) in [
        (1, 0, 100, &["no multiple"][..]),
        (0, 8, 100, &["offset 8", "16"]),
        (0, 0, SIZE + 1, &["262145", "262144"]),
        (0, u64::MAX - 15, 32, &["outside"]),
        (0, 0, 0, &["no bytes"]),
    ] {
        let (mut memory, token) = pages(shift)?;
        (memory.offset, memory.size) = (offset, size);
        // SAFETY: the allocation's size is true, and the rest is checked.
        refused(unsafe { device.import(memory) }, words);
        assert_eq!(Arc::strong_count(&token), 1, "{words:?}: not released");
    }
    Modelled::noise(&device, 100, Memory::Device, 2)?.verify("after refused imports")
}

fn memory_is_not_unpinned_while_an_alias_or_a_handle_has_it(target: &Target) -> Verdict {
    let (a, b) = (target.open()?, target.open()?);
    require(a.info().features.pinning, "the device cannot pin memory")?;
    let pinned = Pinned::new(HostBuffer::new(SIZE)?, &[&a])?;
    let alias = pinned.buffer(&a)?.share(&b)?.share(&a)?;
    let pinned = pinned.unpin().expect_err("an alias has it").into_inner();
    // SAFETY: nothing uses the handle's bytes.
    let handle = unsafe { alias.export(HandleKind::HostPointer) }?;
    alias.upload(0, &[5u8; 3])?;
    drop(alias);
    let pinned = pinned.unpin().expect_err("a handle has it").into_inner();
    drop(handle);
    same_bytes(&pinned.unpin()?[..4], &[5, 5, 5, 0], "the owner");
    Ok(())
}

fn an_exported_pointer_sees_pending_uploads_and_keeps_the_memory(target: &Target) -> Verdict {
    let device = target.open()?;
    drop(Modelled::noise(&device, SIZE, Memory::Readback, 1)?);
    let mut modelled = Modelled::zeros(&device, SIZE, Memory::Readback)?;
    modelled.upload(9, &[1, 2, 3])?;
    let is_coherent = modelled.buffer.granularity() == 1;
    assert_eq!(modelled.buffer.export_kinds().contains(HandleKind::HostPointer), is_coherent);
    // SAFETY: no work is submitted after this.
    let exported = unsafe { modelled.buffer.export(HandleKind::HostPointer) };
    if !is_coherent {
        fails(exported, ErrorKind::Unsupported, &["host-pointer"]);
        return Ok(());
    }
    let (exported, Modelled { buffer, bytes }) = (exported?, modelled);
    drop(buffer);
    let _successor = Modelled::noise(&device, SIZE, Memory::Readback, 2)?;
    let MemoryHandle::HostPointer(pointer) = &exported.handle else { panic!("{exported:?}") };
    // SAFETY: the handle keeps that many bytes alive, and nothing else uses them.
    let seen = unsafe { std::slice::from_raw_parts(pointer.start().as_ptr(), exported.size as usize) };
    same_bytes(seen, &bytes, "the exported memory");
    Ok(())
}

fn a_view_that_needs_more_alignment_than_imported_memory_has_is_refused(target: &Target) -> Verdict {
    // SAFETY: the pages are the handle's, and nothing else uses them.
    let imported = unsafe { target.open()?.import(pages(16)?.0) }?;
    refused(imported.slice(..256).map::<Aligned>(), &["16", "256"]);
    let upload = UploadBatch::new().write_with(imported.slice(..256), |_, _: &mut [Aligned]| ());
    refused(imported.device().upload_with(upload, &Schedule::new()), &["16", "256"]);
    same_bytes(bytemuck::cast_slice(&imported.slice(..64).map::<u128>()?), &noise(1, SIZE)[16..80], "a view");
    Ok(())
}
