//! Fences and events.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use crossrhi::{ErrorKind, Event, Fence, Memory, SubmitDesc};

use super::gate::{hold, submit, submit_after};
use crate::check::work_executes;
use crate::check::{MIB, eventually, fails, holds, refused};
use crate::kernels::churn;
use crate::{Case, Stop, Target, TestKernel, Verdict, assert_computed_eq, cases, require};

const MOMENT: Duration = Duration::from_millis(5);

pub(crate) fn cases() -> Vec<Case> {
    cases!["fence":
        device(a_timeout_leaves_the_work_running),
        device(a_fence_is_not_done_while_slow_work_runs),
        device(polling_alone_sees_the_end),
        device(waits_may_come_in_any_order_from_any_thread),
        device(one_fence_releases_many_streams),
        device(waiting_for_any_finds_the_one_that_ended),
        device(waiting_for_all_outlasts_a_failure),
        device(a_future_is_woken_with_no_other_call),
        device(fences_can_be_awaited_on_an_executor),
        device(a_fence_keeps_its_outcome_after_its_device),
    ]
}

fn a_timeout_leaves_the_work_running(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.allocate(8, Memory::Device)?;
    let (gate, fence) = hold(&device, |list| list.fill(&buffer, 1u8))?;
    for timeout in [Duration::ZERO, MOMENT] {
        fails(fence.wait_timeout(timeout), ErrorKind::Timeout, &[]);
        assert_eq!(fence.status(), None);
    }
    gate.signal();
    fence.wait_timeout(Duration::MAX - MOMENT)?;
    fence.wait_timeout(Duration::ZERO)?;
    holds(&buffer, &[1; 8], "afterwards")
}

/// Work may end before the first look at it, so it grows until it is caught running.
fn a_fence_is_not_done_while_slow_work_runs(target: &Target) -> Verdict {
    const STEPS: u32 = 20_000;
    require(work_executes(), "no work is slow where nothing executes")?;
    let device = target.open()?;
    let (kernel, buffer) =
        (target.kernel(&device, TestKernel::Churn)?, device.allocate(1024, Memory::Shared)?);
    let (stream, mut expected) = (device.stream()?, 0);
    // A simulated driver ends work after a few polls, however long it is. There, only more tries help.
    let rounds = [(1, STEPS)].into_iter().chain([(1, 10); 100]).chain([4, 16, 64, 256].map(|n| (n, STEPS)));
    let (mut polled, mut timed_out) = (false, false);
    for (dispatches, steps) in rounds {
        let mut list = device.command_list();
        (0..dispatches)
            .try_for_each(|_| list.dispatch(&kernel, &[buffer.slice(..)], &steps.to_ne_bytes(), [4, 1, 1]))?;
        let fence = stream.submit(&list)?;
        polled = polled || !fence.is_done();
        timed_out |=
            fence.wait_timeout(Duration::ZERO).is_err_and(|error| error.kind() == ErrorKind::Timeout);
        fence.wait()?;
        // Read at once: this is stale if the fence ended before its work.
        let seen = buffer.map::<u32>()?.to_vec();
        expected = (0..dispatches * steps).fold(expected, |x, _| churn(x));
        assert_computed_eq!(seen, [expected; 256]);
        if polled && timed_out {
            return Ok(());
        }
    }
    Err(Stop::failed("every fence was done as soon as it was submitted"))
}

fn polling_alone_sees_the_end(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.allocate(MIB, Memory::Device)?;
    let (gate, _) = hold(&device, |list| list.fill(&buffer, 1u8))?;
    let fence = submit(&device, |list| list.fill(buffer.slice(1..), 2u8))?;
    gate.signal();
    eventually("the fence ends", || fence.is_done());
    assert_eq!(fence.status(), Some(Ok(())));
    holds(buffer.slice(..3), &[1, 2, 2], "afterwards")
}

