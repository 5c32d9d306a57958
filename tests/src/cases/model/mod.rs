//! Seeded random work, compared with plain vectors.
//!
//! A failure names its seed and its last steps. `RHI_SEED=N` runs seed N alone, and `RHI_SEED=A..B` a range.

mod actions;
mod commands;
mod shadow;
mod world;

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::{env, thread};

use crossrhi::{Device, DeviceDesc, Kernel};
pub(crate) use world::{Member, World};

use crate::check::{KIB, MEMORIES, MIB};
use crate::{Case, Pair, Stop, Target, TestKernel, Verdict};

const SEED: &str = "RHI_SEED";
const STEPS_SHOWN: usize = 12;

pub(crate) fn cases() -> Vec<Case> {
    crate::cases!["model":
        device(random_work_on_one_device_matches_the_model),
        pair(random_work_on_two_devices_matches_the_model),
        pair(threads_that_share_devices_and_buffers_each_match_their_model),
    ]
}

/// The seeds that the environment asks for, or else the first `count`.
pub(crate) fn seeds(count: u64) -> Verdict<Range<u64>> {
    let Some(text) = env::var_os(SEED) else { return Ok(0..count) };
    let parse = |text: &str| match text.split_once("..") {
        Some((start, end)) => Some(start.parse().ok()?..end.parse().ok()?),
        None => text.parse::<u64>().ok().and_then(|seed| Some(seed..seed.checked_add(1)?)),
    };
    let seeds = text.to_str().and_then(parse).filter(|seeds| !seeds.is_empty());
    seeds.ok_or_else(|| {
        Stop::failed(format_args!("{SEED}={text:?} is neither a number nor a range such as 0..100"))
    })
}

/// Runs one seed, and names it in any failure, a panic included.
pub(crate) fn seeded(seed: u64, run: impl FnOnce() -> Verdict) -> Verdict {
    // For a hang or a crash, which would not get as far as the message below.
    eprintln!("{SEED}={seed}");
    let reason = match panic::catch_unwind(AssertUnwindSafe(run)) {
        Ok(Err(Stop::Failed(reason))) => reason,
        Ok(verdict) => return verdict,
        Err(panic) => panic.downcast_ref::<String>().cloned().unwrap_or_else(|| "a panic".into()),
    };
    Err(Stop::Failed(format!("{SEED}={seed}: {reason}")))
}

/// Adds the end of `log` to a failure.
pub(crate) fn with_steps(verdict: Verdict, log: &[String]) -> Verdict {
    let Err(Stop::Failed(reason)) = verdict else { return verdict };
    let last = log[log.len().saturating_sub(STEPS_SHOWN)..].join("\n");
    Err(Stop::Failed(format!("{reason}\nafter these steps:\n{last}")))
}

/// Staging is as small as it can be, so that modest buffers move in several chunks.
fn member(target: &Target) -> Verdict<Member> {
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB))?;
    Ok(Member { affine: affine(target, &device)?, device })
}

pub(crate) fn affine(target: &Target, device: &Device) -> Verdict<Option<Kernel>> {
    match target.kernel(device, TestKernel::Affine) {
        Err(Stop::Unsupported(_)) => Ok(None),
        loaded => loaded.map(Some),
    }
}

fn random_work_on_one_device_matches_the_model(target: &Target) -> Verdict {
    let members = [member(target)?];
    seeds(8)?.try_for_each(|seed| World::new(&members, seed)?.run(300))
}

fn random_work_on_two_devices_matches_the_model(pair: &Pair) -> Verdict {
    let members = [member(&pair.src)?, member(&pair.dst)?];
    seeds(3)?.try_for_each(|seed| World::new(&members, seed)?.run(300))
}

/// Beside buffers of its own, each thread has a window in buffers that all use. Windows meet at odd bytes.
fn threads_that_share_devices_and_buffers_each_match_their_model(pair: &Pair) -> Verdict {
    const THREADS: u64 = 4;
    const WINDOW: u64 = 8 * KIB + 3;
    let members = [member(&pair.src)?, member(&pair.dst)?];
    for seed in seeds(1)? {
        let mut worlds = Vec::new();
        for index in 0..THREADS {
            worlds.push(World::new(&members, seed.wrapping_mul(THREADS).wrapping_add(index))?.part_of(seed));
        }
        for (owner, Member { device, .. }) in members.iter().enumerate() {
            for memory in MEMORIES {
                let buffer = device.allocate(THREADS * WINDOW, memory)?;
                for (index, world) in (0..).zip(&mut worlds) {
                    world.add_window(owner, &buffer, index * WINDOW..(index + 1) * WINDOW);
                }
            }
        }
        thread::scope(|scope| {
            let threads: Vec<_> = worlds.into_iter().map(|world| scope.spawn(|| world.run(200))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("a world catches its panics"))
        })?;
    }
    Ok(())
}
