//! Working inside an application that has its own agent, memory and signals.

use std::slice;
use std::sync::Arc;

use super::sys::hsa_queue_t;
use bytemuck::bytes_of;
use crossrhi::Access::{Read, ReadWrite};
use crossrhi::hsa::{self, AdoptDesc, WrapDesc};
use crossrhi::{
    Buffer, CommandList, ErrorKind, Event, HostBuffer, Memory, Route, SubmitDesc, copy, copy_via,
};

use super::application::{Application, pointer};
use super::{SVM, emulator, gpu};
use crate::cases::gate::{hold, submit};
use crate::check::{Modelled, Releases, eventually, fails, refused};
use crate::{Case, Pair, Target, TestKernel, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["hsa":
        device(an_adopted_agent_works_on_the_applications_memory),
        device(host_and_locked_memory_is_wrapped_as_shared),
        device(memory_that_is_locked_through_svm_is_wrapped_and_no_byte_more).environment(SVM),
        device(bad_memory_and_bad_agents_are_refused_and_released),
        pair(wrapped_memory_reaches_another_gpu_without_a_grant),
        device(acquire_and_release_do_not_block_the_host),
        device(no_transfer_waits_for_a_fill_that_waits),
        device(a_release_signals_even_if_its_work_is_cancelled),
        device(native_work_takes_its_place_in_a_list),
        device(a_panic_in_native_work_fails_only_that_list),
    ]
}

fn start(target: &Target) -> Verdict<(Arc<Application>, crossrhi::Device)> {
    let device = target.open()?;
    Ok((Arc::new(Application::start(hsa::device_handles(&device)?)?), device))
}

/// Records `word = 2 * word + 1` for 64 words.
fn double(target: &Target, list: &mut CommandList, data: &Buffer) -> Verdict {
    let kernel = target.kernel(data.device(), TestKernel::Affine)?;
    Ok(list.dispatch(&kernel, &[data.slice(..)], bytes_of(&[2u32, 1]), [1; 3])?)
}

fn double_now(target: &Target, data: &Buffer) -> Verdict {
    let mut list = data.device().command_list();
    double(target, &mut list, data)?;
    Ok(data.device().new_stream()?.submit(&list).map(drop)?)
}

/// # Safety
/// This is host memory of `count` words, which no work uses.
unsafe fn words<'a>(address: u64, count: usize) -> &'a [u32] {
    // SAFETY: the caller's promise is passed on.
    unsafe { slice::from_raw_parts(pointer(address).cast(), count) }
}

fn an_adopted_agent_works_on_the_applications_memory(target: &Target) -> Verdict {
    let ((application, _), releases) = (start(target)?, Releases::default());
    let (host, heap) =
        (application.host_words(&[7; 128]), application.allocate(application.handles.device_pool, 512));
    let [there, back] = [(); 2].map(|()| application.signal());
    // SAFETY: the application has started ROCr. Its memory is filled before it is wrapped, and read once released.
    unsafe {
        application.copy(host, heap, 512, None, there);
        application.wait(there);
        let device = hsa::adopt(AdoptDesc::new(application.handles.agent).on_release(releases.callback()))?;
        assert_eq!((device.selector(), hsa::device_handles(&device)?), ("hsa:adopted", application.handles));
        let buffer = hsa::wrap(
            &device,
            WrapDesc::new(heap + 16, 256).label("theirs").on_release(releases.callback()),
        )?;
        assert_eq!(
            (buffer.address()?, buffer.memory(), buffer.label()),
            (heap + 16, Memory::Device, Some("theirs"))
        );

        let mut list = device.command_list();
        double(target, &mut list, &buffer)?;
        let (gate, stream) = (Event::new(), device.new_stream()?);
        let queue =
            std::ptr::with_exposed_provenance_mut::<hsa_queue_t>(hsa::stream_handle(&stream)? as usize);
        let first = application.rocr.hsa_queue_add_write_index_relaxed(queue, 0);
        let fence = stream.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
        drop((list, buffer, device));
        assert_eq!(releases.count(), 0, "pending work keeps both");
        gate.signal();
        fence.wait()?;
        assert_eq!(
            application.rocr.hsa_queue_add_write_index_relaxed(queue, 0),
            first + 1,
            "the packet went there"
        );
        drop(stream);
        eventually("both are released", || releases.count() == 2);
        application.copy(heap, host, 512, None, back);
        application.wait(back);
        assert_eq!(words(host, 128), [&[7; 4][..], &[15; 64], &[7; 60]].concat());
    }
    Ok(())
}

