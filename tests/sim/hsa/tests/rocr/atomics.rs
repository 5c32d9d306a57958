//! Which atomics reach which memory.

use crate::queue::*;
use crate::rig::*;

/// Cells that start as 16, after 64 work-items have each added 1 to the first, taken 1 from the second, and so on.
const ALL_DONE: [i32; 11] = [80, -48, 0, 17, 16, 1, 16, 1, 16, 80, 1];

/// Runs every integer atomic on the cells at `cells`, which the host sees at `host`.
fn run(rig: &Rig, cells: u64, host: u64) -> Vec<i32> {
    bytes(host, 256).copy_from_slice(&words(16));
    let queue = Queue::new(rig, 0);
    queue.run(&[queue.dispatch(
        ORDERED,
        "global_atomics32",
        &[cells, rig.host(&words(1)), rig.device(0, 512)],
    )]);
    bytes(host, 44).as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect()
}

fn lock_with_each_grain(rig: &Rig) {
    let mut cells = vec![0u32; 64];
    let host = cells.as_mut_ptr() as u64;
    for (grain, misuse) in [(FINE, &["atomic"][..]), (COARSE, &[])] {
        let seen_at = get!(hsa_amd_memory_lock_to_pool(host, 256, 0, 0, rig.pool(rig.cpu, grain), 0));
        assert_eq!(run(rig, seen_at, host) == ALL_DONE, grain == COARSE);
        caught(misuse);
        ok!(hsa_amd_memory_unlock(host));
    }
}

tests! {
    fn pcie_carries_only_add_swap_and_compare_and_swap() {
        let rig = Rig::new();
        let fine = rig.host(&[0; 256]);
        // Subtracting, `and` and `or` are lost. Clang has made loops of compare-and-swap for minima and maxima.
        assert_eq!(run(&rig, fine, fine), [80, 16, 16, 16, 16, 1, 16, 1, 16, 80, 1]);
        assert!(caught(&["atomic"]).contains("only add, swap"));
    }

    fn a_host_without_pcie_atomics_loses_even_an_addition() {
        let rig = Rig::with(&[("SIM_HSA_PCIE_ATOMICS", 0)]);
        let (queue, bins) = (Queue::new(&rig, 0), rig.host(&[0; 1024]));
        queue.run(&[queue.dispatch(ORDERED, "histogram256", &[rig.host(&[0; 64]), 64, bins])]);
        assert_eq!(rig.read(0, bins, 1024, &[]), [0; 1024]);
        assert!(caught(&["atomic"]).contains("no PCIe atomics"));
    }

    fn the_cache_takes_every_atomic_on_coarse_host_memory() {
        let rig = Rig::with(&[("SIM_HSA_PCIE_ATOMICS", 0)]);
        let coarse = rig.allocate(rig.cpu, COARSE, 256);
        rig.allow(&rig.gpus, coarse);
        assert_eq!(run(&rig, coarse, coarse), ALL_DONE);
    }

    fn locked_memory_has_the_grain_of_its_pool() {
        lock_with_each_grain(&Rig::new());
    }

    fn so_has_memory_that_is_locked_through_svm() {
        lock_with_each_grain(&Rig::with(&[("SIM_HSA_SVM", 1)]));
    }
}
