//! Discovery, the settings, and the control functions.

use std::fs;

use sim_hsa_control::{NO_MEMORY, Scope};

use crate::queue::*;
use crate::rig::*;

const OUT_OF_RESOURCES: u32 = 0x1008;

/// The kind and the bandwidth of the link from an agent to a pool.
fn link(agent: u64, pool: u64) -> Option<(u32, u32)> {
    let mut info = [0u32; 16];
    ok!(hsa_amd_agent_memory_pool_get_info(agent, pool, 2, &raw mut info));
    (get!(hsa_amd_agent_memory_pool_get_info(agent, pool, 1)) > 0).then_some((info[5], info[3]))
}

/// How often the emulator's thread has gone to sleep, if there is one.
fn naps() -> Option<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let mut statuses = tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
    let status = statuses.find(|status| status.starts_with("Name:\tsim-hsa\n"))?;
    status.lines().find(|line| line.starts_with("voluntary_ctxt_switches")).map(String::from)
}

tests! {
    fn two_gfx90a_are_linked_by_xgmi_and_reach_the_host_by_pcie() {
        let rig = Rig::new();
        assert_eq!(rig.gpus.len(), 2);
        for &gpu in &rig.gpus {
            let mut name = [0u8; 64];
            ok!(hsa_agent_get_info(gpu, 0, &raw mut name));
            assert_eq!(&name[..7], b"gfx90a\0");
            assert_eq!(link(gpu, rig.pool(rig.cpu, FINE)), Some((2, 32_000)));
        }
        assert_eq!(link(rig.gpus[0], rig.pool(rig.gpus[1], COARSE)), Some((4, 50_000)));
    }

    fn a_setting_takes_the_gpus_away() {
        assert_eq!(Rig::with(&[("SIM_HSA_DEVICES", 0)]).gpus, []);
    }

    fn a_setting_takes_the_link_away() {
        let rig = Rig::with(&[("SIM_HSA_PEER", 0)]);
        assert_eq!(link(rig.gpus[0], rig.pool(rig.gpus[1], COARSE)), None);
        assert_eq!(status!(hsa_amd_agents_allow_access(1, at(&rig.gpus[0]), 0, rig.device(1, 64))), OUT_OF_RESOURCES);
    }

    fn queues_run_out_and_come_back() {
        let rig = Rig::with(&[("SIM_HSA_QUEUES", 3)]);
        let mut handle = 0u64;
        let (first, _second, _elsewhere) = (Queue::new(&rig, 0), Queue::new(&rig, 0), Queue::new(&rig, 1));
        assert_eq!(status!(hsa_queue_create(rig.gpus[0], SIZE, 0, 0, 0, 0, 0, &raw mut handle)), OUT_OF_RESOURCES);
        drop(first);
        Queue::new(&rig, 0).run(&[]);
    }

    fn a_priority_and_a_mask_reach_the_driver() {
        let rig = Rig::new();
        let (_plain, special) = (Queue::new(&rig, 0), Queue::new(&rig, 0));
        ok!(hsa_amd_queue_set_priority(special.handle, 2));
        ok!(hsa_amd_queue_cu_set_mask(special.handle, 32, at(&0b101u32)));
        assert_ne!(status!(hsa_amd_queue_cu_set_mask(special.handle, 32, at(&0x100u32))), 0);
        caught(&["argument"]);
        let seen: Vec<_> = emulator().queues(0).iter().map(|queue| (queue.priority, queue.compute_units, queue.size)).collect();
        assert_eq!(seen, [(0, 0xff, SIZE), (3, 0b101, SIZE)]);
    }

    fn every_doorbell_and_packet_is_counted_even_on_a_held_gpu() {
        let rig = Rig::new();
        let (queue, done) = (Queue::new(&rig, 0), signal(1));
        let empty = queue.dispatch(0, "empty", &[]);
        let (before, hold) = (emulator().activity(0), emulator().hold(0));
        (0..3).for_each(|_| queue.submit(&[empty; 4]));
        queue.submit(&[Packet::barrier_and(ORDERED, &[]).signalling(done)]);
        let counts = emulator().activity(0).since(&before);
        assert_eq!(counts.iter().collect::<Vec<_>>(), [("barriers", 1), ("dispatches", 12), ("doorbells", 4)]);
        pause();
        assert_eq!((load(done), queue.read_index()), (1, 0));
        drop(hold);
        wait(done);
        assert_eq!(queue.read_index(), 13);
    }

    fn an_idle_gpu_does_not_wake() {
        let rig = Rig::new();
        let queue = Queue::new(&rig, 0);
        queue.run(&[]);
        // A poll would wake it ten times in each pause.
        eventually(|| {
            let before = naps().unwrap();
            pause();
            naps().unwrap() == before
        });
    }

    fn shutting_down_leaves_only_what_was_leaked() {
        Rig::new();
        ok!(hsa_shut_down());
        eventually(|| naps().is_none());
        let (before, mut locked) = (emulator().live(), [0u8; 64]);
        ok!(hsa_init());
        get!(hsa_amd_memory_lock(&raw mut locked, 64, 0, 0));
        assert_eq!(emulator().live().since(&before).get("runtime references"), 1);
        ok!(hsa_shut_down());
        assert_eq!(emulator().live().since(&before).iter().collect::<Vec<_>>(), [("locks", 1)]);
    }

    fn the_nth_call_fails_and_no_other() {
        let rig = Rig::new();
        let (mut buffers, mut pointer) = ([[0u8; 64]; 3], 0u64);
        let before = emulator().calls(Scope::Thread);
        emulator().fail(Scope::Thread, Some("hsaKmtRegisterMemoryWithFlags"), 2, NO_MEMORY);
        let locked = buffers.each_mut().map(|buffer| {
            let buffer = buffer.as_mut_ptr();
            status!(hsa_amd_memory_lock(buffer, 64, at(&rig.gpus[0]), 1, &raw mut pointer)) == 0 && status!(hsa_amd_memory_unlock(buffer)) == 0
        });
        assert_eq!((locked, emulator().disarm()), ([true, false, true], 0));
        assert_eq!(emulator().calls(Scope::Thread).since(&before).get("hsaKmtRegisterMemoryWithFlags"), 3);
    }

    fn an_injected_queue_error_reaches_the_callback_and_ends_the_queue() {
        let rig = Rig::new();
        assert!(!emulator().raise_queue_error(0));
        let (queue, other, done) = (Queue::new(&rig, 0), Queue::new(&rig, 1), signal(1));
        assert!(emulator().raise_queue_error(0));
        assert_eq!(queue.error(), 42);
        queue.submit(&[Packet::barrier_and(0, &[]).signalling(done)]);
        other.run(&[]);
        Queue::new(&rig, 0).run(&[]);
        assert_eq!(load(done), 1);
    }

    fn an_injected_memory_fault_stops_that_gpu_alone() {
        let rig = Rig::new();
        let (healthy, lost, done) = (Queue::new(&rig, 0), Queue::new(&rig, 1), signal(1));
        assert!(emulator().raise_memory_fault(1) && !emulator().raise_memory_fault(2));
        assert_eq!(rig.fault()[0], rig.gpus[1]);
        lost.submit(&[Packet::barrier_and(0, &[]).signalling(done)]);
        healthy.run(&[]);
        pause();
        assert_eq!(load(done), 1);
    }
}
