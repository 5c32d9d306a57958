//! Boxes, sets and footprints against a flag for each byte.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::base::{ByteSet, CopyLayout, Footprint, Region, RegionMap, Shape, Use};

type Bytes = BTreeSet<u64>;

fn bytes(regions: impl IntoIterator<Item = Region>) -> Bytes {
    regions.into_iter().flat_map(|region| region.rows()).flatten().collect()
}

/// Ranges and boxes. The pitches are few, so that equal ones, multiples and unrelated ones all meet.
fn region(start: u64) -> impl Strategy<Value = Region> {
    let pitch = prop::sample::select(vec![6, 8, 16, 17]);
    (0..start, pitch, [0..16u64, 1..6, 1..4], 0..3u64, 0..2u64).prop_map(
        |(at, pitch, [w, h, d], rows, odd)| {
            let layout = CopyLayout::volume(pitch, (h + rows) * pitch + odd);
            let extent = if rows == 2 && odd == 1 { [1 + 5 * w, 1, 1] } else { [1 + w % pitch, h, d] };
            layout.place(extent, at..1 << 20).unwrap_or_else(|_| Region::linear(at..at + extent[0]))
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: if cfg!(miri) { 2 } else { 1000 },
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn two_boxes_compare_and_subtract_as_their_bytes_do(a in region(60), b in region(60)) {
        let (ours, theirs, mut rest) = (bytes([a]), bytes([b]), Vec::new());
        prop_assert_eq!(a.overlaps(&b), !ours.is_disjoint(&theirs));
        prop_assert!(a.contains(&a) && (!a.contains(&b) || ours.is_superset(&theirs)));
        a.as_region().subtract(&b.as_region(), &mut rest);
        prop_assert_eq!(rest.iter().map(Region::bytes).sum::<u64>(), (&ours - &theirs).len() as u64);
        prop_assert_eq!(bytes(rest), &ours - &theirs);
    }

    #[test]
    fn a_set_finds_exactly_its_bytes(members in prop::collection::vec(region(3000), 0..40), probe in region(3000)) {
        let (mut set, all, probed) = (ByteSet::default(), bytes(members.clone()), bytes([probe]));
        members.iter().for_each(|member| if member.offset % 4 == 0 { set.push(member) } else { set.insert(member) });
        prop_assert_eq!(set.overlaps(&probe), !all.is_disjoint(&probed));
        prop_assert!(members.iter().all(|member| set.covers(member)));
        prop_assert!(!set.covers(&probe) || all.is_superset(&probed));
        let range = probe.offset..probe.offset + 3;
        prop_assert_eq!(set.fills(range.clone()), range.into_iter().all(|byte| all.contains(&byte)));
        prop_assert_eq!(set.hull(), all.first().zip(all.last()).map(|(first, last)| *first..last + 1));
    }

    #[test]
    fn a_map_keeps_what_is_not_subtracted(holes in prop::collection::vec(region(300), 0..8)) {
        let mut map = RegionMap::default();
        map.get_or_insert(Region::linear(0..500), ());
        holes.iter().for_each(|hole| map.subtract(&hole.as_region()));
        prop_assert_eq!(bytes(map.regions()), &(0..500).collect() - &bytes(holes));
    }

    #[test]
    fn a_footprint_knows_which_earlier_bytes_are_read(steps in prop::collection::vec((region(300), 0..3usize), 0..8)) {
        fn replay(uses: impl Iterator<Item = (Region, Use)>) -> [Bytes; 2] {
            uses.fold(Default::default(), |[needed, written], (region, usage)| {
                let part = |used: bool| bytes(used.then_some(region));
                [&needed | &(&part(usage != Use::Overwrite) - &written), &written | &part(usage.writes())]
            })
        }
        let uses = steps.into_iter().map(|(region, usage)| (region, [Use::Read, Use::Overwrite, Use::Modify][usage]));
        let (mut footprint, expected) = (Footprint::default(), replay(uses.clone()));
        uses.for_each(|(region, usage)| footprint.add(&region, usage));
        prop_assert!(bytes(footprint.reads.iter()).is_superset(&expected[0]));
        prop_assert_eq!(&bytes(footprint.writes.iter()), &expected[1]);
        prop_assert_eq!(replay(footprint.uses()), expected);
    }
}

#[test]
fn ranges_in_any_order_merge_exactly() {
    let (mut set, starts) = (ByteSet::default(), (0..200).map(|index| index * 77 % 200 * 3));
    starts.clone().for_each(|start| set.insert(&(start..start + 2)));
    assert_eq!(bytes(set.iter()), (0..600).filter(|byte| byte % 3 < 2).collect());
    starts.for_each(|start| set.insert(&(start + 2..start + 3)));
    assert!(set.len() == 1 && set.covers(&(0..600)));
}

#[test]
fn a_box_is_placed_at_its_origin() {
    let region = CopyLayout::volume(10, 50).at([2, 1, 1]).place([3, 2, 2], 100..300).unwrap();
    assert_eq!(region.rows().collect::<Vec<_>>(), [162..165, 172..175, 212..215, 222..225]);
    assert_eq!(region.span(), 162..225);
}

#[test]
fn the_last_row_needs_no_padding() {
    assert!(CopyLayout::plane(10).place([4, 3, 1], 0..24).is_ok());
    assert!(CopyLayout::plane(10).place([4, 3, 1], 0..23).is_err());
}

#[test]
fn boxes_that_do_not_fit_are_refused() {
    let max = u64::MAX;
    for (layout, extent) in [
        (CopyLayout::plane(3), [4, 2, 1]),
        (CopyLayout::plane(8).at([5, 0, 0]), [4, 2, 1]),
        (CopyLayout::plane(8).at([0, 1, 0]), [4, 2, 2]),
        (CopyLayout::volume(8, 15), [4, 2, 2]),
        (CopyLayout::plane(max), [1, 3, 1]),
        (CopyLayout::plane(max).at([max, 0, 0]), [1, 1, 1]),
        (CopyLayout::PACKED, [max, max, max]),
        (CopyLayout::PACKED, [1, super::MAX_ROWS + 1, 1]),
        (CopyLayout::plane(1 << 40).at([0, 2, 0]), [0, 0, 0]),
    ] {
        let error = layout.place(extent, 0..1 << 40).unwrap_err();
        assert_eq!(error.kind(), crate::ErrorKind::InvalidUsage, "{layout:?} {extent:?}");
    }
}
