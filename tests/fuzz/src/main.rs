//! `rhi-fuzz TARGET FILE...` runs a target on saved inputs, as under a debugger or valgrind.
//!
//! Built with `--cfg fuzzing`, the program is libFuzzer, and takes `--target=TARGET CORPUS` beside its flags.

#![cfg_attr(fuzzing, no_main)]

use std::{env, fs};

use rhi_fuzz::{TARGETS, Target};

fn target(name: &str) -> &'static Target {
    let names: Vec<_> = TARGETS.iter().map(|target| target.name).collect();
    let found = TARGETS.iter().find(|target| target.name == name);
    found.unwrap_or_else(|| panic!("{name:?} is none of the targets {names:?}"))
}

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let target = target(&env::args().nth(1).unwrap_or_default());
    for file in env::args_os().skip(2) {
        let verdict = if (target.run)(&fs::read(&file)?) { "accepted" } else { "refused" };
        println!("{}: {verdict}", file.display());
    }
    Ok(())
}

#[cfg(fuzzing)]
static CHOSEN: std::sync::LazyLock<&Target> = std::sync::LazyLock::new(|| {
    let arguments: Vec<_> = env::args().skip(1).take(2).collect();
    let [flag, corpus] = &arguments[..] else { panic!("name a target and a corpus") };
    let target = target(flag.trim_start_matches("--target="));
    for (index, seed) in (target.seeds)().iter().enumerate() {
        fs::write(format!("{corpus}/seed-{index}"), seed).unwrap();
    }
    target
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(init: std::sync::LazyLock::force(&CHOSEN), |input: &[u8]| {
    (CHOSEN.run)(input);
});
