//! The copy engines, and ROCr's own kernels.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use crate::rig::*;

/// Runs commands on a copy queue that is made without ROCr, which has no call that fills with an engine.
fn run_raw(rig: &Rig, commands: &[u32], finished: impl Fn() -> bool) {
    let mut contents: Vec<u8> = commands.iter().flat_map(|word| word.to_le_bytes()).collect();
    let (length, mut resource) = (contents.len() as u64, [0u64; 5]);
    contents.resize(4096, 0);
    ok!(hsaKmtCreateQueue(1, 2, 100, 0, rig.host(&contents), 4096, 0, &raw mut resource));
    // SAFETY: these are the queue's write index and its doorbell.
    unsafe {
        AtomicU64::from_ptr(resource[2] as *mut u64).store(length, SeqCst);
        (resource[1] as *mut u64).write_volatile(length);
    }
    eventually(finished);
    ok!(hsaKmtDestroyQueue(resource[0]));
}

tests! {
    fn bytes_go_through_both_gpus_and_no_further_than_asked() {
        let rig = Rig::new();
        let (data, near, far) = (noise(5_000_001), rig.device(0, 6 << 20), rig.device(1, 6 << 20));
        rig.allow(&rig.gpus, far);
        let up = rig.upload(rig.host(&data), near + 3, data.len(), &[]);
        let across = rig.copy((rig.gpus[0], near + 3), (rig.gpus[1], far + 1), data.len(), &[up]);
        assert!(rig.read(1, far, data.len() + 2, &[across]) == [&[POISON], &data[..], &[POISON]].concat());
    }

    fn an_engines_copy_may_wait_for_five_signals_and_no_more() {
        let rig = Rig::new();
        let (host, device) = (rig.host(&[0; 64]), rig.device(0, 64));
        for (count, misuse) in [(5, &[][..]), (6, &["dependencies"])] {
            let after: Vec<_> = (0..count).map(|_| signal(0)).collect();
            wait(rig.upload(host, device, 64, &after));
            caught(misuse);
        }
    }

    fn the_runtimes_own_kernels_copy_and_fill() {
        let rig = Rig::new();
        let (data, gpu, before) = (noise((1 << 20) + 7), rig.gpus[0], emulator().activity(0));
        let [first, aligned, misaligned] = [(); 3].map(|()| rig.device(0, 2 << 20));
        let mut done = rig.upload(rig.host(&data), first, data.len(), &[]);
        done = rig.copy((gpu, first), (gpu, aligned + 4), data.len(), &[done]);
        wait(rig.copy((gpu, aligned + 4), (gpu, misaligned + 1), data.len(), &[done]));
        ok!(hsa_amd_memory_fill(misaligned + 4, 0x0403_0201, 1000));
        let expected = [&[POISON], &data[..3], &[1, 2, 3, 4].repeat(1000), &data[4003..], &[POISON]].concat();
        assert!(rig.read(0, misaligned, data.len() + 2, &[]) == expected);
        assert_eq!(emulator().activity(0).since(&before).get("runtime dispatches"), 3);
    }

    fn rectangles_of_every_element_size_match_a_model() {
        let rig = Rig::new();
        let data = noise(3 << 20);
        let source = rig.host(&data);
        // The last pitch is too wide for a row, so ROCr copies slices instead.
        for (x, width, pitch, depth) in [(1, 7, 20, 2), (2, 6, 20, 2), (4, 12, 36, 1), (8, 24, 40, 3), (16, 32, 64, 2), (0, 5, 600_000, 1)] {
            let (target, done, slice) = (rig.host(&[0; 4096]), signal(1), 5 * pitch);
            let (to, from) = ([target, 128, 1024], [source, pitch as u64, slice as u64]);
            let (to_offset, from_offset, range) = ([16u32, 2, 1], [x as u32, 1, 0], [width as u32, 3, depth as u32]);
            ok!(hsa_amd_memory_async_copy_rect(at(&to), at(&to_offset), at(&from), at(&from_offset), at(&range), rig.gpus[0], 1, 0, 0, done));
            let mut expected = [0; 4096];
            for (z, y) in (0..depth).flat_map(|z| (0..3).map(move |y| (z, y))) {
                expected[(z + 1) * 1024 + (y + 2) * 128 + 16..][..width].copy_from_slice(&data[z * slice + (y + 1) * pitch + x..][..width]);
            }
            wait(done);
            assert!(bytes(target, 4096) == expected, "{width} bytes at {x}, {pitch} apart");
        }
    }

    fn an_engine_fills_and_fences() {
        let rig = Rig::new();
        let target = rig.host(&[0; 24]);
        let (low, high) = (target as u32, (target >> 32) as u32);
        // SAFETY: it is a word of the allocation.
        let flag = unsafe { AtomicU64::from_ptr((target + 16) as *mut u64) };
        run_raw(&rig, &[11 | 2 << 30, low + 4, high, 0x0102_0304, 4, 0, 5, low + 16, high, 9], || flag.load(SeqCst) == 9);
        assert_eq!(bytes(target, 16), [0, 0, 0, 0, 4, 3, 2, 1, 4, 3, 2, 1, 0, 0, 0, 0]);
    }

    fn an_unknown_or_cut_command_is_refused() {
        let rig = Rig::new();
        for (commands, reason) in [([99, 0], "unknown"), ([1, 0], "cut off")] {
            run_raw(&rig, &commands, || emulator().take_misuse().iter().any(|entry| entry.kind == "packet" && entry.message.contains(reason)));
        }
    }

    fn the_ring_wraps_around() {
        let rig = Rig::new();
        let (data, count) = (noise(15_000), signal(15_000));
        let (host, device) = (rig.host(&data), rig.device(0, data.len()));
        for offset in 0..data.len() as u64 {
            ok!(hsa_amd_memory_async_copy(device + offset, rig.gpus[0], host + offset, rig.cpu, 1, 0, 0, count));
        }
        assert!(rig.read(0, device, data.len(), &[count]) == data);
    }

    fn a_copy_onto_itself_is_reported() {
        let rig = Rig::new();
        let device = (rig.gpus[0], rig.device(0, 256));
        wait(rig.copy(device, (device.0, device.1 + 128), 128, &[]));
        caught(&[]);
        wait(rig.copy(device, (device.0, device.1 + 127), 128, &[]));
        caught(&["overlap"]);
    }

    fn a_copy_is_timed_on_the_systems_clock() {
        let rig = Rig::new();
        ok!(hsa_amd_profiling_async_copy_enable(1));
        let (before, mut time) = (get!(hsa_system_get_info(2)), [0u64; 2]);
        let done = rig.upload(rig.host(&[0; 4096]), rig.device(0, 4096), 4096, &[]);
        wait(done);
        ok!(hsa_amd_profiling_get_async_copy_time(done, &raw mut time));
        assert!([before, time[0], time[1], get!(hsa_system_get_info(2))].is_sorted_by(|a, b| a < b), "{before} {time:?}");
    }

    fn copies_are_late() {
        let rig = Rig::with(&[("SIM_HSA_DELAY", 100_000)]);
        let (host, device) = (rig.host(&[0; 64]), rig.device(0, 64));
        let mut rounds = (0..100).map(|_| {
            let start = std::time::Instant::now();
            wait(rig.upload(host, device, 64, &[]));
            start.elapsed().as_millis()
        });
        assert!(rounds.any(|time| time >= 30));
    }
}
