//! The real trackers, work, fences, queues and scheduler, with shuttle choosing the order of their threads.
//!
//! Each model runs under seeded random schedules and as many of shuttle's PCT schedules, which favour the
//! bugs that need few preemptions. `RHI_SCHEDULES` sets their number, and `RHI_SEED` the seed.

mod cancelling;
mod contexts;
mod driver;
mod order;
#[cfg(unix)]
mod sharing;
mod streams;
mod temporaries;

use std::env;

pub(crate) use driver::Card;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, Runner, thread};

use crate::base::sync::checked::{begin_run, modelling};
use crate::{Buffer, CommandList, Event, Result};

const SCHEDULES: usize = 300;
/// The preemptions that PCT places in a run, and one.
const DEPTH: usize = 3;

fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name}={text:?} is not a number"));
    env::var(name).map_or(default, parse)
}

/// Fails if `model` fails or hangs, if the driver is misused, or if anything of it outlives the model.
fn check(model: fn(&Card) -> Result<()>) {
    check_on(Card::default, model);
}

fn check_on(card: fn() -> Card, model: fn(&Card) -> Result<()>) {
    let (seed, schedules) = (setting("RHI_SEED", 0), setting("RHI_SCHEDULES", SCHEDULES));
    let mut config = Config::new();
    config.stack_size = 256 << 10;
    let run = move || {
        begin_run();
        let card = card();
        model(&card).unwrap();
        card.expect_released();
    };
    modelling(|| {
        Runner::new(RandomScheduler::new_from_seed(seed, schedules), config.clone()).run(run);
        Runner::new(PctScheduler::new_from_seed(seed, DEPTH, schedules), config).run(run);
    });
}

/// Runs `other` on a new thread, which has exited when this returns, and `own` on this one.
fn both<A: Send, B>(
    other: impl FnOnce() -> Result<A> + Send,
    own: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    thread::scope(|scope| {
        let (other, own) = (scope.spawn(other), own());
        Ok((other.join().unwrap()?, own?))
    })
}

/// Signals `gate` on this thread while `other` runs on a new one.
fn while_signalling<T: Send>(gate: Event, other: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let signal = || {
        gate.signal();
        Ok(())
    };
    both(other, signal).map(|(result, ())| result)
}

fn let_go<T>(handles: T) -> Result<()> {
    drop(handles);
    Ok(())
}

/// A list that sets every byte of each of `buffers` to `value`.
fn filling(buffers: &[&Buffer], value: u8) -> Result<CommandList> {
    let mut list = buffers[0].device().command_list();
    buffers.iter().try_for_each(|&buffer| list.fill(buffer, value))?;
    Ok(list)
}
