//! When work runs, and what orders it.

use std::collections::BTreeSet;
use std::ptr::null_mut;

use crate::rig::*;

const SEEDS: [&[(&str, &str)]; 8] = [
    &[("SIM_CUDA_SEED", "1")],
    &[("SIM_CUDA_SEED", "1")],
    &[("SIM_CUDA_SEED", "2")],
    &[("SIM_CUDA_SEED", "3")],
    &[("SIM_CUDA_SEED", "4")],
    &[("SIM_CUDA_SEED", "5")],
    &[("SIM_CUDA_SEED", "6")],
    &[("SIM_CUDA_SEED", "7")],
];

#[test]
fn a_missing_wait_reads_poison_and_is_a_race() {
    simulate(|| {
        let (producer, consumer, buffer, host) = (stream(), stream(), device(64), pinned(64));
        poke(host, &[0; 64]);
        ok!(cuMemsetD8Async(buffer, 7, 64, producer));
        ok!(cuMemcpyDtoHAsync_v2(host, buffer, 64, consumer));
        ok!(cuStreamSynchronize(consumer));
        assert_eq!(peek(host, 64), [POISON; 64]);
        ok!(cuStreamSynchronize(producer));
        caught(&["race"]);
    });
}

#[test]
fn a_missing_wait_is_a_race_even_if_the_order_was_lucky() {
    simulate(|| {
        let (producer, consumer, buffer, host) = (stream(), stream(), device(64), pinned(64));
        ok!(cuMemsetD8Async(buffer, 7, 64, producer));
        ok!(cuMemcpyDtoHAsync_v2(host, buffer, 64, consumer));
        ok!(cuStreamSynchronize(producer));
        ok!(cuStreamSynchronize(consumer));
        assert_eq!(peek(host, 64), [7; 64]);
        caught(&["race"]);
    });
}

#[test]
fn events_and_host_waits_order_streams() {
    simulate(|| {
        let (a, b, c, buffer, host) = (stream(), stream(), stream(), device(64), pinned(64));
        ok!(cuMemsetD8Async(buffer, 7, 64, a));
        ok!(cuStreamWaitEvent(b, mark(a), 0));
        ok!(cuStreamWaitEvent(c, mark(b), 0));
        ok!(cuMemcpyDtoHAsync_v2(host, buffer, 64, c));
        ok!(cuStreamSynchronize(c));
        assert_eq!(peek(host, 64), [7; 64]);
        ok!(cuMemsetD8Async(buffer, 8, 64, a));
        assert_eq!(read(buffer, 64), [8; 64]);
    });
}

#[test]
fn shared_reads_and_disjoint_writes_do_not_race() {
    simulate(|| {
        let (source, target) = (filled(&[3; 32]), device(64));
        ok!(cuMemcpyDtoDAsync_v2(target, source, 32, stream()));
        ok!(cuMemcpyDtoDAsync_v2(target + 32, source, 32, stream()));
        assert_eq!(read(target, 64), [3; 64]);
    });
}

#[test]
fn a_wait_takes_the_event_as_it_was_at_the_call() {
    simulate(|| {
        let (a, b, host) = (stream(), stream(), pinned(2));
        ok!(cuMemsetD8Async(host as u64, 1, 1, a));
        let event = mark(a);
        ok!(cuStreamWaitEvent(b, event, 0));
        ok!(cuMemsetD8Async(host as u64 + 1, 2, 1, a));
        ok!(cuEventRecord(event, a));
        ok!(cuStreamSynchronize(b));
        assert_eq!(peek(host, 2), [1, POISON]);
    });
}

