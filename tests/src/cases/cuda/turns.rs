//! Taking turns with an application's own work, and running its calls inside a list.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crossrhi::cuda::{self, WrapDesc};
use crossrhi::{Access, Buffer, ErrorKind, Fence, Memory, Result, Stream};

use super::adoption::wrap;
use super::engine::{self, Engine};
use super::{calls, expect_calls, raw};
use crate::cases::gate::{hold, poison, submit};
use crate::check::{fails, holds, refused};
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    let cases = cases!["cuda":
        device(turns_are_taken_with_no_wait_on_the_host),
        device(a_parked_release_says_when_its_event_counts),
        device(a_release_that_fails_still_signals),
        device(taking_turns_creates_nothing_once_it_is_warm),
        device(native_calls_run_in_order_at_each_submission),
        device(native_calls_that_panic_fail_their_work_only),
        device(another_backend_or_a_null_event_is_refused),
    ];
    #[cfg(target_os = "linux")]
    let cases = [cases, cases!["cuda": device(acquiring_captures_the_event_at_the_call)]].concat();
    cases
}

fn acquire(stream: &Stream, buffer: &Buffer, event: u64) -> Result<Fence> {
    // SAFETY: the cases pass an event that has captured the engine's work, or one that is refused.
    unsafe { cuda::acquire(stream, &[buffer], event) }
}

/// An engine's stream, event and 32 bytes, and the last as a buffer.
struct Scene {
    buffer: Buffer,
    ours: Stream,
    theirs: u64,
    event: u64,
    address: u64,
    engine: Engine,
}

impl Scene {
    fn new(target: &Target) -> Verdict<Self> {
        let engine = Engine::new(raw::card(target), false);
        let (device, address) = (engine.adopt()?, engine.memory(&[0; 32]));
        let (buffer, ours) = (wrap(&device, WrapDesc::new(address, 32))?, device.new_stream()?);
        Ok(Self { buffer, ours, theirs: engine.stream(), event: engine.event(), address, engine })
    }

    /// The engine writes the first half, and hands the buffer over.
    fn write_theirs(&self, byte: u8) -> Result<Fence> {
        engine::fill(self.address, 16, byte, self.theirs);
        engine::record_event(self.event, self.theirs);
        acquire(&self.ours, &self.buffer, self.event)
    }

    /// Another stream of ours copies that to the second half, and the engine is told to wait for it.
    fn round(&self, byte: u8, worker: &Stream) -> Verdict {
        self.write_theirs(byte)?;
        let mut list = worker.device().command_list();
        list.copy(self.buffer.slice(..16), self.buffer.slice(16..))?;
        worker.submit(&list)?;
        let released = cuda::release(&self.ours, &[&self.buffer])?;
        assert!(released.submitted().is_done());
        engine::wait_event(released.signal().handle(), self.theirs);
        Ok(())
    }

    fn read_theirs(&self) -> Vec<u8> {
        self.engine.read(self.address, 32, self.theirs)
    }
}

fn turns_are_taken_with_no_wait_on_the_host(target: &Target) -> Verdict {
    let scene = Scene::new(target)?;
    let worker = scene.ours.device().new_stream()?;
    let waits = [("cuStreamSynchronize", 0), ("cuEventSynchronize", 0), ("cuCtxSynchronize", 0)];
    expect_calls(&waits, || (1..=10).try_for_each(|byte| scene.round(byte, &worker)))?;
    assert_eq!(scene.read_theirs(), [10; 32]);
    Ok(())
}

#[cfg(target_os = "linux")]
fn acquiring_captures_the_event_at_the_call(target: &Target) -> Verdict {
    use std::time::Duration;

    use crate::cases::timelines::Gate;

    let scene = super::simulator().and_then(|_| Scene::new(target))?;
    let [(early, before), (late, after)] = [Gate::new(), Gate::new()]
        .map(|(gate, fd)| (gate, engine::Semaphore::import(scene.engine.context, fd)));
    let (parked, list) = (crossrhi::Event::new(), scene.ours.device().command_list());
    scene.ours.submit_with(&list, &crossrhi::SubmitDesc::new().after(&parked.fence()))?;
    before.wait(scene.theirs);
    let acquired = scene.write_theirs(1)?;
    // By the time that the driver gets our wait, the event stands for work that is held for longer.
    after.wait(scene.theirs);
    engine::record_event(scene.event, scene.theirs);
    parked.signal();
    fails(acquired.wait_timeout(Duration::from_millis(20)), ErrorKind::Timeout, &[]);
    drop(early);
    acquired.wait_timeout(Duration::from_secs(20))?;
    holds(scene.buffer.slice(..16), &[1; 16], "what the engine wrote")?;
    assert!(!engine::is_done(scene.event));
    drop(late);
    scene.read_theirs();
    Ok(())
}

fn a_parked_release_says_when_its_event_counts(target: &Target) -> Verdict {
    let scene = Scene::new(target)?;
    let (event, _) = hold(scene.ours.device(), |list| list.fill(&scene.buffer, 4u8))?;
    let released = cuda::release(&scene.ours, &[&scene.buffer])?;
    assert!(!released.submitted().is_done());
    event.signal();
    released.submitted().wait()?;
    engine::wait_event(released.signal().handle(), scene.theirs);
    assert_eq!(scene.read_theirs(), [4; 32]);
    Ok(released.fence().wait()?)
}

