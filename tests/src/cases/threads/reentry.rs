//! The application's code, run by CrossRHI, calls CrossRHI again.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use crossrhi::{Access, Buffer, Event, Fence, Memory, Mirror, SubmitDesc, vulkan};
use parking_lot::Mutex;

use super::filling;
use crate::cases::gate::submit;
use crate::check::gives_times;
use crate::check::{holds, refused};
use crate::require;
use crate::{Case, Stop, Target, Verdict, assert_computed_eq, cases};

/// Each of these cases fails by hanging.
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn cases() -> Vec<Case> {
    cases!["threads":
        device(work_that_starts_inside_with_queue_runs_after_it).only("vulkan").per_model().timeout(TIMEOUT),
        device(with_queue_goes_on_while_another_thread_waits_for_the_queue).only("vulkan").per_model().timeout(TIMEOUT),
        device(a_native_command_may_submit_to_its_own_stream).only("vulkan").per_model().timeout(TIMEOUT),
        device(a_waker_may_ask_the_mirror_whose_call_woke_it).per_model().timeout(TIMEOUT),
        device(a_mirror_is_read_back_while_another_thread_uploads_it).per_model().timeout(TIMEOUT),
    ]
}

/// Has `fence` call `callback` from a waker, the first time that it wakes one. Its result arrives in the channel.
pub(in crate::cases) fn on_wake<T: Send + 'static>(
    fence: &Fence,
    callback: impl FnOnce() -> T + Send + 'static,
) -> mpsc::Receiver<T> {
    struct Once(Mutex<Option<Box<dyn FnOnce() + Send>>>);
    impl Wake for Once {
        fn wake(self: Arc<Self>) {
            let callback = self.0.lock().take();
            callback.into_iter().for_each(|callback| callback());
        }
    }
    let (report, result) = mpsc::channel();
    // A future that is dropped lets go of its waker, so the waker keeps it until it is woken.
    let future = Arc::new(Mutex::new(fence.clone()));
    let kept = future.clone();
    let run = move || drop((report.send(callback()), kept));
    let waker = Waker::from(Arc::new(Once(Mutex::new(Some(Box::new(run))))));
    let is_ready = Pin::new(&mut *future.lock()).poll(&mut Context::from_waker(&waker)).is_ready();
    if is_ready {
        waker.wake();
    }
    result
}

fn work_that_starts_inside_with_queue_runs_after_it(target: &Target) -> Verdict {
    let device = target.open()?;
    let (stream, event, buffer) = (device.stream()?, Event::new(), device.allocate(12, Memory::Device)?);
    stream.submit_with(&filling(buffer.slice(..), 1)?, &SubmitDesc::new().after(&event.fence()))?;
    let ticket = vulkan::with_queue(&stream, |_| -> Verdict<_> {
        event.signal();
        let fence = stream.submit(&filling(buffer.slice(4..8), 2)?)?;
        crossrhi::copy(buffer.slice(4..6), buffer.slice(8..10))?;
        assert!(!fence.is_done());
        refused(fence.wait(), &["with_queue"]);
        refused(buffer.to_vec::<u8>(), &["with_queue"]);
        refused(vulkan::with_queue(&stream, |_| ()), &["with_queue"]);
        Ok(buffer.readback_async::<u8>()?)
    })??;
    assert_computed_eq!(*ticket.wait()?, [1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 1, 1]);
    Ok(())
}

/// The other thread holds the stream's own locks while it waits.
fn with_queue_goes_on_while_another_thread_waits_for_the_queue(target: &Target) -> Verdict {
    let device = target.open()?;
    require(gives_times(&device), "the device gives no timestamps")?;
    let (stream, buffer) = (device.new_stream()?, device.buffer_from(&[0u8; 8], Memory::Shared)?);
    let mut timed = device.command_list();
    timed.begin_scope("timed");
    timed.end_scope()?;
    let (first, second) = (filling(buffer.slice(..4), 1)?, filling(buffer.slice(4..), 2)?);
    std::thread::scope(|scope| -> Verdict {
        let earlier = stream.submit(&timed)?;
        let other = vulkan::with_queue(&stream, |_| -> Verdict<_> {
            let other = scope.spawn(|| stream.submit(&first));
            std::thread::sleep(Duration::from_millis(20));
            earlier.status().transpose()?;
            stream.submit(&second)?;
            Ok(other)
        })??;
        Ok(other.join().unwrap().map(drop)?)
    })?;
    holds(&buffer, &[1, 1, 1, 1, 2, 2, 2, 2], "both submissions")
}

fn a_native_command_may_submit_to_its_own_stream(target: &Target) -> Verdict {
    let device = target.open()?;
    let (stream, buffer) = (device.new_stream()?, device.allocate(4, Memory::Device)?);
    let (mut list, inner) =
        (device.command_list(), Mutex::new(Some((stream.clone(), filling(buffer.slice(..), 7)?))));
    let commands = move |_| {
        let (stream, list) = inner.lock().take().expect("it is submitted once");
        stream.submit(&list).expect("a submission does not block");
    };
    // SAFETY: it records nothing.
    unsafe { vulkan::record(&mut list, &[] as &[(&Buffer, Access)], commands) }?;
    stream.submit(&list)?.wait()?;
    holds(&buffer, &[7; 4], "the inner submission")
}

/// Reading a mirror polls the work on its sides, and so can be the call that wakes the work's wakers.
fn a_waker_may_ask_the_mirror_whose_call_woke_it(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    for round in 0..20 {
        let mut mirror = Mirror::<u8>::new(64)?;
        let side = mirror.overwrite(&device)?;
        let (mirror, gate) = (Arc::new(mirror), Event::new());
        submit(&device, |list| list.fill(&side, round))?;
        crate::cases::gate::submit_after(&device, &[gate.fence()], |list| list.fill(&side, round + 1))?;
        let arrived = mirror.read(&other)?;
        let (asked, place) = (mirror.clone(), other.clone());
        let ticket = arrived.readback_async::<u8>()?;
        gate.signal();
        let answer = on_wake(ticket.fence(), move || (asked.is_valid(&place), asked.read(&place).is_ok()));
        while !ticket.fence().is_done() {
            assert!(mirror.is_valid(&other));
        }
        assert_eq!(answer.recv().map_err(Stop::failed)?, (true, true));
        assert_computed_eq!(*ticket.wait()?, [round + 1; 64]);
    }
    Ok(())
}

/// The upload reads the host's side, which the readback is about to replace.
fn a_mirror_is_read_back_while_another_thread_uploads_it(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    let mirror = Mirror::from(vec![0u32; 1 << 18]);
    let (kept, stop) = (mirror.read(&device)?, AtomicBool::new(false));
    let write_and_read = |round: u32| -> Verdict {
        submit(&device, |list| list.fill(&kept, round))?;
        assert_computed_eq!(mirror.read_host()?.last(), Some(&round));
        std::thread::yield_now();
        Ok(())
    };
    std::thread::scope(|scope| {
        let uploads = scope.spawn(|| -> Verdict {
            while !stop.load(Ordering::Relaxed) {
                mirror.read(&other)?;
            }
            Ok(())
        });
        let outcome = (1..40).try_for_each(write_and_read);
        stop.store(true, Ordering::Relaxed);
        outcome.and(uploads.join().unwrap())
    })
}
