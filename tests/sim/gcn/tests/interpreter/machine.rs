//! The kernels of `machine.c` that end well.

use sim_gcn::{Dispatch, POISON};

use crate::gpu::{Gpu, both, random};

macro_rules! atomics {
    ($($test:ident $T:ident $U:ident $F:ident;)*) => {$(
        #[test]
        fn $test() {
            for space in ["global", "group"] {
                let (mut gpu, values) = (Gpu::with("machine"), random::<$T>(200));
                let start: [$T; 12] = [0, 5, -1, 0, 9, 0, 0, -1, 0, 3, 77, 0];
                let [cells, input, seen] = [&start[..], &values, &[0; 400]].map(|words| gpu.allocate(words));
                gpu.run(&format!("{space}_atomics{}", $T::BITS), 200, 200, &[cells, input, seen]).unwrap();

                let fold = |cell: usize, step: fn($T, $T) -> $T| values.iter().copied().fold(start[cell], step);
                let (cells, seen) = (gpu.contents::<$T>(cells), gpu.contents::<[$T; 2]>(seen));
                assert_eq!(cells[..10], [
                    200,
                    fold(1, $T::wrapping_sub),
                    fold(2, |old, x| old & (x | 0xff00)),
                    fold(3, |old, x| old | x & 0xf0f),
                    fold(4, |old, x| old ^ x),
                    fold(5, $T::min),
                    fold(6, $T::max),
                    fold(7, |old, x| (old as $U).min(x as $U) as $T),
                    fold(8, |old, x| (old as $U).max(x as $U) as $T),
                    fold(9, $T::wrapping_add),
                ], "{space}");
                assert_eq!($F::from_bits(cells[11] as $U), 100.0);
                assert_eq!(sorted(seen.iter().map(|seen| seen[0])), sorted(0..200));
                let exchanged = seen.iter().map(|seen| seen[1]).chain([cells[10]]);
                assert_eq!(sorted(exchanged), sorted(values.into_iter().chain([77])));
            }
        }
    )*};
}

fn sorted<T: Ord>(values: impl Iterator<Item = T>) -> Vec<T> {
    let mut values: Vec<_> = values.collect();
    values.sort();
    values
}

atomics! {
    atomics_of_32_bits_lose_no_update i32 u32 f32;
    atomics_of_64_bits_lose_no_update i64 u64 f64;
}

#[test]
fn elements_of_every_size_pass_through_group_memory() {
    let mut gpu = Gpu::with("machine");
    for (name, size) in [("u8", 1), ("u16", 2), ("u32", 4), ("u64", 8), ("Four", 16)] {
        let bytes = random::<u8>(256 * size);
        let data = gpu.allocate(&bytes);
        gpu.run(&format!("reverse_{name}"), 128, 128, &[data]).unwrap();
        assert_eq!(gpu.contents::<u8>(data), bytes.rchunks(size).collect::<Vec<_>>().concat(), "{name}");
    }
}

#[test]
fn a_flat_address_reaches_each_space() {
    let mut gpu = Gpu::with("machine");
    let out = gpu.allocate(&[0_u32, 0, 0, 1, 2, 3]);
    gpu.run("any_space", 3, 3, &[out, 2]).unwrap();
    assert_eq!(gpu.contents::<u32>(out), [30, 102, 3, 1, 2, 3]);
}

#[test]
fn an_index_picks_among_registers() {
    let mut gpu = Gpu::with("machine");
    let out = gpu.allocate(&[0_u32; 64]);
    gpu.run("indexed_registers", 64, 64, &[out, both(9, 5)]).unwrap();
    let element = |t: u32| if (t + 5) % 32 == 9 { 7777 } else { (t + 5) % 32 * t };
    assert_eq!(gpu.contents::<u32>(out), (0..64).map(element).collect::<Vec<_>>());
}

#[test]
fn spilled_values_come_back() {
    let (mut gpu, words) = (Gpu::with("machine"), random::<u32>(160 * 64));
    let data = gpu.allocate(&words);
    gpu.run("spills", 64, 64, &[data]).unwrap();
    assert_eq!(gpu.contents::<u32>(data), words.rchunks(64).collect::<Vec<_>>().concat());
}

#[test]
fn a_buffer_resource_reaches_its_last_byte() {
    let (mut gpu, words) = (Gpu::with("machine"), random::<u32>(70));
    let (from, to) = (gpu.allocate(&words), gpu.allocate(&[0_u32; 70]));
    gpu.run("through_resource", 70, 70, &[from, to, 280]).unwrap();
    assert_eq!(gpu.contents::<u32>(to), words);
}

#[test]
fn a_spinning_wave_lets_the_others_run() {
    let mut gpu = Gpu::with("machine");
    for seed in 0..10 {
        let flag = gpu.allocate(&[0_u32]);
        let dispatch = gpu.dispatch("wait_for_last_wave", [256, 1, 1], [256, 1, 1], &[flag]);
        Dispatch { seed, step_limit: Some(10_000), ..dispatch }.run(&mut gpu).unwrap();
        assert_eq!(gpu.word(flag), 1);
    }
}

const POISONED: u32 = u32::from_ne_bytes([POISON; 4]);

#[test]
fn a_missing_barrier_shows_and_the_seed_says_how() {
    let mut gpu = Gpu::with("machine");
    let mut outcome = |seed| {
        let out = gpu.allocate(&[0_u32; 128]);
        let dispatch = gpu.dispatch("missing_barrier", [128, 1, 1], [128, 1, 1], &[out]);
        Dispatch { seed, ..dispatch }.run(&mut gpu).unwrap();
        [gpu.word(out), gpu.word(out + 256)]
    };
    let outcomes: Vec<_> = (0..10).map(&mut outcome).collect();
    assert!(outcomes.contains(&[POISONED, 1]) && outcomes.contains(&[1, POISONED]), "{outcomes:x?}");
    assert_eq!(outcomes, (0..10).map(outcome).collect::<Vec<_>>());
}

#[test]
fn segments_and_registers_start_poisoned() {
    let mut gpu = Gpu::with("machine");
    let out = gpu.allocate(&[0_u32; 3]);
    gpu.run("unwritten", 1, 1, &[out, both(3, 3)]).unwrap();
    assert_eq!(gpu.contents::<u32>(out), [POISONED; 3]);
}
