//! The instruction sets that kernels are built for. With `-march=native`, a cache that machines share could not tell them apart.

use std::env::consts::{ARCH, OS};

/// A set of the processor's extensions.
pub(crate) struct Level {
    /// What its target's name ends with.
    suffix: &'static str,
    /// The words in its widest vector.
    pub(crate) lanes: u32,
    /// The compiler's options for what it adds to the level before.
    options: &'static [&'static str],
    is_present: fn() -> bool,
}

const BASE: Level = Level { suffix: "", lanes: 4, options: &[], is_present: || true };

#[cfg(target_arch = "x86_64")]
macro_rules! level {
    ($suffix:literal, $lanes:literal: $($name:tt)+) => {
        Level { suffix: $suffix, lanes: $lanes, options: &[$(concat!("-m", $name)),+], is_present: || $(is_x86_feature_detected!($name))&&+ }
    };
}

/// Each has all of those before it.
const LEVELS: &[Level] = cfg_select! {
    target_arch = "x86_64" => &[
        BASE,
        level!("-sse4", 4: "sse4.2" "popcnt"),
        level!("-avx2", 8: "avx2" "fma" "f16c" "lzcnt" "bmi2"),
        level!("-avx512", 16: "avx512f" "avx512vl" "avx512dq" "avx512bw" "avx512cd"),
    ],
    _ => &[BASE],
};

impl Level {
    /// Those that this processor runs with vectors of at most `max_lanes`, the best first. There is at least one.
    pub(crate) fn usable(max_lanes: u32) -> impl Iterator<Item = &'static Self> {
        let count =
            LEVELS.iter().take_while(|level| level.lanes <= max_lanes && (level.is_present)()).count();
        LEVELS[..count.max(1)].iter().rev()
    }

    pub(crate) fn best(max_lanes: u32) -> &'static Self {
        Self::usable(max_lanes).next().unwrap_or(&BASE)
    }

    pub(crate) fn named(target: &str) -> Option<&'static Self> {
        LEVELS.iter().find(|level| level.target() == target)
    }

    /// The targets of a bundle: one for each width of vector.
    pub(crate) fn usual() -> Vec<String> {
        LEVELS.chunk_by(|a, b| a.lanes == b.lanes).map(|of_width| of_width[0].target()).collect()
    }

    /// Such as `x86_64-linux-avx2`.
    pub(crate) fn target(&self) -> String {
        format!("{ARCH}-{OS}{}", self.suffix)
    }

    pub(crate) fn options(&self) -> impl Iterator<Item = &'static str> {
        let count = LEVELS.iter().position(|level| level.suffix == self.suffix).map_or(0, |index| index + 1);
        LEVELS[..count].iter().flat_map(|level| level.options).copied()
    }
}
