//! Pinned, registered and managed memory, and what lies behind an address.

use crossrhi::cuda::{self, AdoptDesc, adopt, allocation_at, attach};
use crossrhi::{Advice, BufferDesc, Device, ErrorKind, HostBuffer, Memory, Pinned, Side};
use rhi_core::interop::host_view;

use super::engine::Engine;
use super::raw::{self, Primary};
use super::{expect_calls, simulator};
use crate::cases::gate::submit;
use crate::check::{KIB, MEMORIES, MIB, Modelled, Releases, eventually, fails, refused};
use crate::{Case, Pair, Target, TestKernel, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(only_upload_memory_is_write_combined),
        device(managed_memory_is_prefetched_and_advised),
        device(without_concurrent_access_shared_memory_is_pinned)
            .environment(&[("SIM_CUDA_CONCURRENT_MANAGED", "0")]),
        device(managed_memory_is_attached_to_a_stream),
        device(managed_memory_is_attached_to_the_host),
        pair(managed_memory_is_prefetched_to_another_card),
        device(what_is_done_to_an_alias_of_managed_memory_is_not_inherited),
        device(a_registration_can_release_a_context_whose_callback_unpins),
        device(managed_memory_never_exceeds_what_is_free),
        device(an_integrated_card_counts_the_page_cache_as_free).environment(&[("SIM_CUDA_INTEGRATED", "1"), ("SIM_CUDA_CONCURRENT_MANAGED", "1")]).per_model(),
        device(an_interior_address_leads_to_its_buffer),
        device(an_interior_address_leads_to_the_applications_allocation),
        device(heap_usage_follows_the_pool),
    ]
}

fn open_managed(target: &Target) -> Verdict<Device> {
    let device = target.open()?;
    require(device.info().features.managed_memory, "the card has no concurrent managed access")?;
    Ok(device)
}

fn only_upload_memory_is_write_combined(target: &Target) -> Verdict {
    const PORTABLE_AND_MAPPED: u32 = 1 | 2;
    const WRITE_COMBINED: u32 = 4;
    let (device, primary) = (target.open()?, Primary::enter(raw::card(target)));
    for (memory, flags) in
        [(Memory::Upload, PORTABLE_AND_MAPPED | WRITE_COMBINED), (Memory::Readback, PORTABLE_AND_MAPPED)]
    {
        let buffer = device.allocate(100, memory)?;
        let host = host_view(&buffer).expect("the memory is mappable").start;
        if simulator().is_ok() {
            // It gives write-combined memory an address of its own, and objects if a flag is missing.
            assert_eq!(
                buffer.address()? != host.addr().get() as u64,
                flags & WRITE_COMBINED != 0,
                "{memory:?}"
            );
        } else {
            assert_eq!(primary.host_flags(host.as_ptr()), flags, "{memory:?}");
        }
    }
    Ok(())
}

/// Uses a shared buffer from both sides, with every hint, while a kernel on another is pending.
fn use_shared_memory(target: &Target, device: &Device) -> Verdict {
    let kernel = target.kernel(device, TestKernel::Affine)?;
    let (busy, idle) = (device.allocate(256, Memory::Shared)?, device.allocate(256, Memory::Shared)?);
    busy.map_mut::<u32>()?.fill(1);
    busy.slice(..).advise(Advice::Prefer(Side::Device))?;
    idle.slice(..).advise(Advice::ReadMostly)?;
    submit(device, |list| {
        list.prefetch(&busy, Side::Device)?;
        list.dispatch(&kernel, &[busy.slice(..)], bytemuck::bytes_of(&[3u32, 4]), [1; 3])?;
        list.prefetch(&busy, Side::Host)
    })?;
    idle.map_mut::<u32>()?.fill(2);
    assert_eq!((&*busy.map::<u32>()?, &*idle.map::<u32>()?), (&[7; 64][..], &[2; 64][..]));
    Ok(())
}

fn managed_memory_is_prefetched_and_advised(target: &Target) -> Verdict {
    let device = open_managed(target)?;
    let expected = [("cuMemAllocManaged", 2), ("cuMemAdvise", 2), ("cuMemPrefetchAsync", 2)];
    expect_calls(&expected, || use_shared_memory(target, &device))?;
    device.wait_idle()?;
    // New buffers must not inherit the advice.
    expect_calls(&expected, || use_shared_memory(target, &device))
}

