//! Subgroup operations. A kernel says where each invocation lay, and the reference goes by that.

use super::sample::{Sample, sample, words};
use super::scalar::Scalar;
use crate::{assert_computed, assert_computed_eq};

/// For each lane of a subgroup, its input and its results, if it has an invocation.
type Lanes<'a> = Vec<Option<(u32, &'a [u32])>>;

/// `rows` are those of one workgroup. Each starts with its subgroup and its lane, and has its results from word 4 on.
fn subgroups<'a, const N: usize>(rows: &'a [[u32; N]], input: &[u32]) -> Vec<Lanes<'a>> {
    let mut all = vec![vec![None; 128]; rows.len()];
    for (row, &word) in rows.iter().zip(input) {
        let place = all.get_mut(row[0] as usize).and_then(|lanes| lanes.get_mut(row[1] as usize));
        assert_computed!(place.is_some_and(|place| place.replace((word, &row[4..])).is_none()), "{row:?}");
    }
    all
}

pub(super) fn operations(t: Scalar, invocations: usize) -> Sample {
    let input = words(1, 2 * invocations);
    let mut sample = sample!("subgroup_operations").of_type(t).overriding("SIZE", invocations as u32);
    sample = sample.using_subgroups().reads(&input);
    let check = move |rows: &[[u32; 32]]| {
        for (group, (rows, input)) in rows.chunks(invocations).zip(input.chunks(invocations)).enumerate() {
            let [.., size, count] = rows[0][..4] else { unreachable!() };
            assert_computed!(size.is_power_of_two() && count == (invocations as u32).div_ceil(size));
            for mut lanes in subgroups(rows, input) {
                lanes
                    .iter_mut()
                    .for_each(|lane| *lane = lane.filter(|(word, _)| group == 0 || word >> 31 == 1));
                for (lane, (_, got)) in lanes.iter().enumerate().filter_map(|(lane, it)| Some((lane, (*it)?)))
                {
                    let wanted = results(&lanes, lane, size.max(1));
                    let seen =
                        Vec::from_iter(wanted.iter().zip(got).map(|(wanted, &got)| wanted.and(Some(got))));
                    assert_computed_eq!(seen, wanted, "workgroup {group}, lane {lane}");
                }
            }
        }
    };
    sample.leaves(&vec![[0u32; 32]; 2 * invocations], check).dispatch(2)
}

/// `None` where a result comes from an invocation that is not active.
fn results(lanes: &Lanes<'_>, own: usize, size: u32) -> Vec<Option<u32>> {
    let below = |end: usize| lanes[..end].iter().flatten().map(|&(word, _)| word);
    let (value, factor) = (|word: u32| word & 15, |word: u32| 1 + u32::from(word.is_multiple_of(11)));
    let (all, first) = (|| below(lanes.len()), lanes.iter().position(Option::is_some).unwrap_or_default());
    let votes = lanes.iter().enumerate().filter(|(_, it)| it.is_some_and(|(word, _)| word % 3 == 0));
    let ballot: u128 = votes.map(|(lane, _)| 1 << lane).sum();
    let shared = [
        u32::from(own == first),
        all().all(|word| word % 16 != 0).into(),
        all().any(|word| word % 16 == 0).into(),
        ballot as u32,
        (ballot >> 32) as u32,
        (ballot >> 64) as u32 | (ballot >> 96) as u32,
        all().map(value).sum(),
        all().map(factor).sum(),
        all().map(factor).product(),
        all().map(value).fold(15, u32::min) + 1,
        all().map(value).fold(0, u32::max),
        all().fold(u32::MAX, |so_far, word| so_far & (word | 0xfff0)),
        all().fold(0, |so_far, word| so_far | word & 0x8001),
        all().fold(0, |so_far, word| so_far ^ word),
        below(own + 1).map(value).sum(),
        below(own).map(value).sum(),
        below(own + 1).map(factor).product(),
        below(own).map(factor).product(),
    ];
    let chosen = lanes[own].map_or(0, |(word, _)| (word >> 8) % size) as usize;
    let sources =
        [first, 2, chosen, own ^ 3, own.wrapping_sub(1), own + 2, own / 4 * 4 + 1, own ^ 1, own ^ 2, own ^ 3];
    let taken = sources.map(|lane| lanes.get(lane).copied().flatten().map(|(word, _)| value(word)));
    shared.into_iter().map(Some).chain(taken).collect()
}

pub(super) fn divergence() -> Sample {
    let input = words(2, 80);
    let sample = sample!("subgroup_divergence").using_subgroups().reads(&input);
    let check = move |rows: &[[u32; 16]]| {
        for lanes in subgroups(rows, &input) {
            let (words, got): (Vec<u32>, Vec<&[u32]>) = lanes.into_iter().flatten().unzip();
            let mut wanted = vec![[0u32; 12]; words.len()];
            // Sets one result of each active invocation, from the active inputs and its own place among those.
            let mut set =
                |result: usize, is_active: &dyn Fn(u32) -> bool, of: &dyn Fn(&[u32], u32) -> u32| {
                    let active = Vec::from_iter(words.iter().copied().filter(|&word| is_active(word)));
                    let rows = wanted.iter_mut().zip(&words).filter(|(_, word)| is_active(**word));
                    rows.zip(0..).for_each(|((row, _), rank)| row[result] = of(&active, rank));
                };
            let count = |active: &[u32], _| active.len() as u32;
            let stays = |word: u32, turn: usize| word >> (2 * turn) & 3 != 0;
            let breaks = |word: u32, turn: usize| stays(word, turn) && !stays(word, 4 + turn);
            for turn in 0..4 {
                let comes = |word: u32| stays(word, turn) && !(0..turn).any(|earlier| breaks(word, earlier));
                set(2 * turn, &comes, &|_, rank| rank + 1);
                let goes_on = |word: u32| comes(word) && !breaks(word, turn);
                set(2 * turn + 1, &goes_on, &|active, _| active.iter().map(|word| word & 15).sum());
            }
            set(8, &|_| true, &count);
            set(9, &|word| word % 6 == 0, &count);
            set(9, &|word| word % 6 != 0, &|active, _| 100 + active.len() as u32);
            set(10, &|word| word % 5 == 1, &|_, rank| rank);
            set(11, &|word| word % 5 != 0, &count);
            assert_computed_eq!(got, Vec::from_iter(wanted.iter().map(|row| &row[..])));
        }
    };
    sample.leaves(&[[0u32; 16]; 80], check).dispatch(1)
}

pub(super) fn prefix_sum() -> Sample {
    let before = words(3, 3 * 128);
    let running = |group: &[u32]| {
        Vec::from_iter((1..=128).map(|end| group[..end].iter().copied().fold(0, u32::wrapping_add)))
    };
    let after = Vec::from_iter(before.chunks(128).flat_map(running));
    sample!("subgroup_scan").using_subgroups().changes(&before, &after).dispatch(3)
}