fn host_and_locked_memory_is_wrapped_as_shared(target: &Target) -> Verdict {
    let ((application, device), mut pages) = (start(target)?, HostBuffer::new(4096)?);
    pages.copy_from_slice(bytemuck::cast_slice(&[3u32; 1024]));
    // SAFETY: the memory is initialised, and each buffer is idle and gone before it is unlocked or freed.
    unsafe {
        application.with_locked(&raw mut pages[..], |locked| {
            for start in [application.host_words(&[3; 1024]), locked] {
                let buffer = hsa::wrap(&device, WrapDesc::new(start + 256, 256))?;
                double_now(target, &buffer)?;
                assert_eq!((buffer.memory(), &*buffer.map::<u32>()?), (Memory::Shared, &[7; 64][..]));
            }
            Ok(device.wait_idle()?)
        })?;
    }
    assert_eq!(bytemuck::cast_slice::<u8, u32>(&pages)[63..65], [3, 7]);
    Ok(())
}

fn memory_that_is_locked_through_svm_is_wrapped_and_no_byte_more(target: &Target) -> Verdict {
    let ((application, device), mut pages) =
        (emulator().and_then(|_| start(target))?, HostBuffer::new(3 * 4096)?);
    // SAFETY: each is refused.
    unsafe {
        application.with_locked(&raw mut pages[4096..8192], |locked| {
            for (address, size) in
                [(locked - 16, 32), (locked, 4097), (locked + 4096, 16), (locked, u64::MAX)]
            {
                refused(hsa::wrap(&device, WrapDesc::new(address, size)), &["knows no memory"]);
            }
            Ok(())
        })?;
    }
    host_and_locked_memory_is_wrapped_as_shared(target)
}

fn bad_memory_and_bad_agents_are_refused_and_released(target: &Target) -> Verdict {
    let ((application, device), releases, ordinary) = (start(target)?, Releases::default(), vec![0u128; 4]);
    let handles = application.handles;
    let (heap, hidden) =
        (application.allocate(handles.device_pool, 4096), application.allocate(handles.host_pool, 4096));
    for (address, size, words) in [
        (0, 16, "null"),
        (ordinary.as_ptr().addr() as u64, 16, "knows no memory"),
        (heap + 16, 4096, "4096 bytes at"),
        (heap, u64::MAX, "4096 bytes at"),
        (heap + 4, 16, "multiple of 16"),
        (heap, 0, "no bytes"),
        (hidden, 16, "hsa_amd_agents_allow_access"),
    ] {
        // SAFETY: it is refused.
        refused(
            unsafe { hsa::wrap(&device, WrapDesc::new(address, size).on_release(releases.callback())) },
            &[words],
        );
    }
    for agent in [0, 8, handles.host_agent] {
        // SAFETY: it is refused.
        refused(
            unsafe { hsa::adopt(AdoptDesc::new(agent).on_release(releases.callback())) },
            &["none of ROCr's GPUs"],
        );
    }
    assert_eq!(releases.count(), 10);
    // SAFETY: it is refused.
    refused(unsafe { hsa::acquire(&device.stream()?, &[], 0) }, &["null"]);
    Ok(())
}

fn wrapped_memory_reaches_another_gpu_without_a_grant(pair: &Pair) -> Verdict {
    require(gpu(&pair.src) != gpu(&pair.dst), "both ends are one GPU")?;
    let ((application, device), other) = (start(&pair.src)?, pair.dst.open()?);
    // SAFETY: it is overwritten before it is read, and outlives the buffer and its work.
    let buffer = unsafe {
        hsa::wrap(&device, WrapDesc::new(application.allocate(application.handles.device_pool, 256), 256))?
    };
    buffer.upload(0, &[9u8; 256])?;
    fails(buffer.share(&other), ErrorKind::Unsupported, &["only memory that CrossRHI has allocated"]);
    let dst = other.allocate(256, Memory::Device)?;
    copy_via(&buffer, &dst, Route::Direct)?;
    assert_eq!(dst.to_vec::<u8>()?, [9; 256]);
    Ok(())
}

fn acquire_and_release_do_not_block_the_host(target: &Target) -> Verdict {
    let (application, device) = start(target)?;
    let (buffer, stream) = (device.allocate(256, Memory::Device)?, device.stream()?);
    let (ours, host) = (buffer.address()?, application.host_words(&[20; 64]));
    let ([written, read], mut list) = ([(); 2].map(|()| application.signal()), device.command_list());
    double(target, &mut list, &buffer)?;
    let held = emulator().ok().map(|emulator| emulator.hold(gpu(target)));
    // SAFETY: the two signals order the application's copies with the list, and all outlives the last wait.
    unsafe {
        application.copy(host, ours, 256, None, written);
        let acquired = hsa::acquire(&stream, &[&buffer], written)?;
        device.new_stream()?.submit(&list)?;
        let released = hsa::release(&stream, &[&buffer])?;
        assert!(released.submitted().is_done());
        application.copy(ours, host, 256, Some(released.signal().handle()), read);
        assert!(held.is_none() || !(acquired.is_done() || released.fence().is_done()));
        drop(held);
        application.wait(read);
        released.fence().wait()?;
        assert_eq!(words(host, 64), [41; 64]);
    }
    Ok(())
}

