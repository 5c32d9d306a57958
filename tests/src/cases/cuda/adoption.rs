//! Working in an application's own context and streams, and on its memory.

use crossrhi::cuda::{self, AdoptDesc, AdoptStreamDesc, WrapDesc};
use crossrhi::{Buffer, BufferDesc, Device, ErrorKind, Memory, Result, Route, copy, plan};

use super::engine::{self, Engine};
use super::{expect_calls, raw};
use crate::cases::gate::{hold, submit};
use crate::check::{MIB, Modelled, Releases, eventually, fails, holds, noise, refused, same_bytes};
use crate::{Case, Pair, Target, TestKernel, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(an_adopted_context_is_given_back_after_its_last_object),
        device(an_adopted_stream_takes_work_in_the_applications_order),
        device(a_wrong_context_or_stream_is_refused_and_given_back),
        device(wrapped_memory_keeps_its_bytes_and_is_given_back_after_its_work),
        device(wrapped_pinned_and_managed_memory_is_shared),
        device(a_bad_pointer_is_refused_and_given_back),
        pair(wrapped_memory_belongs_to_one_context_and_reaches_any),
        device(two_contexts_of_one_card_exchange_memory_on_the_card),
    ]
}

pub(super) fn wrap(device: &Device, desc: WrapDesc<'_>) -> Result<Buffer> {
    // SAFETY: the cases pass memory of an engine that outlives the device, or addresses that are refused.
    unsafe { cuda::wrap(device, desc) }
}

fn an_adopted_context_is_given_back_after_its_last_object(target: &Target) -> Verdict {
    for primary in [true, false] {
        let engine = Engine::new(raw::card(target), primary);
        let untouched =
            [("cuDevicePrimaryCtxRetain", 0), ("cuDevicePrimaryCtxRelease_v2", 0), ("cuCtxDestroy_v2", 0)];
        expect_calls(&untouched, || {
            let device = engine.adopt()?;
            let handles = cuda::device_handles(&device)?;
            assert_eq!((handles.context, handles.device), (engine.context, raw::card(target)));
            assert!(device.adapter().heap_usage()?.free > 0);
            let (kernel, data) = (
                target.kernel(&device, TestKernel::Affine)?,
                device.buffer_from(&[1u32, 2], Memory::Device)?,
            );
            submit(&device, |list| {
                list.dispatch(&kernel, &[data.slice(..)], bytemuck::bytes_of(&[3u32, 1]), [1; 3])
            })?
            .wait()?;
            drop((device, kernel));
            assert!(engine.is_lent(), "a buffer still lives in the context");
            assert_eq!(engine.read(data.address()?, 8, 0), bytemuck::bytes_of(&[4u32, 7]));
            drop(data);
            eventually("the context is given back", || !engine.is_lent());
            Ok(())
        })?;
        assert_eq!(raw::current() as u64, engine.context);
        assert_eq!(engine.read(engine.memory(&[5; 4]), 4, 0), [5; 4]);
    }
    Ok(())
}

fn an_adopted_stream_takes_work_in_the_applications_order(target: &Target) -> Verdict {
    let engine = Engine::new(raw::card(target), false);
    for theirs in [engine.stream(), 0] {
        let (device, releases, address) = (engine.adopt()?, Releases::default(), engine.memory(&[0; 32]));
        let desc = AdoptStreamDesc::new(theirs).label("theirs").on_release(releases.callback());
        // SAFETY: the engine outlives the device.
        let stream = unsafe { cuda::adopt_stream(&device, desc) }?;
        assert_eq!((cuda::stream_handle(&stream)?, stream.label()), (theirs, Some("theirs")));
        let (buffer, mut list) = (wrap(&device, WrapDesc::new(address, 32))?, device.command_list());
        list.copy(buffer.slice(..16), buffer.slice(16..))?;
        for byte in 1..4 {
            engine::fill(address, 16, byte, theirs);
            let fence = stream.submit(&list)?;
            assert_eq!(engine.read(address, 32, theirs), [byte; 32]);
            fence.wait()?;
        }
        assert_eq!(releases.count(), 0);
        drop(stream);
        eventually("the stream is given back", || releases.count() == 1);
        assert_eq!(engine.read(address, 1, theirs), [3]);
    }
    Ok(())
}

fn a_wrong_context_or_stream_is_refused_and_given_back(target: &Target) -> Verdict {
    let (engine, device, releases) =
        (Engine::new(raw::card(target), false), target.open()?, Releases::default());
    let cpu = crossrhi::open("cpu")?;
    let adopt = |device: &Device, stream: u64| {
        // SAFETY: each is refused.
        unsafe { cuda::adopt_stream(device, AdoptStreamDesc::new(stream).on_release(releases.callback())) }
    };
    refused(adopt(&device, engine.stream()), &["another context", &format!("{:#x}", engine.context)]);
    refused(adopt(&device, 2), &["per-thread"]);
    refused(adopt(&cpu, 0), &["another backend"]);
    // SAFETY: it is refused.
    refused(unsafe { cuda::adopt(AdoptDesc::new(0).on_release(releases.callback())) }, &["null"]);
    assert_eq!(releases.count(), 4);
    refused(cuda::device_handles(&cpu), &["another backend"]);
    refused(cuda::stream_handle(&cpu.stream()?), &["another backend"]);
    Ok(())
}

