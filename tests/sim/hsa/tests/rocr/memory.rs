//! The page table.

use std::io;
use std::os::fd::AsRawFd;

use crate::queue::*;
use crate::rig::*;

/// Requires a fault of GPU 0 at `address`, for this reason, and that the work never ends.
#[track_caller]
fn faults(rig: &Rig, done: u64, address: u64, reason: &str) {
    assert_eq!(rig.fault(), [rig.gpus[0], address]);
    let message = caught(&["access"]);
    assert!(message.contains(reason), "{message}");
    assert_eq!(load(done), 1);
}

tests! {
    fn fresh_memory_is_poisoned() {
        let rig = Rig::new();
        assert_eq!(bytes(rig.allocate(rig.cpu, COARSE, 5000), 5000), [POISON; 5000]);
        assert_eq!(rig.read(1, rig.device(1, 200_000), 200_000, &[]), [POISON; 200_000]);
    }

    fn the_host_cannot_reach_device_memory() {
        let rig = Rig::new();
        let (_reader, writer) = io::pipe().unwrap();
        // SAFETY: the kernel checks the address.
        assert_eq!(unsafe { libc::write(writer.as_raw_fd(), rig.device(0, 64) as *const _, 1) }, -1);
        assert_eq!(io::Error::last_os_error().raw_os_error(), Some(libc::EFAULT));
    }

    fn a_missing_access_grant_faults_a_copy() {
        let rig = Rig::new();
        let host = rig.allocate(rig.cpu, FINE, 256);
        faults(&rig, rig.upload(host, rig.device(0, 256), 256, &[]), host, "no access to the 4096 bytes of host memory");
    }

    fn a_missing_access_grant_faults_a_kernel() {
        let rig = Rig::new();
        let (queue, granted, foreign, done) = (Queue::new(&rig, 0), rig.device(1, 4 << 20), rig.device(1, 4 << 20), signal(1));
        rig.allow(&rig.gpus, granted);
        queue.run(&[queue.add(ORDERED, rig.host(&words(1)), granted, 2)]);
        assert_eq!(rig.read(1, granted, 256, &[]), words(3));
        queue.submit(&[queue.add(ORDERED, foreign, granted, 1).signalling(done)]);
        faults(&rig, done, foreign, "GPU 1's memory");
    }

    fn a_grant_replaces_the_one_before() {
        let rig = Rig::new();
        let host = rig.host(&[0; 4096]);
        rig.allow(&rig.gpus[1..], host);
        faults(&rig, rig.upload(host, rig.device(0, 256), 256, &[]), host, "no access");
    }

    fn the_agent_pointer_reaches_locked_memory_and_the_host_pointer_faults() {
        let rig = Rig::new();
        let (mut data, device) = (noise(10_001), rig.device(0, 10_000));
        let host = data[1..].as_mut_ptr() as u64;
        let agent = get!(hsa_amd_memory_lock(host, 10_000, at(&rig.gpus[0]), 1));
        assert_eq!(rig.read(0, device, 10_000, &[rig.upload(agent, device, 10_000, &[])]), data[1..]);
        faults(&rig, rig.upload(host, device, 10_000, &[]), host, "the host's pointer");
        ok!(hsa_amd_memory_unlock(host));
    }

    fn a_lock_through_svm_has_the_hosts_address_and_no_pointer_record() {
        const ACCESS_QUERY: u64 = 0x203;
        let rig = Rig::with(&[("SIM_HSA_SVM", 1)]);
        let (mut data, mut info) = (noise(10_000), [0u32; 16]);
        let host = data.as_mut_ptr() as u64;
        let access = |gpu: usize| {
            let mut pair = [ACCESS_QUERY, rig.gpus[gpu]];
            ok!(hsa_amd_svm_attributes_get(host, 10_000, &raw mut pair, 1));
            pair[0]
        };
        assert_eq!(get!(hsa_amd_memory_lock(host, 10_000, at(&rig.gpus[1]), 1)), host);
        info[0] = 56;
        ok!(hsa_amd_pointer_info(host, &raw mut info, 0, 0, 0));
        // The pointer's type is unknown. One GPU has no access, and the other has it in place.
        assert_eq!((info[1], access(0), access(1)), (0, 0x202, 0x201));
        assert_eq!(rig.read(1, host, 10_000, &[]), data);
        faults(&rig, rig.upload(host, rig.device(0, 256), 256, &[]), host, "no access");
    }

    fn a_newer_gpu_faults_on_arguments_that_are_not_executable() {
        let rig = Rig::with(&[("SIM_HSA_EXECUTABLE_ARGUMENTS", 1)]);
        let (queue, done) = (Queue::new(&rig, 0), signal(1));
        let packet = queue.add(ORDERED, rig.host(&words(1)), rig.device(0, 256), 2).signalling(done);
        queue.submit(&[packet]);
        faults(&rig, done, u64::from(packet.0[11]) << 32 | u64::from(packet.0[10]), "not executable");
    }

    fn a_copy_past_the_end_faults() {
        let rig = Rig::new();
        let host = rig.host(&[0; 4096]);
        faults(&rig, rig.upload(host + 1, rig.device(0, 4096), 4096, &[]), host + 1, "overrun");
    }

    fn memory_that_is_freed_under_a_pending_copy_faults() {
        let rig = Rig::new();
        let (host, gate) = (rig.host(&[0; 256]), signal(1));
        let done = rig.upload(host, rig.device(0, 256), 256, &[gate]);
        ok!(hsa_amd_memory_pool_free(host));
        store(gate, 0);
        faults(&rig, done, host, "freed");
    }

    fn locks_are_counted_and_a_bad_one_is_refused() {
        static READ_ONLY: [u8; 64] = [1; 64];
        let rig = Rig::new();
        let (mut data, mut out) = (noise(256), 0u64);
        let host = data.as_mut_ptr();
        let agent = get!(hsa_amd_memory_lock(host, 256, 0, 0));
        assert_eq!(get!(hsa_amd_memory_lock(host, 256, 0, 0)), agent);
        ok!(hsa_amd_memory_unlock(host));
        assert_eq!(rig.read(1, agent, 256, &[]), data);
        ok!(hsa_amd_memory_unlock(host));
        caught(&[]);
        ok!(hsa_amd_memory_unlock(host));
        caught(&["argument"]);
        assert_ne!(status!(hsa_amd_memory_lock(at(&READ_ONLY), 64, 0, 0, &raw mut out)), 0);
    }

    fn device_memory_runs_out_and_comes_back() {
        let rig = Rig::new();
        let (first, mut out) = (rig.device(0, 3 << 30), 0u64);
        assert_eq!(status!(hsa_amd_memory_pool_allocate(rig.pool(rig.gpus[0], COARSE), 2usize << 30, 0, &raw mut out)), 0x1008);
        ok!(hsa_amd_memory_pool_free(first));
        ok!(hsa_amd_memory_pool_free(rig.device(0, 2 << 30)));
    }
}
