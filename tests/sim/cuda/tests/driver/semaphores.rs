//! Another driver's timeline semaphores.

use std::os::fd::IntoRawFd;
use std::ptr::null_mut;
use std::thread;

use sim_model::exported::Exported;
use sim_model::timeline::Timeline;

use crate::rig::*;

const TIMELINE: CUexternalSemaphoreHandleType =
    CUexternalSemaphoreHandleType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD;

fn described(fd: i32, type_: CUexternalSemaphoreHandleType) -> CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
    let mut desc = CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
        type_,
        handle: cu!(std::mem::zeroed()),
        flags: 0,
        reserved: [0; 16],
    };
    desc.handle.fd = fd;
    desc
}

/// A timeline as the other driver has it, as CUDA has it, and the descriptor that CUDA took.
pub(crate) fn shared() -> (Timeline, CUexternalSemaphore, i32) {
    let (timeline, fd) = Timeline::create().unwrap();
    let fd = fd.into_raw_fd();
    (timeline, get!(cuImportExternalSemaphore(&described(fd, TIMELINE))), fd)
}

pub(crate) fn wait(semaphore: CUexternalSemaphore, value: u64, stream: CUstream) -> CUresult {
    let mut wait: CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS = cu!(std::mem::zeroed());
    wait.params.fence.value = value;
    cu!(cuWaitExternalSemaphoresAsync(&semaphore, &wait, 1, stream))
}

fn signal(semaphore: CUexternalSemaphore, value: u64, stream: CUstream) -> CUresult {
    let mut signal: CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS = cu!(std::mem::zeroed());
    signal.params.fence.value = value;
    cu!(cuSignalExternalSemaphoresAsync(&semaphore, &signal, 1, stream))
}

#[test]
fn a_wait_holds_its_own_stream_until_the_value_comes() {
    simulate(|| {
        let ((timeline, semaphore, _), held, other, host) = (shared(), stream(), stream(), pinned(2));
        ok!(wait(semaphore, 5, held));
        ok!(cuMemsetD8Async(host as u64, 1, 1, held));
        ok!(cuMemsetD8Async(host as u64 + 1, 2, 1, other));
        ok!(cuStreamSynchronize(other));
        timeline.raise(4);
        assert_eq!([(); 9].map(|()| cu!(cuStreamQuery(held))), [CUDA_ERROR_NOT_READY; 9]);
        assert_eq!(peek(host, 2), [POISON, 2]);

        // Other threads can call the driver while one waits in it.
        let before = simulator().calls(sim_cuda_control::Scope::Process);
        let signaller = thread::spawn(move || {
            while simulator().calls(sim_cuda_control::Scope::Process).since(&before).total() == 0 {
                thread::yield_now();
            }
            timeline.raise(6);
        });
        ok!(cuStreamSynchronize(held));
        assert_eq!(peek(host, 2), [1, 2]);
        signaller.join().unwrap();
    });
}

#[test]
fn a_signal_follows_the_work_before_it_and_must_raise_the_value() {
    simulate(|| {
        let ((timeline, semaphore, _), stream) = (shared(), stream());
        ok!(wait(shared().1, 0, stream));
        ok!(signal(semaphore, 3, stream));
        assert_eq!(timeline.value(), 0);
        ok!(cuStreamSynchronize(stream));
        assert_eq!(timeline.value(), 3);
        ok!(signal(semaphore, 3, stream));
        ok!(cuStreamSynchronize(stream));
        caught(&["argument"]);
    });
}

#[test]
fn a_semaphore_orders_only_the_work_around_it() {
    simulate(|| {
        let (semaphore, memory, first, second) = (shared().1, device(4), stream(), stream());
        for (value, kinds) in [(1, &[][..]), (2, &["race"])] {
            ok!(cuMemsetD8Async(memory, 1, 4, first));
            ok!(signal(semaphore, value, first));
            if value == 2 {
                ok!(cuMemsetD8Async(memory, 1, 4, first));
            }
            ok!(wait(semaphore, value, second));
            ok!(cuMemsetD8Async(memory, 2, 4, second));
            ok!(cuCtxSynchronize());
            caught(kinds);
        }
    });
}

#[test]
fn only_a_timelines_descriptor_is_taken() {
    simulate(|| {
        let attempt = |fd, kind| cu!(cuImportExternalSemaphore(&mut null_mut(), &described(fd, kind)));
        let memory = Exported::create(8).unwrap().1.into_raw_fd();
        let timeline = Timeline::create().unwrap().1.into_raw_fd();
        let binary = CUexternalSemaphoreHandleType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD;
        assert_eq!(attempt(memory, TIMELINE), CUDA_ERROR_INVALID_VALUE);
        refused!(attempt(timeline, binary), CUDA_ERROR_NOT_SUPPORTED, "unsupported");
        refused!(attempt(999, TIMELINE), CUDA_ERROR_INVALID_HANDLE, "handle");
        assert!(is_open(memory) && is_open(timeline));

        let (_, semaphore, fd) = shared();
        ok!(cuDestroyExternalSemaphore(semaphore));
        assert!(!is_open(fd));
        let (_, semaphore, fd) = shared();
        cu!(libc::close(fd));
        ok!(cuDestroyExternalSemaphore(semaphore));
        caught(&["handle"]);
    });
}

#[test]
fn a_semaphore_keeps_to_its_context_and_outlasts_its_work() {
    simulate(|| {
        let (semaphore, own) = (shared().1, stream());
        enter(1);
        refused!(wait(semaphore, 0, stream()), CUDA_ERROR_INVALID_CONTEXT, "context");
        enter(0);
        ok!(signal(semaphore, 1, own));
        ok!(cuDestroyExternalSemaphore(semaphore));
        caught(&["in-use"]);
        refused!(signal(semaphore, 2, own), CUDA_ERROR_INVALID_HANDLE, "handle");
    });
}

#[test]
fn a_wait_excuses_only_the_sources_that_the_other_driver_may_write() {
    simulate(|| {
        let (staging, own, buffer) = (pinned(8), pages(1), device(8));
        ok!(cuMemHostRegister_v2(own, 4096, PORTABLE_MAPPED));
        let changed = &["source-changed"][..];
        let rounds = [
            (own, true, false, &[][..]),
            (own, true, true, changed),
            (own, false, false, changed),
            (staging, true, false, changed),
        ];
        for (byte, (source, follows, signalled, kinds)) in (1..).zip(rounds) {
            let ((timeline, semaphore, _), held) = (shared(), stream());
            let copying = if follows { held } else { stream() };
            timeline.raise(signalled.into());
            ok!(wait(semaphore, 1, held));
            ok!(cuMemcpyHtoDAsync_v2(buffer, source, 8, copying));
            poke(source, &[byte; 8]);
            timeline.raise(1);
            ok!(cuStreamSynchronize(held));
            ok!(cuStreamSynchronize(copying));
            caught(kinds);
        }
    });
}
