//! How long a trivial kernel on the CPU waits while another stream runs a long one.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossrhi::{Memory, cpu};

use crate::race;
use crate::rows::Context;
use crate::table::{Figure, Line, Target};

/// The steps that the long kernel takes on each of the machine's threads.
const STEPS: usize = 64 << 20;

fn churn(steps: u32) -> u32 {
    (0..steps).fold(black_box(1u32), |x, _| (x ^ (x >> 15)).wrapping_mul(2_654_435_761).wrapping_add(1))
}

pub fn overtaking(_: &Context) -> Result<Vec<Line>> {
    let (device, started) = (crossrhi::open("cpu")?, Arc::new(AtomicBool::new(false)));
    let starting = started.clone();
    let kernel = cpu::kernel(&device, "churn", (cpu::chunks::<u32>(1),), move |_, (out,), &steps: &u32| {
        starting.store(true, Ordering::Relaxed);
        out.fill(churn(steps));
    })?;
    let (streams, threads) =
        ([device.new_stream()?, device.new_stream()?], thread::available_parallelism()?.get());
    let record = |groups: usize, steps: u32| -> Result<_> {
        let (out, mut list) = (device.allocate(4 * groups as u64, Memory::Device)?, device.command_list());
        list.dispatch(&kernel, &[out.slice(..)], &steps.to_ne_bytes(), [groups as u32, 1, 1])?;
        Ok((out, list))
    };
    let line = |(groups_each, shape): (usize, &str)| {
        let (groups, steps) = (groups_each * threads, (STEPS / groups_each) as u32);
        let (expected, mut long_times) = (vec![churn(steps); groups], Vec::new());
        let [time] = race::medians(
            5,
            [&mut || {
                let ((long_out, long), (out, trivial)) = (record(groups, steps)?, record(1, 1)?);
                started.store(false, Ordering::Relaxed);
                let (start, running) = (Instant::now(), streams[0].submit(&long)?);
                while !started.load(Ordering::Relaxed) && !running.is_done() {
                    thread::yield_now();
                }
                // Until every thread has a workgroup.
                thread::sleep(Duration::from_millis(5));
                let time = race::timed(|| Ok(streams[1].submit(&trivial)?.wait()?))?;
                running.wait()?;
                long_times.push(start.elapsed());
                ensure!(long_out.to_vec::<u32>()? == expected, "the long kernel has wrong results");
                ensure!(out.to_vec::<u32>()? == [churn(1)], "the trivial kernel has the wrong result");
                Ok(time)
            }],
        )?;
        let work = format!("A trivial kernel, while another stream runs {shape} for each thread, `cpu`");
        Ok(Figure::time(&work, time).beside("the long kernel", race::median(long_times), Target::Time(0.1)))
    };
    [(1_000, "1,000 short workgroups"), (1, "one long workgroup")].into_iter().map(line).collect()
}
