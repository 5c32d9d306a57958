//! Mistakes that must show, as faults, as poison or as results that depend on the seed.

use std::collections::HashSet;

use sim_ptx::{Fault, Launch, Module, POISON};

use crate::card::{Card, along_x, compiled, run_body, wrapped};

const ONE: [u32; 3] = [1; 3];

fn message<T: std::fmt::Debug>(result: Result<T, Fault>) -> String {
    match result {
        Err(Fault::Other(message)) => message,
        other => panic!("expected a message, got {other:?}"),
    }
}

#[test]
fn a_trap_and_a_wild_write_fault() {
    let run = |name| Card::default().launch(&compiled("native", name), ONE, ONE, &[]);
    assert_eq!(run("empty"), Ok(()));
    assert_eq!(run("trap_now"), Err(Fault::Trap));
    assert_eq!(run("wild_write"), Err(Fault::IllegalAddress(0xdead_0000)));
}

#[test]
fn an_access_must_be_aligned_to_its_whole_size() {
    assert_eq!(run_body("ld.u32 %r0, [%out+2];", 1), Err(Fault::Misaligned((1 << 32) + 2)));
    assert_eq!(run_body("st.v2.u32 [%out+4], {%r0, %r1};", 2), Err(Fault::Misaligned((1 << 32) + 4)));
}

#[test]
fn every_space_is_bounds_checked() {
    for body in [
        ".shared .u32 s[2]; st.shared.u32 [s+8], 1;",
        ".shared .u32 s[2]; mov.u32 %r0, s; ld.shared.u32 %r0, [%r0+-4];",
        ".local .u32 l[2]; cvta.local.u64 %d0, l; ld.u32 %r0, [%d0+8];",
        ".shared .u32 s[2]; cvta.shared.u64 %d0, s; ld.global.u32 %r0, [%d0];",
        "ld.param.u32 %r0, [out+8];",
    ] {
        assert!(matches!(run_body(body, 1), Err(Fault::IllegalAddress(_))), "{body}");
    }
}

#[test]
fn too_little_dynamic_shared_memory_faults() {
    let mut card = Card::default();
    card.dynamic_shared = 4 * 31;
    let words = [card.allocate(&[1_u32; 32]), card.allocate(&[0_u32]), 32];
    let result = card.launch(&compiled("native", "reduce"), ONE, along_x(32), &words);
    assert!(matches!(result, Err(Fault::IllegalAddress(_))), "{result:?}");
}

#[test]
fn each_block_starts_with_poison() {
    for start in [
        ".shared .u64 v; ld.u64 %d0, [v]; st.u64 [v], 0;",
        ".local .u64 v; ld.u64 %d0, [v]; st.u64 [v], 0;",
        "",
    ] {
        let ptx = wrapped(&format!("{start} st.u64 [%out], %d0; mov.u64 %d0, 0;"));
        let mut card = Card::default();
        let out = card.allocate(&[0_u64]);
        card.launch(&Module::parse(&ptx).unwrap().kernel("k").unwrap(), along_x(2), ONE, &[out]).unwrap();
        assert_eq!(card.contents::<u8>(out), [POISON; 8]);
    }
}

#[test]
fn a_divergent_barrier_faults() {
    let split =
        |rest| message(run_body(&format!("mov.u32 %r0, %tid.x; setp.lt.u32 %p0, %r0, 3;\n{rest}"), 8));
    assert!(split("@%p0 bar.sync 0;").ends_with("5 have exited, 3 wait at line 4"));
    assert!(split("@%p0 bar.sync 0;\n@!%p0 bar.sync 0;").ends_with("3 wait at line 4, 5 wait at line 5"));
    assert!(split("@%p0 bar.warp.sync -1;\nbar.sync 0;").contains("divergent barrier"));
    assert!(split("bar.warp.sync 0x7f;").contains("lane 7 is not in its mask"));
}

#[test]
fn a_thread_can_spin_until_another_has_run() {
    let body =
        "mov.u32 %r0, %tid.x; spin: ld.volatile.u32 %r1, [%out]; setp.ne.u32 %p0, %r1, %r0; @%p0 bra spin;
                red.add.u32 [%out], 1;";
    assert_eq!(run_body(body, 20).unwrap()[0], 20);
}

#[test]
fn an_endless_loop_faults() {
    assert!(message(run_body("again: bra again;", 64)).contains("never to end"));
}

#[test]
fn the_seed_alone_picks_the_winner_of_a_race() {
    for (id, grid, block) in [("%tid.x", ONE, along_x(4)), ("%ctaid.x", along_x(4), ONE)] {
        let ptx = wrapped(&format!("mov.u32 %r0, {id}; st.u32 [%out], %r0;"));
        let kernel = Module::parse(&ptx).unwrap().kernel("k").unwrap();
        let winner = |seed| {
            let mut card = Card::default();
            card.seed = seed;
            let out = card.allocate(&[9_u32]);
            card.launch(&kernel, grid, block, &[out]).unwrap();
            card.contents::<u32>(out)[0]
        };
        assert!((0..64).all(|seed| winner(seed) == winner(seed)));
        assert_eq!((0..64).map(winner).collect::<HashSet<_>>(), HashSet::from([0, 1, 2, 3]));
    }
}

#[test]
fn a_launch_that_does_not_suit_the_kernel_is_refused() {
    let kernel = compiled("add", "add");
    let good = Launch { grid: ONE, block: along_x(64), dynamic_shared: 0, params: &[0; 36], seed: 0 };
    assert_eq!(kernel.run(&good, &mut Card::default()), Ok(64));
    for (launch, words) in [
        (Launch { grid: [1, 0, 1], ..good }, "the grid"),
        (Launch { grid: [u32::MAX; 3], ..good }, "the grid"),
        (Launch { block: along_x(65), ..good }, "64 threads"),
        (Launch { dynamic_shared: usize::MAX, ..good }, "dynamic shared memory"),
        (Launch { params: &[0; 35], ..good }, "take 36 bytes"),
    ] {
        assert!(message(kernel.run(&launch, &mut Card::default()).map(drop)).contains(words), "{launch:?}");
    }
}
