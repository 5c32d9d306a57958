//! The calls that wait for the whole card, and those that never do.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::kernels::{launch, load, module};
use crate::rig::*;
use crate::semaphores::{shared, wait};

/// Whether `call` blocks in the driver. If it does, another thread ends that with `release`.
fn stalls(call: impl FnOnce(), release: impl FnOnce() + Send) -> bool {
    let returned = AtomicBool::new(false);
    thread::scope(|scope| {
        let releaser = scope.spawn(|| {
            while simulator().stalled_calls() == 0 && !returned.load(Ordering::SeqCst) {
                thread::yield_now();
            }
            let stalled = simulator().stalled_calls() == 1;
            release();
            stalled
        });
        call();
        returned.store(true, Ordering::SeqCst);
        releaser.join().unwrap()
    })
}

/// Frees of idle objects on the current card, each with whether its object is host memory.
fn frees() -> [(bool, Box<dyn FnOnce()>); 5] {
    let (memory, managed, module) = (device(4), get!(cuMemAllocManaged(4, 1)), module().0);
    let (host, own) = (pinned(4), pages(1));
    ok!(cuMemHostRegister_v2(own, 4096, PORTABLE_MAPPED));
    [
        (false, Box::new(move || ok!(cuMemFree_v2(memory)))),
        (false, Box::new(move || ok!(cuMemFree_v2(managed)))),
        (false, Box::new(move || ok!(cuModuleUnload(module)))),
        (true, Box::new(move || ok!(cuMemFreeHost(host)))),
        (true, Box::new(move || ok!(cuMemHostUnregister(own)))),
    ]
}

/// Whether `call`, made on card 0, blocks while a stream of `card` waits for a semaphore.
fn stalls_behind(card: i32, call: impl FnOnce()) -> bool {
    enter(card);
    let (timeline, semaphore, _) = shared();
    ok!(wait(semaphore, 1, stream()));
    enter(0);
    stalls(call, || _ = timeline.raise(1))
}

#[test]
fn freeing_and_loading_wait_for_streams_that_have_nothing_to_do_with_them() {
    simulate(|| {
        for card in 0..2 {
            for (index, (is_host, free)) in frees().into_iter().enumerate() {
                assert_eq!(stalls_behind(card, free), card == 0 || is_host, "free {index}, card {card}");
            }
        }
        assert!(stalls_behind(0, || _ = load()));
        assert!(!stalls_behind(0, || _ = device(4)));
    });
}

#[test]
fn a_test_can_hold_every_free() {
    simulate(|| {
        for (index, (_, free)) in frees().into_iter().enumerate() {
            let held = simulator().hold_frees();
            assert!(stalls(free, || drop(held)), "free {index}");
        }
    });
}

#[test]
fn a_query_does_not_run_a_long_backlog() {
    simulate(|| {
        let (add, stream, words) = (load(), stream(), pinned(256));
        poke(words, &[0; 256]);
        (0..2000).for_each(|_| ok!(launch(add, stream, words as u64, 64, 1)));
        while peek(words, 4) == [0; 4] {
            assert_eq!(cu!(cuStreamQuery(stream)), CUDA_ERROR_NOT_READY);
        }
        while cu!(cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY {}
        assert_eq!(peek(words, 4), 2000u32.to_ne_bytes());
    });
}
