//! Calls from inside other runtimes' tasks, large enough for the host to copy on several threads.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use crossrhi::{Memory, Mirror};

use crate::caller::{Caller, Job};
use crate::check::{MIB, holds, noise, same_bytes};
use crate::{Case, Stop, Target, Verdict, assert_computed_eq, cases};

/// More than the largest pool has threads, so that a thread which waits finds another task to take.
const TASKS: usize = 10;
const SIZE: u64 = 2 * MIB;

pub(super) fn cases() -> Vec<Case> {
    cases!["threads":
        device(tasks_read_one_mirror_on_the_host).per_model().timeout(Duration::from_secs(60)),
        device(tasks_upload_to_one_buffer).per_model().timeout(Duration::from_secs(60)),
        device(no_call_runs_another_task_while_it_waits).per_model(),
        device(tokio_tasks_await_fences_and_tickets).per_model(),
    ]
}

fn tasks(work: impl Fn() -> Verdict + Send + Sync + 'static) -> Vec<Job> {
    std::iter::repeat_n(Arc::new(work), TASKS).map(|work| Box::new(move || work()) as Job).collect()
}

fn tasks_read_one_mirror_on_the_host(target: &Target) -> Verdict {
    let (device, bytes) = (target.open()?, Arc::new(noise(1, SIZE)));
    let buffer = device.buffer_from(&bytes, Memory::Shared)?;
    Caller::ALL.into_iter().try_for_each(|caller| {
        let (mut mirror, bytes) = (Mirror::<u8>::new(SIZE as usize)?, bytes.clone());
        mirror.adopt(buffer.clone())?;
        let read = move || {
            same_bytes(&mirror.read_host()?, &bytes, format_args!("read by {caller:?}"));
            Ok(())
        };
        caller.run(std::slice::from_ref(&device), tasks(read))
    })
}

fn tasks_upload_to_one_buffer(target: &Target) -> Verdict {
    let device = target.open()?;
    (0..).zip(Caller::ALL).try_for_each(|(seed, caller)| {
        let (buffer, bytes) = (device.allocate(SIZE, Memory::Shared)?, Arc::new(noise(seed, SIZE)));
        let (shared, data) = (buffer.clone(), bytes.clone());
        caller.run(std::slice::from_ref(&device), tasks(move || Ok(shared.upload(0, &data)?)))?;
        holds(&buffer, &bytes, format_args!("written by {caller:?}"))
    })
}

/// A task that starts inside another's call would find that call's locks, claims and staging memory taken.
fn no_call_runs_another_task_while_it_waits(target: &Target) -> Verdict {
    thread_local!(static IN_A_CALL: Cell<bool> = const { Cell::new(false) });
    let (device, bytes) = (target.open()?, noise(1, SIZE));
    let devices = [device.clone()];
    let there_and_back = move || {
        if IN_A_CALL.replace(true) {
            return Err(Stop::failed("a task has started inside another's call"));
        }
        for memory in [Memory::Shared, Memory::Device] {
            holds(&device.buffer_from(&bytes, memory)?, &bytes, format_args!("{memory:?}"))?;
        }
        IN_A_CALL.set(false);
        Ok(())
    };
    Caller::Rayon(2).run(&devices, tasks(there_and_back))
}

fn tokio_tasks_await_fences_and_tickets(target: &Target) -> Verdict {
    let device = target.open()?;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().map_err(Stop::failed)?;
    let start = |value: u8| {
        let device = device.clone();
        runtime.spawn(async move {
            let buffer = device.allocate(64, Memory::Device)?;
            device.stream()?.submit(&super::filling(buffer.slice(..), value)?)?.await?;
            assert_computed_eq!(*buffer.readback_async::<u8>()?.await?, [value; 64]);
            Ok(())
        })
    };
    let tasks: Vec<_> = (0..TASKS as u8).map(start).collect();
    tasks.into_iter().try_for_each(|task| runtime.block_on(task).map_err(Stop::failed)?)
}