fn waits_may_come_in_any_order_from_any_thread(target: &Target) -> Verdict {
    let device = target.open()?;
    let (buffer, stream, gate) = (device.allocate(32, Memory::Device)?, device.new_stream()?, Event::new());
    let mut fences = Vec::new();
    for n in 0..32 {
        let mut list = device.command_list();
        list.fill(buffer.slice(n..), n as u8)?;
        fences.push(stream.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?);
    }
    let wait = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..100).map(|_| random.usize(..32)).try_for_each(|index| {
            fences[index].wait()?;
            assert!(fences[..=index].iter().all(Fence::is_done), "a stream's fences end in order");
            Ok::<_, Stop>(())
        })
    };
    thread::scope(|scope| {
        let threads = [1, 2, 3, 4].map(|seed| scope.spawn(move || wait(seed)));
        gate.signal();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    holds(&buffer, &(0..32).collect::<Vec<u8>>(), "afterwards")
}

fn one_fence_releases_many_streams(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.allocate(24, Memory::Device)?;
    let (gate, root) = hold(&device, |_| Ok(()))?;
    let branch = |n| {
        submit_after(&device, std::slice::from_ref(&root), |list| list.fill(buffer.slice(n..=n), n as u8))
    };
    let branches: Vec<_> = (0..24).map(branch).collect::<Verdict<_>>()?;
    let joined = submit_after(&device, &branches, |_| Ok(()))?;
    assert!(!joined.is_done());
    gate.signal();
    joined.wait()?;
    assert!(branches.iter().all(Fence::is_done));
    submit_after(&device, &[root.clone(), Fence::done()], |_| Ok(()))?.wait()?;
    holds(&buffer, &(0..24).collect::<Vec<u8>>(), "afterwards")
}

fn waiting_for_any_finds_the_one_that_ended(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.allocate(MIB, Memory::Device)?;
    let ((first, a), (second, b)) =
        (hold(&device, |_| Ok(()))?, hold(&device, |list| list.fill(&buffer, 1u8))?);
    let never = Event::new();
    let fences = [never.fence(), a, b];
    fails(Fence::wait_any_timeout(&fences, MOMENT), ErrorKind::Timeout, &[]);
    let opener = thread::spawn(|| second.signal());
    assert_eq!(Fence::wait_any(&fences)?, 2);
    opener.join().unwrap();
    drop(first);
    assert_eq!(Fence::wait_any(&fences[..2])?, 1);
    fails(fences[1].status().expect("it has ended"), ErrorKind::Cancelled, &[]);
    refused(Fence::wait_any(&[]), &[]);
    Ok(())
}

fn waiting_for_all_outlasts_a_failure(target: &Target) -> Verdict {
    let device = target.open()?;
    let ((first, a), (second, b)) = (hold(&device, |_| Ok(()))?, hold(&device, |_| Ok(()))?);
    let fences = [a, b];
    drop(first);
    fails(Fence::wait_all_timeout(&fences, MOMENT), ErrorKind::Timeout, &[]);
    second.signal();
    fails(Fence::wait_all(&fences), ErrorKind::Cancelled, &[]);
    assert_eq!(fences[1].status(), Some(Ok(())));
    Ok(Fence::wait_all(&[])?)
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

fn poll(fence: &mut Fence, flag: &Arc<Flag>) -> Poll<crossrhi::Result<()>> {
    Pin::new(fence).poll(&mut Context::from_waker(&Waker::from(flag.clone())))
}

fn a_future_is_woken_with_no_other_call(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.allocate(4 * MIB, Memory::Device)?;
    let (gate, fence) = hold(&device, |list| list.fill(&buffer, 1u8))?;
    // Two tasks wait for one fence, and the first has moved from another waker.
    let mut tasks = [(); 2].map(|()| (fence.clone(), Arc::<Flag>::default()));
    assert!(poll(&mut tasks[0].0, &Arc::default()).is_pending());
    assert!(tasks.iter_mut().all(|(fence, flag)| poll(fence, flag).is_pending()));
    gate.signal();
    for (fence, flag) in &mut tasks {
        eventually("the task is woken and ready", || {
            flag.0.swap(false, Ordering::SeqCst) && poll(fence, flag).is_ready()
        });
        assert_eq!(poll(fence, flag), Poll::Ready(Ok(())));
    }
    Ok(())
}

fn fences_can_be_awaited_on_an_executor(target: &Target) -> Verdict {
    let device = target.open()?;
    let (buffer, stream) = (device.allocate(50, Memory::Device)?, device.stream()?);
    let (gate, cancelled) = hold(&device, |_| Ok(()))?;
    pollster::block_on(async {
        for n in 0..50 {
            let mut list = device.command_list();
            list.fill(buffer.slice(n..), n as u8)?;
            stream.submit(&list)?.await?;
        }
        let dropper = thread::spawn(|| drop(gate));
        fails(cancelled.await, ErrorKind::Cancelled, &[]);
        dropper.join().unwrap();
        holds(&buffer, &(0..50).collect::<Vec<u8>>(), "afterwards")
    })
}

fn a_fence_keeps_its_outcome_after_its_device(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.allocate(MIB, Memory::Device)?;
    let good = submit(&device, |list| list.fill(&buffer, 1u8))?;
    let (gate, bad) = hold(&device, |list| list.zero(&buffer))?;
    drop((gate, buffer, device));
    for _ in 0..2 {
        good.wait()?;
        fails(bad.wait(), ErrorKind::Cancelled, &[]);
    }
    Ok(())
}