fn without_concurrent_access_shared_memory_is_pinned(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    assert!(!device.info().features.managed_memory);
    let expected = [("cuMemAllocManaged", 0), ("cuMemAdvise", 0), ("cuMemPrefetchAsync", 0)];
    expect_calls(&expected, || use_shared_memory(target, &device))?;
    // SAFETY: nothing uses the buffer.
    fails(
        unsafe { attach(&device.allocate(8, Memory::Shared)?, None) },
        ErrorKind::Unsupported,
        &["managed"],
    );
    Ok(())
}

fn managed_memory_is_attached_to_a_stream(target: &Target) -> Verdict {
    let (device, other) = (open_managed(target)?, target.open()?);
    let (kernel, stream) = (target.kernel(&device, TestKernel::Affine)?, device.new_stream()?);
    let buffer = device.allocate_with(&BufferDesc::new(256, Memory::Shared).alignment(4096))?;
    let mut list = device.command_list();
    list.dispatch(&kernel, &[buffer.slice(..)], bytemuck::bytes_of(&[10u32, 1]), [1; 3])?;
    expect_calls(&[("cuStreamAttachMemAsync", 2)], || {
        // SAFETY: while a buffer is attached, only `stream` uses it.
        unsafe {
            attach(&buffer, Some(&stream))?;
            stream.submit(&list)?;
            assert_eq!(*buffer.map::<u32>()?, [1; 64]);
            attach(&buffer, None)?;
            refused(attach(&buffer, Some(&other.stream()?)), &["another device"]);
            fails(attach(&device.allocate(8, Memory::Device)?, None), ErrorKind::Unsupported, &["managed"]);
        }
        Ok(())
    })?;
    device.stream()?.submit(&list)?;
    assert_eq!(*buffer.map::<u32>()?, [11; 64]);
    Ok(())
}

fn managed_memory_is_attached_to_the_host(target: &Target) -> Verdict {
    let device = open_managed(target)?;
    let (kernel, buffer) =
        (target.kernel(&device, TestKernel::Affine)?, device.allocate(256, Memory::Shared)?);
    expect_calls(&[("cuStreamAttachMemAsync", 2)], || {
        // SAFETY: only a mapping uses the buffer in between.
        unsafe {
            cuda::attach_to_host(&buffer)?;
            buffer.map_mut::<u32>()?[1..].fill(2);
            Ok(attach(&buffer, None)?)
        }
    })?;
    submit(&device, |list| {
        list.dispatch(&kernel, &[buffer.slice(..)], bytemuck::bytes_of(&[10u32, 1]), [1; 3])
    })?;
    assert_eq!(buffer.to_vec::<u32>()?[..3], [1, 21, 21]);
    Ok(())
}

fn managed_memory_is_prefetched_to_another_card(pair: &Pair) -> Verdict {
    let (device, other) = (open_managed(&pair.src)?, open_managed(&pair.dst)?);
    let (managed, plain) =
        (Modelled::noise(&device, MIB, Memory::Shared, 1)?, device.allocate(8, Memory::Device)?);
    let (mut list, slice) = (device.command_list(), managed.buffer.slice(100..));
    cuda::prefetch(&mut list, slice, &other)?;
    cuda::prefetch(&mut list, slice.slice(..0), &other)?;
    cuda::prefetch(&mut list, &plain, &other)?;
    refused(cuda::prefetch(&mut list, slice, &crossrhi::open("cpu")?), &["cpu:0"]);
    refused(cuda::prefetch(&mut list, managed.buffer.slice(..MIB + 1), &other), &["outside"]);
    expect_calls(&[("cuMemPrefetchAsync", 1)], || Ok(device.stream()?.submit(&list)?.wait()?))?;
    managed.verify("prefetched bytes")
}

