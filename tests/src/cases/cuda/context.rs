//! Sharing the primary context with the application's own CUDA code.

use std::any::Any;
use std::thread;

use crossrhi::cuda::allocation_at;
use crossrhi::{Advice, HostBuffer, Memory, Pinned};

use super::engine::Engine;
use super::raw::{self, Primary, call};
use crate::check::{MEMORIES, Modelled, same_bytes};
use crate::{Case, Pair, Target, TestKernel, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(a_thread_without_a_context_is_left_without),
        pair(the_callers_context_stays_current),
        device(the_application_can_capture_a_stream_meanwhile).alone(),
        device(the_application_reads_a_buffer_in_the_primary_context),
    ]
}

/// Makes one of every object, and checks the thread's context after each step.
fn use_everything(target: &Target) -> Verdict<Vec<Box<dyn Any + Send>>> {
    let (own, mut objects) = (raw::current(), Vec::<Box<dyn Any + Send>>::new());
    let check = |after: &str| assert_eq!(raw::current(), own, "the context after {after}");
    let device = target.open()?;
    check("opening");
    device.adapter().heap_usage()?;
    allocation_at(&device, 16).expect_err("nothing lies there");
    check("asking about memory");
    let (kernel, stream) = (target.kernel(&device, TestKernel::Affine)?, device.new_stream()?);
    check("making a kernel and a stream");
    for memory in MEMORIES {
        let (buffer, mut list) = (device.buffer_from(&[1u32; 64], memory)?, device.command_list());
        buffer.slice(..).advise(Advice::ReadMostly)?;
        check("allocating");
        for _ in 0..2 {
            list.dispatch(&kernel, &[buffer.slice(..)], bytemuck::bytes_of(&[2u32, 0]), [1; 3])?;
        }
        (0..3).try_for_each(|_| stream.submit(&list).map(drop))?;
        check("submitting");
        assert_eq!(buffer.to_vec::<u32>()?, [64; 64]);
        check("waiting");
        objects.push(Box::new((buffer, list)));
    }
    if device.info().features.pinning {
        objects.push(Box::new(Pinned::new(HostBuffer::new(100)?, &[&device])?));
    }
    device.trim();
    check("pinning and trimming");
    objects.extend([Box::new(kernel) as _, Box::new(stream) as _, Box::new(device) as _]);
    Ok(objects)
}

fn drop_each(objects: Vec<Box<dyn Any + Send>>) {
    let own = raw::current();
    for (index, object) in objects.into_iter().enumerate() {
        drop(object);
        assert_eq!(raw::current(), own, "the context after dropping object {index}");
    }
}

fn a_thread_without_a_context_is_left_without(target: &Target) -> Verdict {
    assert_eq!(raw::current(), 0);
    let objects = use_everything(target)?;
    thread::spawn(|| drop_each(objects)).join().expect("the other thread passes");
    Ok(())
}

fn the_callers_context_stays_current(pair: &Pair) -> Verdict {
    let (card, _primary) = (raw::card(&pair.src), Primary::enter(raw::card(&pair.src)));
    assert_ne!(raw::current(), 0);
    drop_each(use_everything(&pair.dst)?);
    let objects = use_everything(&pair.dst)?;
    let elsewhere = thread::spawn(move || {
        let _primary = Primary::enter(card);
        drop_each(objects);
    });
    elsewhere.join().expect("the other thread passes");
    Ok(())
}

fn the_application_can_capture_a_stream_meanwhile(target: &Target) -> Verdict {
    const GLOBAL: u32 = 0;
    let engine = Engine::new(raw::card(target), true);
    let (stream, mut graph, mut mode) = (engine.stream(), 0, GLOBAL);
    // SAFETY: the stream is the engine's, and gets no work.
    unsafe { call!(cuStreamBeginCapture_v2(stream => u64, GLOBAL => u32)) };
    drop_each(use_everything(target)?);
    // SAFETY: the pointers are to locals, and the graph is the one that has just been made.
    unsafe {
        call!(cuStreamEndCapture(stream => u64, &mut graph => *mut u64));
        call!(cuGraphDestroy(graph => u64));
        call!(cuThreadExchangeStreamCaptureMode(&mut mode => *mut u32));
    }
    assert_eq!(mode, GLOBAL, "the thread's capture mode");
    Ok(())
}

fn the_application_reads_a_buffer_in_the_primary_context(target: &Target) -> Verdict {
    let device = target.open()?;
    let model = Modelled::noise(&device, 1000, Memory::Device, 1)?;
    let address = model.buffer.address()?;
    device.wait_idle()?;
    same_bytes(
        &Primary::enter(raw::card(target)).read(address, 1000),
        &model.bytes,
        "what the application read",
    );
    model.verify("after the application has released the context")
}