fn no_transfer_waits_for_a_fill_that_waits(target: &Target) -> Verdict {
    let (application, device) = start(target)?;
    let (buffer, stream) = (device.buffer_from(&[0u32; 64], Memory::Device)?, device.new_stream()?);
    let (ours, host, written) = (buffer.address()?, application.host_words(&[20; 64]), application.signal());
    let mut list = device.command_list();
    list.fill(buffer.slice(4..), 7u32)?;
    // SAFETY: the signal falls once the application's copy has ended, and all outlives the readback.
    unsafe { hsa::acquire(&stream, &[&buffer], written) }?;
    let fill = stream.submit(&list)?;

    // A clear, a large upload, many small ones and readbacks.
    let mut other = Modelled::zeros(&device, 4 << 20, Memory::Device)?;
    other.upload(1, &[3; 1 << 20])?;
    (0..100).try_for_each(|index| other.upload((2 << 20) + index * 64, &[5; 10]))?;
    other.verify("transfers beside the fill")?;
    assert!(!fill.is_done());
    // SAFETY: as above.
    unsafe { application.copy(host, ours, 256, None, written) };
    assert_eq!(buffer.to_vec::<u32>()?[..3], [20, 7, 7]);
    Ok(())
}

fn a_release_signals_even_if_its_work_is_cancelled(target: &Target) -> Verdict {
    let (application, device) = start(target)?;
    let buffer = device.allocate(256, Memory::Device)?;
    let (gate, _) = hold(&device, |list| list.fill(&buffer, 1u8))?;
    let released = hsa::release(&device.stream()?, &[&buffer])?;
    assert!(!released.submitted().is_done());
    drop(gate);
    // SAFETY: `released` keeps the signal.
    unsafe { application.wait(released.signal().handle()) };
    fails(released.fence().wait(), ErrorKind::Cancelled, &[]);
    Ok(())
}

fn native_work_takes_its_place_in_a_list(target: &Target) -> Verdict {
    let (application, device) = start(target)?;
    let (a, b) = (device.buffer_from(&[0u32; 64], Memory::Device)?, device.allocate(256, Memory::Device)?);
    let (mut list, from, to, theirs) =
        (device.command_list(), a.address()?, b.address()?, application.clone());
    double(target, &mut list, &a)?;
    list.begin_scope("native");
    // SAFETY: the copy keeps to its two signals and its two buffers.
    unsafe {
        let copy = move |work: hsa::Recording| theirs.copy(from, to, 256, Some(work.after), work.done);
        hsa::record(&mut list, &[(a.slice(..), Read), (b.slice(..), ReadWrite)], copy)?;
    }
    list.end_scope()?;
    double(target, &mut list, &b)?;
    list.copy(&b, &a)?;
    let held = emulator().ok().map(|emulator| emulator.hold(gpu(target)));
    let fences = [device.stream()?.submit(&list)?, device.new_stream()?.submit(&list)?];
    drop(held);
    assert_eq!(a.to_vec::<u32>()?, [15; 64]);
    for fence in fences {
        fence.wait()?;
        assert!(matches!(fence.timings(), Some([scope]) if scope.start < scope.end), "{:?}", fence.timings());
    }
    Ok(())
}

fn a_panic_in_native_work_fails_only_that_list(target: &Target) -> Verdict {
    let device = target.open()?;
    let (src, dst) = (device.buffer_from(&[5u8; 16], Memory::Device)?, device.allocate(16, Memory::Device)?);
    // SAFETY: it starts nothing.
    let outcome = submit(&device, |list| unsafe {
        hsa::record(list, &[(src.slice(..), Read)], |_| panic!("on purpose"))
    });
    let message = format!("{:?}", outcome.and_then(|fence| Ok(fence.wait()?)));
    assert!(message.contains("panicked: on purpose"), "{message}");
    // SAFETY: as above.
    let outcome = submit(&device, |list| unsafe { hsa::record_fallible(list, &[], |_| Err("no queue")) });
    let message = format!("{:?}", outcome.and_then(|fence| Ok(fence.wait()?)));
    assert!(message.contains("Driver") && message.contains("no queue"), "{message}");
    copy(&src, &dst)?;
    assert_eq!(dst.to_vec::<u8>()?, [5; 16]);
    Ok(())
}
