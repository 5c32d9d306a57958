//! Ordinary CUDA kernels, from `native.cu` and `features.cu`.

use crate::card::{Card, along_x, compiled, random_words};

const ONE: [u32; 3] = [1; 3];

#[test]
fn saxpy_strides_over_the_grid_and_rounds_once() {
    let mut card = Card::default();
    let values: Vec<f32> = random_words(500).iter().map(|&word| word as f32 / 1e7).collect();
    let (x, y) = (card.allocate(&values), card.allocate(&[-9.7_f32; 500]));
    card.launch(
        &compiled("native", "saxpy"),
        along_x(3),
        along_x(50),
        &[500, 0.3_f32.to_bits().into(), x, y],
    )
    .unwrap();
    assert_eq!(card.contents::<f32>(y), values.iter().map(|x| x.mul_add(0.3, -9.7)).collect::<Vec<_>>());
}

#[test]
fn parameters_of_mixed_sizes_are_aligned_as_in_c() {
    let (mut card, kernel) = (Card::default(), compiled("native", "mixed"));
    let layout: Vec<_> = kernel.params().iter().map(|param| (param.offset, param.size)).collect();
    assert_eq!(layout, [(0, 1), (8, 8), (16, 2), (24, 8), (32, 4), (40, 8), (48, 4)]);
    let (out, input) = (card.allocate(&[0_i64; 6]), card.allocate(&[-5_i32]));
    let words = [0xff, out, 0xfffe, (-3.9_f64).to_bits(), 0xffff_fffc, input, 6.5_f32.to_bits().into()];
    card.launch(&kernel, ONE, ONE, &words).unwrap();
    assert_eq!(card.contents::<i64>(out), [-1, -2, -3, 0xffff_fffc, -5, 6]);
}

#[test]
fn a_struct_is_passed_by_value() {
    let mut card = Card::default();
    let out = card.allocate(&[0.0_f64; 4]);
    let words = [out, u64::from(1.5_f32.to_bits()) | 3 << 32, 0.25_f64.to_bits()];
    card.launch(&compiled("native", "by_value"), ONE, along_x(8), &words).unwrap();
    assert_eq!(card.contents::<f64>(out), [1.5, 1.75, 2.0, 0.0]);
}

#[test]
fn a_reduction_takes_any_block_size() {
    let (kernel, values) = (compiled("native", "reduce"), random_words(1500));
    for block in [1, 2, 33, 100, 1024] {
        let expected: Vec<u32> =
            values.chunks(block).map(|part| part.iter().copied().fold(0, u32::wrapping_add)).collect();
        let mut card = Card::default();
        card.dynamic_shared = 4 * block;
        let (input, sums) = (card.allocate(&values), card.allocate(&vec![0_u32; expected.len()]));
        card.launch(&kernel, along_x(expected.len() as u32), along_x(block as u32), &[input, sums, 1500])
            .unwrap();
        assert_eq!(card.contents::<u32>(sums), expected);
    }
}

#[test]
fn a_histogram_uses_shared_and_global_atomics() {
    let (mut card, words, mut expected) = (Card::default(), random_words(1000), [0_u32; 256]);
    let (bytes, bins) = (card.allocate(&words), card.allocate(&expected));
    card.launch(&compiled("native", "histogram256"), along_x(5), along_x(96), &[bytes, 4000, bins]).unwrap();
    card.contents::<u8>(bytes).into_iter().for_each(|byte| expected[usize::from(byte)] += 1);
    assert_eq!(card.contents::<u32>(bins), expected);
}

#[test]
fn a_tiled_matmul_handles_ragged_edges() {
    let (mut card, kernel, [m, n, k]) = (Card::default(), compiled("native", "matmul"), [19, 35, 21]);
    assert_eq!(kernel.static_shared_size(), 2048);
    let matrix = |len| random_words(len).iter().map(|&word| word as i32 as f32 / 1e9).collect::<Vec<_>>();
    let (a, b) = (matrix(m * k), matrix(k * n));
    let words = [card.allocate(&a), card.allocate(&b), card.allocate(&vec![0.0_f32; m * n]), 19, 35, 21];
    card.launch(&kernel, [3, 2, 1], [16, 16, 1], &words).unwrap();
    let cell = |at: usize| (0..k).fold(0.0, |sum, i| a[at / n * k + i].mul_add(b[i * n + at % n], sum));
    assert_eq!(card.contents::<f32>(words[2]), (0..m * n).map(cell).collect::<Vec<_>>());
}

