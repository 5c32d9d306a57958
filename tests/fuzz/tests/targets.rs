//! A short, seeded run of each fuzz target, which also shows that its inputs get past the first check.

use rhi_fuzz::TARGETS;

#[test]
fn every_target_holds_on_its_seeds_and_on_damaged_ones() {
    for target in TARGETS {
        let (seeds, mut random) = ((target.seeds)(), fastrand::Rng::with_seed(1));
        let accepted = seeds.iter().filter(|seed| (target.run)(seed)).count();
        assert!(accepted > 0, "{} accepts none of its seeds", target.name);

        let mut refused = 0;
        for _ in 0..200 {
            let mut input = random.choice(&seeds).unwrap().clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..input.len()) >> random.u32(..6);
                input[at] = random.u8(..);
            }
            refused += usize::from(!(target.run)(&input));
        }
        assert!(refused > 0, "{} refuses no damaged input", target.name);
    }
}
