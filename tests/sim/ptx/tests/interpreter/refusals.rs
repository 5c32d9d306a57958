//! What the parser does not know, it refuses by line.

use sim_ptx::{Error, Module};

use crate::card::{read_file, wrapped};

#[test]
fn the_error_names_the_line_and_the_cause() {
    for (statement, words) in [
        ("frobnicate.u32 %r0, %r1;", "`frobnicate.u32`: unknown instruction"),
        ("add.cc.u32 %r0, %r1, %r2;", "unknown modifier `.cc`"),
        ("add.rz.f64 %d0, %d1, %d2;", "unknown modifier `.rz`"),
        ("add.bf16 %r0, %r1, %r2;", "unknown instruction"),
        ("cvt.s32.f32 %r0, %r1;", "rounding mode"),
        ("add.u32 %r0,\n%r1;", "expected 3 operands"),
        ("add.u32 %r8, %r1, 1;", "unknown name `%r8`"),
        ("add.u64 %d0, %r1, 1;", "`%r1` is not a register of the right type"),
        ("mov.u32 %tid.x, 1;", "`%tid.x` is not a register"),
        ("mov.u32 %r0, %clock;", "unknown name `%clock`"),
        ("ld.v2.u32 {%r0, %r1, %r2}, [%out];", "expected 2 elements"),
        ("ld.global.u32 %r0, [counter];", "global variable"),
        ("st.param.u32 [out], 1;", "`st.param.u32`"),
        ("bar.sync 1, 64;", "whole block"),
        ("call.uni f, (%r0);", "`call.uni`"),
        ("bra nowhere;", "unknown label `nowhere`"),
        ("twice: twice: ret;", "declared twice"),
        (".shared .b8 s[49153];", "does not fit"),
        (".local .align 3 .b8 l[4];", "cannot align"),
        (".branchtargets a;", "unknown directive"),
        ("/* open", "never ends"),
    ] {
        let error =
            Module::parse(&wrapped(&format!("/* two\nlines */ ret;\n{statement}\nret;"))).unwrap_err();
        assert!(
            matches!(&error, Error::Ptx { line: 5, message } if message.contains(words)),
            "{statement}: {error}"
        );
    }
}

#[test]
fn other_text_is_not_a_module() {
    for text in ["", "__global__ void k() {}", ".version 8.0 .target sm_75 .address_size 32"] {
        assert!(matches!(Module::parse(text), Err(Error::Ptx { line: 1, .. })), "{text}");
    }
}

#[test]
fn only_entries_are_kernels() {
    let module = Module::parse(&wrapped("ret;")).unwrap();
    assert!(module.kernel("k").is_some() && module.kernel("counter").is_none());
}

#[test]
fn damaged_text_parses_or_gets_an_error_on_one_of_its_lines() {
    let (ptx, mut rng) = (read_file("features.ptx"), fastrand::Rng::with_seed(1));
    let mut refused = 0;
    for _ in 0..300 {
        let mut damaged = ptx.clone();
        let at = rng.usize(..ptx.len() - 8);
        damaged.splice(at..at + rng.usize(..8), rng.choice(*b"{}[]<>,;.%@!|-09\"\xff"));
        let text = String::from_utf8_lossy(&damaged);
        if let Err(Error::Ptx { line, .. }) = Module::parse(&text) {
            assert!((1..=text.lines().count()).contains(&line));
            refused += 1;
        }
    }
    assert!(refused > 150, "only {refused} were refused");
}