fn wrapped_memory_keeps_its_bytes_and_is_given_back_after_its_work(target: &Target) -> Verdict {
    let (engine, releases, mut bytes) =
        (Engine::new(raw::card(target), true), Releases::default(), noise(1, 1000));
    let (device, address) = (target.open()?, engine.memory(&bytes));
    let buffer = wrap(&device, WrapDesc::new(address + 48, 900).on_release(releases.callback()))?;
    assert_eq!((buffer.address()?, buffer.size(), buffer.memory()), (address + 48, 900, Memory::Device));
    holds(&buffer, &bytes[48..948], "what the application had written")?;
    let (event, fence) = hold(&device, |list| list.fill(buffer.slice(890..), 7u8))?;
    drop(buffer);
    assert_eq!(releases.count(), 0, "work still needs the memory");
    event.signal();
    fence.wait()?;
    eventually("the memory is given back", || releases.count() == 1);
    bytes[938..948].fill(7);
    same_bytes(&engine.read(address, 1000, 0), &bytes, "the application's memory");
    Ok(())
}

fn wrapped_pinned_and_managed_memory_is_shared(target: &Target) -> Verdict {
    let engine = Engine::new(raw::card(target), true);
    let device = engine.adopt()?;
    let managed = if device.info().features.managed_memory { Memory::Shared } else { Memory::Device };
    for (address, memory) in [(engine.pinned(64), Memory::Shared), (engine.managed(64), managed)] {
        engine::fill(address, 64, 1, 0);
        engine.read(address, 64, 0);
        let buffer = wrap(&device, WrapDesc::new(address + 16, 32))?;
        assert_eq!(buffer.memory(), memory);
        submit(&device, |list| list.fill(buffer.slice(16..), 2u8))?;
        holds(&buffer, [[1; 16], [2; 16]].as_flattened(), format_args!("{memory:?} memory"))?;
        refused(wrap(&device, WrapDesc::new(address + 16, MIB * 64)), &["outside"]);
    }
    Ok(())
}

fn a_bad_pointer_is_refused_and_given_back(target: &Target) -> Verdict {
    let (engine, releases, on_host) = (Engine::new(raw::card(target), true), Releases::default(), [0u128; 4]);
    let (device, address) = (engine.adopt()?, engine.memory(&[1; 1024]));
    let bad = [
        (0, 16, "no CUDA allocation"),
        (on_host.as_ptr() as u64, 16, "no CUDA allocation"),
        (address + 16, 1009, "1009 bytes"),
        (address, u64::MAX, "1024 bytes"),
        (address + 4, 16, "no multiple of 16"),
        (address, 0, "no bytes"),
    ];
    for (start, size, why) in bad {
        let desc = WrapDesc::new(start, size).label("theirs").on_release(releases.callback());
        refused(wrap(&device, desc), &["\"theirs\"", &format!("{start:#x}"), why]);
    }
    assert_eq!(releases.count() as usize, bad.len());
    holds(&wrap(&device, WrapDesc::new(address + 16, 1008))?, &[1; 1008], "the rest of the allocation")
}

fn wrapped_memory_belongs_to_one_context_and_reaches_any(pair: &Pair) -> Verdict {
    let (engine, bytes) = (Engine::new(raw::card(&pair.src), false), noise(2, 4096));
    let (device, other, address) = (engine.adopt()?, pair.dst.open()?, engine.memory(&bytes));
    let why = if raw::card(&pair.src) == raw::card(&pair.dst) { "another context" } else { "on card" };
    refused(wrap(&other, WrapDesc::new(address, 4096)), &[why]);
    let (wrapped, copied) =
        (wrap(&device, WrapDesc::new(address, 4096))?, other.allocate(4096, Memory::Device)?);
    copy(&wrapped, &copied)?;
    holds(&copied, &bytes, "the copy")
}

fn two_contexts_of_one_card_exchange_memory_on_the_card(target: &Target) -> Verdict {
    let engine = Engine::new(raw::card(target), false);
    let (adopted, primary) = (engine.adopt()?, target.open()?);
    require(!primary.info().features.exports.is_empty(), "the card exports no memory")?;
    let src = Modelled::noise(&adopted, MIB, Memory::Device, 3)?;
    fails(src.buffer.share(&primary), ErrorKind::Unsupported, &["another context", "exportable"]);
    let desc = BufferDesc::new(MIB, Memory::Device);
    for (dst, route) in [
        (primary.allocate_with(&desc)?, Route::Staging),
        (primary.allocate_with(&desc.exportable())?, Route::Direct),
    ] {
        assert_eq!(plan(&src.buffer, &dst)?.route(), route);
        adopted.wait_idle()?;
        expect_calls(&[("cuMemcpyDtoHAsync_v2", 0), ("cuMemcpyHtoDAsync_v2", 0)], || {
            Ok(copy(&src.buffer, &dst)?.wait()?)
        })?;
        holds(&dst, &src.bytes, route)?;
    }
    Ok(())
}