fn what_is_done_to_an_alias_of_managed_memory_is_not_inherited(target: &Target) -> Verdict {
    let (device, other) = (open_managed(target)?, target.open()?);
    let (stream, desc) = (other.new_stream()?, BufferDesc::new(256, Memory::Shared).alignment(4096));
    expect_calls(&[("cuMemAllocManaged", 3)], || {
        device.allocate_with(&desc)?.share(&other)?.slice(..).advise(Advice::ReadMostly)?;
        // SAFETY: nothing uses the buffer.
        unsafe { attach(&device.allocate_with(&desc)?.share(&other)?, Some(&stream)) }?;
        Ok(device.allocate_with(&desc).map(drop)?)
    })
}

/// The context that registered some pages lasts until the last device has let go of them.
fn a_registration_can_release_a_context_whose_callback_unpins(target: &Target) -> Verdict {
    let (engine, device) = (Engine::new(raw::card(target), false), target.open()?);
    let (unrelated, releases) = (Pinned::new(HostBuffer::new(KIB)?, &[&device])?, Releases::default());
    let released = releases.callback();
    let desc = AdoptDesc::new(engine.context).on_release(move || {
        drop(unrelated);
        released();
    });
    // SAFETY: the engine outlives the device.
    let adopted = unsafe { adopt(desc) }?;
    let pages = crossrhi::open("cpu")?.allocate(MIB, Memory::Shared)?;
    drop((pages.share(&adopted)?, pages.share(&device)?, adopted));
    assert_eq!(releases.count(), 0);
    drop(pages);
    assert_eq!(releases.count(), 1);
    Ok(())
}

fn managed_memory_never_exceeds_what_is_free(target: &Target) -> Verdict {
    let device = open_managed(target)?;
    let (taken, all) = (device.allocate(64 * MIB, Memory::Device)?, device.info().limits.max_buffer_size);
    expect_calls(&[("cuMemAllocManaged", 0)], || {
        fails(device.allocate(all - taken.size() / 2, Memory::Shared), ErrorKind::OutOfMemory, &["free"]);
        Ok(())
    })?;
    Modelled::noise(&device, KIB, Memory::Shared, 1)?.verify("a small buffer afterwards")
}

fn an_integrated_card_counts_the_page_cache_as_free(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    Modelled::noise(&device, 16 * MIB, Memory::Shared, 1)?.verify("more than the driver calls free")?;
    let usage = device.adapter().heap_usage()?;
    assert!(usage.free > 16 * MIB, "{usage:?}");
    assert_eq!(usage.used + usage.free, device.info().limits.max_buffer_size);
    Ok(())
}

fn an_interior_address_leads_to_its_buffer(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let buffers = [1, 1000, 4096, 1000, 5 * MIB].map(|size| device.allocate(size, memory));
        for buffer in &buffers.into_iter().collect::<Result<Vec<_>, _>>()? {
            let (start, size) = (buffer.address()?, buffer.size());
            for offset in [0, size / 2, size - 1] {
                let found = allocation_at(&device, start + offset)?;
                assert_eq!(found.start, start, "{offset} bytes into {size} of {memory:?}");
                assert!(
                    (size..=2 * size + 256).contains(&(found.end - start)),
                    "{found:x?} for {size} bytes"
                );
            }
        }
    }
    Ok(())
}

fn an_interior_address_leads_to_the_applications_allocation(target: &Target) -> Verdict {
    let (device, primary) = (target.open()?, Primary::enter(raw::card(target)));
    let (start, found) = primary.with_memory(4096, |start| (start, allocation_at(&device, start + 4095)));
    assert_eq!(found?, start..start + 4096);
    for address in [0, (&raw const start).addr() as u64] {
        refused(allocation_at(&device, address), &["no CUDA allocation"]);
    }
    Ok(())
}

fn heap_usage_follows_the_pool(target: &Target) -> Verdict {
    let device = target.open()?;
    let (adapter, before) = (device.adapter(), device.adapter().heap_usage()?);
    assert_eq!(before.used + before.free, device.info().limits.max_buffer_size);
    // On a card, other programs allocate too.
    simulator()?;
    let buffer = device.allocate(100 * MIB, Memory::Device)?;
    let during = adapter.heap_usage()?;
    assert!(during.used >= before.used + 100 * MIB && during.free + 100 * MIB <= before.free, "{during:?}");
    drop(buffer);
    eventually("trimming gives the memory back", || {
        device.trim();
        adapter.heap_usage().is_ok_and(|usage| usage == before)
    });
    Ok(())
}