fn a_release_that_fails_still_signals(target: &Target) -> Verdict {
    let scene = Scene::new(target)?;
    poison(scene.buffer.slice(..16))?;
    let released = cuda::release(&scene.ours, &[&scene.buffer])?;
    released.submitted().wait()?;
    fails(released.fence().wait(), ErrorKind::Cancelled, &[]);
    assert!(engine::is_done(released.signal().handle()));
    scene.write_theirs(6)?;
    holds(&scene.buffer, [[6; 16], [0; 16]].as_flattened(), "once the engine has handed it over again")
}

fn taking_turns_creates_nothing_once_it_is_warm(target: &Target) -> Verdict {
    let scene = Scene::new(target)?;
    let worker = scene.ours.device().new_stream()?;
    let counts = calls(|| {
        (0..100).try_for_each(|byte| {
            scene.round(byte, &worker)?;
            Ok(worker.device().wait_idle()?)
        })
    })?;
    assert_eq!(counts.get("cuStreamCreateWithPriority"), 1);
    assert!(counts.get("cuEventCreate") <= 10 && counts.get("cuEventDestroy_v2") == 0, "{counts:?}");
    assert_eq!(scene.read_theirs(), [99; 32]);
    Ok(())
}

fn native_calls_run_in_order_at_each_submission(target: &Target) -> Verdict {
    let (device, engine) = (target.open()?, Engine::new(raw::card(target), false));
    let theirs = engine.context;
    let (scratch, output) = (device.allocate(32, Memory::Device)?, device.allocate(32, Memory::Readback)?);
    let (address, context, runs) =
        (scratch.address()?, cuda::device_handles(&device)?.context, Arc::new(AtomicU32::new(0)));
    let (mut list, stream, counter) = (device.command_list(), device.new_stream()?, runs.clone());
    let handle = cuda::stream_handle(&stream)?;
    let calls = move |given| {
        assert_eq!((given, raw::current() as u64), (handle, context));
        engine::fill(address + 8, 8, 1 + counter.fetch_add(1, Ordering::SeqCst) as u8, given);
        // As cudarc does, with a context of its own.
        raw::set_current(theirs);
    };
    list.fill(scratch.slice(..16), 9u8)?;
    // SAFETY: the calls write those bytes, in the stream.
    unsafe { cuda::record(&mut list, &[(scratch.slice(8..16), Access::ReadWrite)], calls) }?;
    list.fill(scratch.slice(24..), 8u8)?;
    assert_eq!(runs.load(Ordering::SeqCst), 0);
    expect_calls(&[("cuGraphCreate", 0)], || {
        (1..4).try_for_each(|run| {
            stream.submit(&list)?;
            submit(&device, |list| list.copy(&scratch, &output))?;
            holds(&output, [[9; 8], [run; 8], [0; 8], [8; 8]].as_flattened(), format_args!("run {run}"))
        })
    })
}

fn native_calls_that_panic_fail_their_work_only(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.buffer_from(&[1u8; 32], Memory::Device)?;
    // SAFETY: nothing is enqueued.
    let fence = submit(&device, |list| unsafe {
        cuda::record(list, &[(buffer.slice(..16), Access::ReadWrite)], |_| panic!("on purpose"))
    })?;
    fails(fence.wait(), ErrorKind::Cancelled, &["on purpose"]);
    fails(buffer.to_vec::<u8>(), ErrorKind::Cancelled, &["on purpose"]);
    // SAFETY: as above.
    let fence = submit(&device, |list| unsafe {
        cuda::record_fallible(list, &[], |_| Err("CUBLAS_STATUS_NOT_SUPPORTED"))
    })?;
    fails(fence.wait(), ErrorKind::Driver, &["CUBLAS_STATUS_NOT_SUPPORTED"]);
    assert_eq!(raw::current(), 0);
    holds(buffer.slice(16..), &[1; 16], "the other bytes")
}

fn another_backend_or_a_null_event_is_refused(target: &Target) -> Verdict {
    let (scene, cpu) = (Scene::new(target)?, crossrhi::open("cpu")?);
    let foreign = cpu.allocate(16, Memory::Device)?;
    refused(acquire(&scene.ours, &scene.buffer, 0), &["null"]);
    refused(acquire(&scene.ours, &foreign, scene.event), &["cpu:0"]);
    refused(acquire(&cpu.stream()?, &foreign, scene.event), &["another backend"]);
    refused(cuda::release(&scene.ours, &[&foreign]), &["cpu:0"]);
    refused(cuda::release(&cpu.stream()?, &[&foreign]), &["another backend"]);
    // SAFETY: it is refused.
    refused(unsafe { cuda::record(&mut cpu.command_list(), &[], |_| {}) }, &["another backend"]);
    scene.round(2, &scene.ours)?;
    assert_eq!(scene.read_theirs(), [2; 32]);
    Ok(())
}
