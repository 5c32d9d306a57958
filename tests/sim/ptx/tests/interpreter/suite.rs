//! The conformance suite's kernels. Each grid overhangs its buffers, where any access would fault.

use crate::card::{Card, along_x, compiled, random_words};

fn run(card: &mut Card, name: &str, words: &[u64]) {
    card.launch(&compiled(name, name), along_x(4), along_x(64), words).unwrap();
}

#[test]
fn add_stops_at_the_shorter_buffer() {
    let (mut card, values) = (Card::default(), random_words(150));
    let (src, dst) = (card.allocate(&values), card.allocate(&[7_u32; 151]));
    run(&mut card, "add", &[src, 600, dst, 604, 0xf000_0000]);
    let expected: Vec<_> = values.iter().map(|x| x.wrapping_add(0xf000_0000)).chain([7]).collect();
    assert_eq!(card.contents::<u32>(dst), expected);
}

#[test]
fn affine_wraps() {
    let (mut card, values) = (Card::default(), random_words(150));
    let data = card.allocate(&values);
    run(&mut card, "affine", &[data, 600, 77_777, 5]);
    let expected: Vec<_> = values.iter().map(|x| x.wrapping_mul(77_777).wrapping_add(5)).collect();
    assert_eq!(card.contents::<u32>(data), expected);
}

#[test]
fn churn_loops_any_number_of_times() {
    for steps in [0, 1, 4, 7, 3001] {
        let (mut card, values) = (Card::default(), random_words(70));
        let data = card.allocate(&values);
        run(&mut card, "churn", &[data, 280, steps]);
        let step = |x: u32, _| (x ^ x >> 15).wrapping_mul(2_654_435_761).wrapping_add(1);
        let expected: Vec<_> = values.iter().map(|&x| (0..steps).fold(x, step)).collect();
        assert_eq!(card.contents::<u32>(data), expected);
    }
}

#[test]
fn grid_runs_each_block_once_under_any_seed() {
    let kernel = compiled("grid", "grid");
    let expected: Vec<u32> = (0..120).map(|i| 1 + i % 6 + ((i / 6 % 5) << 10) + ((i / 30) << 20)).collect();
    for seed in 0..50 {
        let mut card = Card::default();
        card.seed = seed;
        let cells = card.allocate(&[0_u32; 120]);
        card.launch(&kernel, [6, 5, 4], along_x(1), &[cells, 480]).unwrap();
        assert_eq!(card.contents::<u32>(cells), expected);
    }
}

#[test]
fn histogram_counts_every_value() {
    let (mut card, values, mut expected) = (Card::default(), random_words(250), [0_u32; 13]);
    let (src, bins) = (card.allocate(&values), card.allocate(&expected));
    run(&mut card, "histogram", &[src, 1000, bins, 52]);
    values.iter().for_each(|&value| expected[value as usize % 13] += 1);
    assert_eq!(card.contents::<u32>(bins), expected);
}

#[test]
fn follow_goes_through_addresses_in_a_buffer() {
    let mut card = Card::default();
    let (a, b) = (card.allocate(&[1_u32, 2]), card.allocate(&[3_u32]));
    let (table, seen) = (card.allocate(&[b, a + 4]), card.allocate(&[0_u32; 2]));
    run(&mut card, "follow", &[table, 16, seen, 8, 10]);
    assert_eq!([seen, a, b].map(|buffer| card.contents::<u32>(buffer)), [vec![3, 2], vec![1, 12], vec![13]]);
}