#[test]
fn each_thread_has_its_own_local_memory() {
    let (mut card, mut rows) = (Card::default(), bytemuck::cast_vec::<u32, i32>(random_words(40 * 16)));
    let address = card.allocate(&rows);
    card.launch(&compiled("features", "sort_rows"), ONE, along_x(40), &[address, 16]).unwrap();
    rows.chunks_mut(16).for_each(<[i32]>::sort);
    assert_eq!(card.contents::<i32>(address), rows);
}

#[test]
fn a_generic_pointer_reaches_each_space() {
    let mut card = Card::default();
    let out = card.allocate(&[0_u32, 0, 0, 7, 8, 9]);
    card.launch(&compiled("features", "any_space"), ONE, along_x(3), &[out, 2]).unwrap();
    assert_eq!(card.contents::<u32>(out), [30, 102, 9, 7, 8, 9]);
}

#[test]
fn constant_memory_has_its_initial_values() {
    let mut card = Card::default();
    let out = card.allocate(&[0_i32; 5]);
    card.launch(&compiled("features", "look_up"), ONE, along_x(5), &[out]).unwrap();
    assert_eq!(card.contents::<i32>(out), [2, 3, 5, -7, 11]);
}

#[test]
fn vectors_keep_their_order() {
    let mut card = Card::default();
    let (input, out) =
        (card.allocate(&[1.0_f32, 2.0, 3.0, 4.0, 5.5, 6.0, 7.0, 255.0]), card.allocate(&[0_u8; 8]));
    card.launch(&compiled("features", "swizzle"), ONE, along_x(2), &[input, out]).unwrap();
    assert_eq!(card.contents::<u8>(out), [4, 3, 2, 1, 255, 7, 6, 5]);
}

#[test]
fn warps_shuffle_and_vote_apart() {
    let (mut card, values) = (Card::default(), random_words(96));
    let (input, out) = (card.allocate(&values), card.allocate(&[[0_u32; 4]; 96]));
    card.launch(&compiled("features", "warps"), ONE, along_x(96), &[input, out]).unwrap();
    let odd_in_block = values.iter().map(|value| value & 1).sum();
    let expected = values.chunks(32).flat_map(|warp| {
        let sum = warp.iter().copied().fold(0, u32::wrapping_add);
        let odd = warp.iter().enumerate().map(|(lane, value)| (value & 1) << lane).sum();
        (0..32).map(move |lane| [sum, warp[31.min(lane + 1)], odd, odd_in_block])
    });
    assert_eq!(card.contents::<[u32; 4]>(out), expected.collect::<Vec<_>>());
}

#[test]
fn a_lock_is_taken_by_every_thread() {
    let mut card = Card::default();
    let (lock, count) = (card.allocate(&[0_i32]), card.allocate(&[0_i32]));
    card.launch(&compiled("features", "locked"), along_x(3), along_x(40), &[lock, count]).unwrap();
    assert_eq!([lock, count].map(|word| card.contents::<i32>(word)[0]), [0, 120]);
}

#[test]
fn the_maths_library_agrees_with_rust() {
    let (mut card, values) = (Card::default(), [1e-3_f32, 0.4, 1.0, 2.75, 19.0, 80.5]);
    let (input, out) = (card.allocate(&values), card.allocate(&[[0.0_f32; 7]; 6]));
    card.launch(&compiled("features", "library"), ONE, along_x(6), &[input, out]).unwrap();
    for (x, row) in values.map(f64::from).into_iter().zip(card.contents::<[f32; 7]>(out)) {
        let expected = [x.exp(), x.ln(), x.sqrt() / 3.0, x.tanh(), x.powf(1.5), x.exp(), (x * 65536.0).sin()];
        let close = |(got, want): (&f32, f64)| (f64::from(*got) - want).abs() <= want.abs() * 3e-7;
        assert!(row.iter().zip(expected).all(close), "at {x}: {row:?}, not {expected:?}");
    }
}