#[test]
fn queries_are_often_not_ready_then_run_only_what_the_event_needs() {
    simulate(|| {
        let (a, b, host) = (stream(), stream(), pinned(3));
        ok!(cuEventQuery(get!(cuEventCreate(0))));
        let mut refusals = BTreeSet::new();
        for round in 0..64 {
            poke(host, &[255; 3]);
            ok!(cuMemsetD8Async(host as u64, round, 1, a));
            let event = mark(a) as usize;
            ok!(cuMemsetD8Async(host as u64 + 1, round, 1, a));
            ok!(cuMemsetD8Async(host as u64 + 2, round, 1, b));
            let poll =
                move || (0..10).position(|_| cu!(cuEventQuery(event as CUevent)) != CUDA_ERROR_NOT_READY);
            refusals.insert(std::thread::spawn(poll).join().unwrap().unwrap());
            assert_eq!(peek(host, 3), [round, 255, 255]);
            assert!((0..3).any(|_| cu!(cuStreamQuery(b)) == CUDA_SUCCESS));
            assert_eq!(peek(host, 3), [round, 255, round]);
            ok!(cuCtxSynchronize());
        }
        assert_eq!(refusals, BTreeSet::from([0, 1, 2]));
    });
}

#[test]
fn the_seed_picks_the_interleaving() {
    let outputs = spawn(&SEEDS, || {
        enter(0);
        let buffer = device(8);
        for (value, stream) in [(1, stream()), (2, stream())] {
            (0..8).for_each(|byte| ok!(cuMemsetD8Async(buffer + byte, value, 1, stream)));
        }
        println!("winners {:?}", read(buffer, 8));
        caught(&["race"; 8]);
    });
    let Some(outputs) = outputs else { return };
    let winners = |output| passed(output).lines().find(|line| line.contains("winners")).unwrap().to_owned();
    let winners: Vec<_> = outputs.iter().map(winners).collect();
    assert_eq!(winners[0], winners[1]);
    assert!(BTreeSet::from_iter(&winners).len() > 2, "{winners:?}");
}

#[test]
fn the_legacy_stream_orders_with_blocking_streams_only() {
    simulate(|| {
        let (blocking, buffer, host) = (get!(cuStreamCreate(0)), device(4), pinned(4));
        ok!(cuMemsetD8Async(buffer, 1, 4, blocking));
        ok!(cuMemsetD8Async(buffer, 2, 2, null_mut()));
        ok!(cuMemcpyDtoHAsync_v2(host, buffer, 4, blocking));
        ok!(cuStreamSynchronize(blocking));
        assert_eq!(peek(host, 4), [2, 2, 1, 1]);

        // The synchronous upload returns before it lands.
        let other = stream();
        ok!(cuMemcpyHtoD_v2(buffer, [9u8; 4].as_ptr().cast(), 4));
        ok!(cuMemcpyDtoHAsync_v2(host, buffer, 4, other));
        ok!(cuStreamSynchronize(other));
        assert_eq!(peek(host, 4), [2, 2, 1, 1]);
        assert_eq!(read(buffer, 4), [9; 4]);
        caught(&["race"]);
    });
}

#[test]
fn a_destroyed_stream_finishes_and_is_not_confused_with_the_next() {
    simulate(|| {
        let (first, buffer) = (stream(), device(8));
        ok!(cuMemsetD8Async(buffer, 1, 8, first));
        ok!(cuStreamDestroy_v2(first));
        refused!(cuStreamSynchronize(first), CUDA_ERROR_INVALID_HANDLE, "handle");
        ok!(cuMemsetD8Async(buffer, 1, 4, stream()));
        assert_eq!(read(buffer, 8), [1; 8]);
        caught(&["race"]);
    });
}

#[test]
fn time_is_known_only_between_finished_timed_events() {
    simulate(|| {
        let (stream, buffer, mut time) = (stream(), device(1 << 20), 0.0);
        let start = mark(stream);
        ok!(cuMemsetD8Async(buffer, 1, 1 << 20, stream));
        let (end, untimed) = (mark(stream), get!(cuEventCreate(2)));
        ok!(cuEventRecord(untimed, stream));
        assert_eq!(cu!(cuEventElapsedTime(&mut time, start, end)), CUDA_ERROR_NOT_READY);
        ok!(cuEventSynchronize(untimed));
        assert!(get!(cuEventElapsedTime(start, end)) > 0.0);
        refused!(cuEventElapsedTime(&mut time, start, untimed), CUDA_ERROR_INVALID_HANDLE, "handle");
        let unrecorded = get!(cuEventCreate(0));
        refused!(cuEventElapsedTime(&mut time, start, unrecorded), CUDA_ERROR_INVALID_HANDLE, "handle");
    });
}
