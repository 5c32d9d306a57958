//! Timing several contenders at the same job.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::time::{ClockId, clock_gettime};

/// Untimed rounds, in which pages are first touched and pools fill.
const WARM_UP: usize = 2;

/// One way to move bytes from a source to a destination.
pub trait Contender {
    /// Puts `data` into the source, if the source is not `data` itself. Not timed.
    fn prepare(&mut self, _data: &[u8]) -> Result<()> {
        Ok(())
    }

    /// Does the job, and returns once the destination has the bytes.
    fn run(&mut self, data: &[u8]) -> Result<()>;

    /// What the destination holds, less any change that the job is meant to make. Not timed.
    fn result(&mut self) -> Result<Vec<u8>>;
}

/// Runs a job, and says how long it took.
type Clock = fn(&mut dyn FnMut() -> Result<()>) -> Result<Duration>;

pub struct Race {
    /// Bytes that one run moves.
    pub bytes: usize,
    /// Turns that each contender gets.
    pub rounds: usize,
    /// Timed runs in each turn.
    pub runs: usize,
}

impl Race {
    /// The median time of a run, for each contender.
    ///
    /// They take turns in a new order each round, so that a slow spell of the machine, or what one
    /// leaves in the caches, falls on all alike. Each round has new data, and every turn is checked.
    pub fn medians<const N: usize>(&self, contenders: [&mut dyn Contender; N]) -> Result<[Duration; N]> {
        self.medians_by(|job| timed(job), contenders)
    }

    /// As [`medians`](Self::medians), in this thread's CPU time. For jobs that wait for nothing: once they have
    /// submitted, a software driver's threads may take the core, and that is the device's time.
    pub fn host_medians<const N: usize>(&self, contenders: [&mut dyn Contender; N]) -> Result<[Duration; N]> {
        self.medians_by(|job| thread_time(job), contenders)
    }

    fn medians_by<const N: usize>(
        &self,
        clock: Clock,
        contenders: [&mut dyn Contender; N],
    ) -> Result<[Duration; N]> {
        let (mut random, mut data) = (fastrand::Rng::with_seed(2), vec![0; self.bytes]);
        let mut filled = None;
        take_turns(self.rounds, |round, index| {
            if filled.replace(round) != Some(round) {
                random.fill(&mut data);
            }
            self.turn(clock, contenders[index], &data)
        })
    }

    /// The time of one checked run on new data.
    pub fn round(&self, contender: &mut dyn Contender) -> Result<Duration> {
        let mut data = vec![0; self.bytes];
        fastrand::fill(&mut data);
        Ok(self.turn(|job| timed(job), contender, &data)?[0])
    }

    fn turn(&self, clock: Clock, contender: &mut dyn Contender, data: &[u8]) -> Result<Vec<Duration>> {
        contender.prepare(data)?;
        let times = (0..self.runs).map(|_| clock(&mut || contender.run(data))).collect::<Result<_>>()?;
        ensure!(contender.result()? == data, "the destination has the wrong bytes");
        Ok(times)
    }
}

/// As [`Race::medians`], for jobs that time and check themselves.
pub fn medians<const N: usize>(
    rounds: usize,
    jobs: [&mut dyn FnMut() -> Result<Duration>; N],
) -> Result<[Duration; N]> {
    take_turns(rounds, |_, index| Ok(vec![jobs[index]()?]))
}

pub fn timed(job: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    job().map(|()| start.elapsed())
}

/// The CPU time that this thread spends on a job.
pub fn thread_time(job: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = clock_gettime(ClockId::ThreadCPUTime);
    job().and_then(|()| Ok((clock_gettime(ClockId::ThreadCPUTime) - start).try_into()?))
}

/// The median of the times that `turn` gives for each index, which it is called with once in each round.
fn take_turns<const N: usize>(
    rounds: usize,
    mut turn: impl FnMut(usize, usize) -> Result<Vec<Duration>>,
) -> Result<[Duration; N]> {
    let (mut random, mut samples) = (fastrand::Rng::with_seed(1), [const { Vec::new() }; N]);
    let mut order: [usize; N] = std::array::from_fn(|index| index);
    for round in 0..WARM_UP + rounds {
        random.shuffle(&mut order);
        for index in order {
            let times = turn(round, index).with_context(|| format!("contender {} of {N}", index + 1))?;
            if round >= WARM_UP {
                samples[index].extend(times);
            }
        }
    }
    Ok(samples.map(median))
}

pub fn median<T: Ord + Copy>(mut samples: Vec<T>) -> T {
    samples.sort();
    samples[samples.len() / 2]
}
