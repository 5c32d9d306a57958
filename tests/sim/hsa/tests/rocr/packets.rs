//! The packet processor.

use crate::queue::*;
use crate::rig::*;

// Statuses of a queue's callback.
const APERTURE: u32 = 41;
const ARGUMENT: u32 = 0x1001;
const ALLOCATION: u32 = 0x1003;
const FORMAT: u32 = 0x1009;
const DIMENSIONS: u32 = 0x100D;
const CODE: u32 = 0x1010;
const EXCEPTION: u32 = 0x1016;

tests! {
    fn a_chain_of_dispatches_wraps_around_the_ring() {
        let rig = Rig::new();
        let (queue, data) = (Queue::new(&rig, 1), rig.host(&words(0)));
        let step = queue.add(BARRIER | ACQUIRE_AGENT | RELEASE_AGENT, data, data, 1);
        (0..40).for_each(|_| queue.submit(&[step; 5]));
        queue.run(&[]);
        assert_eq!(bytes(data, 256), words(200));
    }

    fn each_malformed_packet_is_a_queue_error_and_never_completes() {
        let rig = Rig::new();
        // The word to change, the bits to flip in it, and the result.
        let flaws = [
            (0, 2, FORMAT, "vendor"),
            (0, 6, FORMAT, "type 4"),
            (0, 3 << 9, FORMAT, "scope"),
            (0, 1 << 15, FORMAT, "reserved"),
            (13, 1, FORMAT, "reserved"),
            (10, 8, FORMAT, "aligned"),
            (0, 1 << 16, DIMENSIONS, "0 dimensions"),
            (4, 2, DIMENSIONS, "[64, 3, 1]"),
            (3, 64, DIMENSIONS, "smaller"),
            (1, 64, ARGUMENT, "work-items"),
            (1, 1024, ARGUMENT, "work-items"),
            (7, 65_540, ALLOCATION, "group memory"),
            (8, 4, CODE, "kernel object"),
        ];
        for (word, bits, status, reason) in flaws {
            let (queue, done) = (Queue::new(&rig, 0), signal(1));
            let mut packet = queue.dispatch(0, "empty", &[]).signalling(done);
            packet.0[word] ^= bits;
            // A vendor's packet with this dispatch's dimensions would be ROCr's own.
            packet.0[0] &= if reason == "vendor" { 0xffff } else { !0 };
            queue.submit(&[packet]);
            assert_eq!((queue.error(), load(done)), (status, 1), "{reason}");
            let message = caught(&["packet"]);
            assert!(message.contains(reason), "{message}");
        }
    }

    fn a_dependency_must_be_a_signal() {
        let rig = Rig::new();
        let queue = Queue::new(&rig, 0);
        queue.submit(&[Packet::barrier_and(0, &[rig.host(&[0; 64])])]);
        assert_eq!(queue.error(), FORMAT);
        caught(&["packet"]);
    }

    fn a_trap_is_a_queue_error_and_no_misuse() {
        let rig = Rig::new();
        let queue = Queue::new(&rig, 0);
        queue.submit(&[queue.dispatch(0, "trap_now", &[])]);
        assert_eq!(queue.error(), EXCEPTION);
    }

    fn a_kernel_that_leaves_its_group_memory_is_a_queue_error() {
        let rig = Rig::new();
        let (queue, data) = (Queue::new(&rig, 0), rig.host(&words(1)));
        let mut packet = queue.dispatch(ORDERED, "reduce", &[data, data, 64]);
        packet.0[7] = 256;
        queue.run(&[packet]);
        assert_eq!(bytes(data, 1), [64]);
        packet.0[7] = 252;
        queue.submit(&[packet]);
        assert_eq!(queue.error(), APERTURE);
        caught(&["kernel"]);
    }

    fn nothing_runs_without_a_doorbell_nor_past_an_unwritten_slot() {
        let rig = Rig::new();
        let (queue, done) = (Queue::new(&rig, 0), signal(2));
        let (packet, first, second) = (Packet::barrier_and(0, &[]).signalling(done), queue.reserve(), queue.reserve());
        queue.write(second, packet);
        queue.ring(second);
        pause();
        assert_eq!(load(done), 2);
        queue.write(first, packet);
        wait(done);
        queue.write(queue.reserve(), packet);
        pause();
        assert_eq!(load(done), 0);
    }

    fn ringing_with_the_write_index_is_reported() {
        let rig = Rig::new();
        let (queue, done) = (Queue::new(&rig, 0), signal(1));
        queue.write(queue.reserve(), Packet::barrier_and(0, &[]).signalling(done));
        queue.ring(1);
        wait(done);
        caught(&["doorbell"]);
    }

    fn overrunning_a_full_queue_is_reported() {
        let rig = Rig::new();
        let (queue, hold) = (Queue::new(&rig, 0), emulator().hold(0));
        queue.submit(&[Packet::barrier_and(0, &[]); SIZE as usize]);
        emulator().activity(0);
        queue.write(queue.reserve(), Packet::barrier_and(BARRIER, &[]));
        queue.ring(SIZE);
        drop(hold);
        assert_eq!(queue.error(), FORMAT);
        caught(&["doorbell", "packet"]);
    }

    fn changing_the_arguments_of_a_pending_dispatch_is_reported() {
        let rig = Rig::new();
        let (queue, data) = (Queue::new(&rig, 0), rig.host(&words(0)));
        let (packet, hold) = (queue.add(ORDERED, data, data, 1), emulator().hold(0));
        queue.submit(&[packet]);
        emulator().activity(0);
        bytes(u64::from(packet.0[10]) | u64::from(packet.0[11]) << 32, 33)[32] = 7;
        drop(hold);
        queue.run(&[]);
        caught(&["kernarg"]);
        assert_eq!(bytes(data, 256), words(7));
    }

    fn scratch_memory_is_asked_for_once_unless_it_is_large() {
        let rig = Rig::new();
        let queue = Queue::new(&rig, 0);
        for (private_bytes, requests) in [(1024, 1), (1024, 0), (64 << 10, 3)] {
            let (rows, before) = (rig.host(&[2u32, 1].map(u32::to_le_bytes).concat().repeat(64)), emulator().activity(0));
            let mut packet = queue.dispatch(ORDERED, "sort_rows", &[rows, 2]);
            packet.0[6] = private_bytes;
            queue.run(&[packet; 3]);
            assert_eq!(bytes(rows, 512), [1u32, 2].map(u32::to_le_bytes).concat().repeat(64));
            assert_eq!(emulator().activity(0).since(&before).get("scratch requests"), requests);
        }
    }

    fn packets_are_timed_only_with_profiling() {
        let rig = Rig::new();
        let (queue, [untimed, first, second]) = (Queue::new(&rig, 0), [1; 3].map(signal));
        let empty = queue.dispatch(ORDERED, "empty", &[]);
        queue.run(&[empty.signalling(untimed)]);
        assert_eq!(bytes(untimed + 32, 16), [0; 16]);
        ok!(hsa_amd_profiling_set_profiler_enabled(queue.handle, 1));
        let mut times = [[get!(hsa_system_get_info(2)); 2]; 4];
        queue.run(&[empty.signalling(first), Packet::barrier_and(ORDERED, &[]).signalling(second)]);
        ok!(hsa_amd_profiling_get_dispatch_time(rig.gpus[0], first, &raw mut times[1]));
        ok!(hsa_amd_profiling_get_dispatch_time(rig.gpus[0], second, &raw mut times[2]));
        times[3][0] = get!(hsa_system_get_info(2));
        assert!(times.as_flattened()[1..7].is_sorted_by(|a, b| a < b), "{times:?}");
    }
}
