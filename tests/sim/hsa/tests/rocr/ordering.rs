//! Barriers, signals and fences: what orders work, and what happens without it.

use std::collections::BTreeSet;

use crate::queue::*;
use crate::rig::*;

/// Submits with both GPUs held, so that nothing is ordered by having ended early.
fn held<T>(submit: impl FnOnce() -> T) -> T {
    let _holds = [0, 1].map(|gpu| emulator().hold(gpu));
    submit()
}

/// Runs a producer and a consumer with these headers in one queue, and returns the consumer's first word.
fn produce_and_consume(rig: &Rig, producer: u32, consumer: u32) -> u8 {
    let (queue, between, out) = (Queue::new(rig, 0), rig.device(0, 256), rig.host(&words(0)));
    queue.run(&[queue.add(producer, rig.host(&words(1)), between, 1), queue.add(consumer, between, out, 1)]);
    bytes(out, 1)[0]
}

tests! {
    fn a_missing_barrier_is_a_race_in_either_order_and_both_happen() {
        let (rig, mut outcomes) = (Rig::new(), BTreeSet::new());
        for _ in 0..32 {
            assert_eq!(produce_and_consume(&rig, FENCED, ORDERED), 3);
            caught(&[]);
            outcomes.insert(produce_and_consume(&rig, FENCED, FENCED));
            caught(&["race"]);
        }
        assert_eq!(outcomes, BTreeSet::from([3, POISON + 1]));
    }

    fn dispatches_that_only_read_the_same_bytes_need_no_barrier() {
        let rig = Rig::new();
        let (queue, from, to) = (Queue::new(&rig, 0), rig.host(&words(5)), rig.device(0, 20 * 256));
        queue.run(&(0..20).map(|part| queue.add(FENCED, from, to + 256 * part, 1)).collect::<Vec<_>>());
        assert_eq!(rig.read(0, to, 20 * 256, &[]), words(6).repeat(20));
    }

    fn a_dispatch_needs_a_barrier_packet_to_follow_a_copy() {
        let rig = Rig::new();
        let (queue, host, device, out) = (Queue::new(&rig, 0), rig.host(&words(1)), rig.device(0, 256), rig.host(&words(0)));
        for (waits, misuse) in [(1, &[][..]), (0, &["race"])] {
            let (consumer, done) = (queue.add(ORDERED, device, out, 1), signal(1));
            let copied = held(|| {
                let copied = rig.upload(host, device, 256, &[]);
                queue.submit(&[Packet::barrier_and(0, &[copied][..waits]), consumer.signalling(done)]);
                copied
            });
            [copied, done].into_iter().for_each(wait);
            caught(misuse);
            assert_eq!(bytes(out, 256), words(2));
        }
    }

    fn copies_of_one_engine_are_in_order_only_when_chained() {
        let rig = Rig::new();
        let (host, device) = (rig.host(&words(1)), rig.device(0, 512));
        for (waits, offset, misuse) in [(1, 0, &[][..]), (0, 256, &[]), (0, 255, &["race"])] {
            let both = held(|| {
                let first = rig.upload(host, device, 256, &[]);
                [first, rig.upload(host, device + offset, 256, &[first][..waits])]
            });
            both.into_iter().for_each(wait);
            caught(misuse);
        }
    }

    fn a_signal_without_the_barrier_bit_does_not_speak_for_earlier_packets() {
        let rig = Rig::new();
        let (queue, host, device) = (Queue::new(&rig, 0), rig.host(&words(1)), rig.device(0, 256));
        for (header, misuse) in [(ORDERED, &[][..]), (FENCED, &["race"])] {
            let (reader, read) = (queue.add(ORDERED, device, rig.device(0, 256), 0), signal(1));
            wait(held(|| {
                queue.submit(&[reader, Packet::barrier_and(header, &[]).signalling(read)]);
                rig.upload(host, device, 256, &[read])
            }));
            queue.run(&[]);
            caught(misuse);
        }
    }

    fn the_host_orders_work_by_waiting_and_by_opening_a_gate() {
        let rig = Rig::new();
        let (queue, host, device, gate) = (Queue::new(&rig, 0), rig.host(&words(1)), rig.device(0, 256), signal(1));
        queue.submit(&[Packet::barrier_and(0, &[gate]), queue.add(ORDERED, device, device, 1)]);
        wait(rig.upload(host, device, 256, &[]));
        store(gate, 0);
        queue.run(&[]);
        assert_eq!(rig.read(0, device, 256, &[]), words(2));
    }

    fn barrier_and_waits_for_all_and_barrier_or_for_one() {
        let rig = Rig::new();
        let (queue, gates, [any, all]) = (Queue::new(&rig, 0), [1; 5].map(signal), [1; 2].map(signal));
        let mut or = Packet::barrier_and(0, &gates).signalling(any);
        or.0[0] = 5;
        queue.submit(&[or, Packet::barrier_and(0, &gates).signalling(all)]);
        pause();
        assert_eq!(load(any), 1);
        gates[..4].iter().for_each(|&gate| store(gate, 0));
        wait(any);
        pause();
        assert_eq!(load(all), 1);
        store(gates[4], 0);
        wait(all);
    }

    fn a_copy_that_waits_blocks_its_engine() {
        let rig = Rig::new();
        let (host, device, gate) = (rig.host(&words(1)), rig.device(0, 512), signal(1));
        let (gated, later) = (rig.upload(host, device, 256, &[gate]), rig.upload(host, device + 256, 256, &[]));
        pause();
        assert_eq!([gated, later].map(load), [1, 1]);
        store(gate, 0);
        [gated, later].into_iter().for_each(wait);
    }

    fn reusing_a_signal_before_its_waiter_has_started_is_reported() {
        let rig = Rig::new();
        let (queue, host, device, hold) = (Queue::new(&rig, 1), rig.host(&words(1)), rig.device(0, 256), emulator().hold(1));
        let copied = rig.upload(host, device, 256, &[]);
        queue.submit(&[Packet::barrier_and(0, &[copied])]);
        wait(copied);
        emulator().activity(1);
        store(copied, 1);
        drop(hold);
        queue.run(&[]);
        caught(&["signal"]);
    }

    fn dispatches_of_one_gpu_need_fences_of_agent_scope() {
        let rig = Rig::new();
        assert_eq!(produce_and_consume(&rig, RELEASE_AGENT, BARRIER | ACQUIRE_AGENT), 3);
        caught(&[]);
        produce_and_consume(&rig, 0, BARRIER | ACQUIRE_AGENT);
        assert!(caught(&["fence"]).contains("a release of Agent scope"));
        produce_and_consume(&rig, RELEASE_AGENT, BARRIER);
        assert!(caught(&["fence"]).contains("an acquire of Agent scope"));
    }

    fn copies_need_fences_of_system_scope_on_both_sides() {
        let rig = Rig::new();
        let (queue, host) = (Queue::new(&rig, 0), rig.host(&words(1)));
        for (header, lack) in [(FENCED, ""), (ACQUIRE_AGENT | RELEASE_SYSTEM, "an acquire"), (ACQUIRE_SYSTEM | RELEASE_AGENT, "a release")] {
            let (device, done) = (rig.device(0, 256), signal(1));
            wait(rig.upload(host, device, 256, &[]));
            // The fences of ROCr's own kernel do not count.
            ok!(hsa_amd_memory_fill(rig.device(0, 4), 0, 1));
            queue.submit(&[queue.add(header, device, device, 1).signalling(done)]);
            assert_eq!(rig.read(0, device, 256, &[done]), words(2));
            assert!(caught(&["fence"][..lack.len().min(1)]).contains(lack));
        }
    }

    fn the_host_sees_a_kernels_writes_only_after_a_release_of_system_scope() {
        let rig = Rig::new();
        let (queue, data, done) = (Queue::new(&rig, 0), rig.host(&words(1)), signal(1));
        queue.submit(&[queue.add(ACQUIRE_SYSTEM | RELEASE_AGENT, data, data, 1).signalling(done)]);
        wait(done);
        assert_eq!(bytes(data, 256), [POISON; 256]);
        queue.run(&[queue.add(BARRIER | ACQUIRE_AGENT, data, data, 1)]);
        assert_eq!(bytes(data, 256), words(3));
    }

    fn a_kernel_sees_the_hosts_writes_only_after_an_acquire_of_system_scope() {
        let rig = Rig::new();
        let (queue, data, out, done) = (Queue::new(&rig, 0), rig.host(&[0; 512]), rig.device(0, 256), signal(0));
        for (changed, acquire, misuse) in [(0, ACQUIRE_AGENT, &[][..]), (256, ACQUIRE_AGENT, &[]), (255, ACQUIRE_SYSTEM, &[]), (255, ACQUIRE_AGENT, &["fence"])] {
            bytes(data, 512)[changed] += 1;
            store(done, 1);
            queue.submit(&[queue.add(acquire | RELEASE_SYSTEM, data, out, 0).signalling(done)]);
            wait(done);
            caught(misuse);
        }
    }

    fn a_higher_priority_runs_first() {
        let rig = Rig::with(&[("SIM_HSA_DELAY", 0)]);
        let (queues, count) = ([Queue::new(&rig, 0), Queue::new(&rig, 0)], [10; 2].map(signal));
        ok!(hsa_amd_queue_set_priority(queues[1].handle, 2));
        let mut times = [[0u64; 2]; 2];
        let firsts = [1; 2].map(signal);
        held(|| {
            for (index, queue) in queues.iter().enumerate() {
                ok!(hsa_amd_profiling_set_profiler_enabled(queue.handle, 1));
                let empty = queue.dispatch(BARRIER, "empty", &[]);
                queue.submit(&[&[empty.signalling(firsts[index])], &[empty.signalling(count[index]); 10][..]].concat());
            }
        });
        count.into_iter().for_each(wait);
        ok!(hsa_amd_profiling_get_dispatch_time(rig.gpus[0], count[1], &raw mut times[0]));
        ok!(hsa_amd_profiling_get_dispatch_time(rig.gpus[0], firsts[0], &raw mut times[1]));
        assert!(times.as_flattened().is_sorted(), "{times:?}");
    }
}
