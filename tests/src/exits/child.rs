//! One process that ends while its device is at work.

use std::ffi::CStr;
use std::pin::Pin;
use std::process::{self, ExitCode};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Wake, Waker};
use std::time::Duration;
use std::{fmt, thread};

use clap::ValueEnum;
use crossrhi::{Buffer, Device, DeviceDesc, Fence, Memory, Route};

use crate::check::KIB;
use crate::{Stop, Target, TestKernel, Verdict, groups_for};

/// What the process's exit handler leaves in C's buffer for standard output.
pub(super) const FAREWELL: &CStr = c"the exit handler ran\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Way {
    /// `main` drops every handle and returns, with a staged copy unfinished
    Return,
    /// The same, with more work queued than dropping and exiting wait for
    Backlog,
    /// `main` returns, with the device in a static
    Static,
    /// `main` calls `exit`
    Exit,
    /// `main`, which has never used a device, returns while other threads open, use and drop them
    BusyThreads,
    /// A thread that has never used a device calls `exit`, while `main` does
    OtherThread,
    /// A waker calls `exit`
    Waker,
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

pub(super) fn status(seed: u64) -> u8 {
    (seed % 50) as u8 * 2
}

pub(super) fn run(target: Target, way: Way, seed: u64) -> ExitCode {
    extern "C" fn farewell() {
        // SAFETY: the string has no conversions.
        unsafe { libc::printf(FAREWELL.as_ptr()) };
    }
    // SAFETY: the function can run at any time. It is registered first, and so runs after the drivers' own.
    assert_eq!(unsafe { libc::atexit(farewell) }, 0);
    end(target, way, status(seed), &mut fastrand::Rng::with_seed(seed)).expect("the work starts");
    status(seed).into()
}

fn end(target: Target, way: Way, status: u8, rng: &mut fastrand::Rng) -> Verdict {
    static KEPT: OnceLock<Work> = OnceLock::new();
    let exit = move || -> ! { process::exit(status.into()) };
    // From at once to long after the first kernel has been compiled.
    let delay = Duration::from_micros(rng.u64(..1000) << rng.u32(..9));
    let linger = move || thread::sleep(delay);
    let once_busy = || {
        while KEPT.get().is_none() {
            thread::sleep(Duration::from_micros(200));
        }
    };
    match way {
        Way::Return | Way::Backlog => {
            let work = Work::start(&target, if way == Way::Backlog { 1000 } else { 2 })?;
            linger();
            drop(work);
        }
        Way::Static | Way::Exit => {
            let work = Work::start(&target, 2)?;
            linger();
            if way == Way::Exit {
                exit();
            }
            KEPT.get_or_init(|| work);
        }
        Way::BusyThreads => {
            for target in [target.clone(), target] {
                thread::spawn(move || keep_busy(&target, &KEPT));
            }
            once_busy();
            linger();
        }
        Way::OtherThread => {
            thread::spawn(move || {
                once_busy();
                linger();
                exit()
            });
            keep_busy(&target, &KEPT);
        }
        Way::Waker => {
            let (work, waker) = (Work::start(&target, 3)?, Waker::from(Arc::new(Exits(status))));
            let mut future = work.first.clone();
            if Pin::new(&mut future).poll(&mut Context::from_waker(&waker)).is_ready() {
                waker.wake();
            }
            keep_busy(&target, &KEPT);
        }
    }
    Ok(())
}

struct Exits(u8);

impl Wake for Exits {
    fn wake(self: Arc<Self>) {
        process::exit(self.0.into());
    }
}

/// Opens, uses and drops devices until the process ends. The first one goes to `kept`.
fn keep_busy(target: &Target, kept: &OnceLock<Work>) -> ! {
    let round = || -> Verdict {
        let work = Work::start(target, 2)?;
        let result = work.result.clone();
        drop(kept.set(work));
        Ok(result.to_vec::<u8>().map(drop)?)
    };
    loop {
        match round() {
            Ok(()) => {}
            // Where exit handlers take long, calls come back with this.
            Err(Stop::Failed(reason)) if reason.contains("the process is exiting") => thread::park(),
            Err(stop) => panic!("{stop:?}"),
        }
    }
}

/// Kernels, and then a copy of their result to the CPU through staging memory.
struct Work {
    first: Fence,
    result: Buffer,
    _device: Device,
}

impl Work {
    fn start(target: &Target, submissions: u32) -> Verdict<Self> {
        let (device, cpu) = (target.open()?, target.registry().open("cpu+staged", &DeviceDesc::new())?);
        let (data, result) = (
            device.buffer_from(&[7u8; 256 << 10], Memory::Device)?,
            cpu.allocate(256 * KIB, Memory::Device)?,
        );
        let (stream, mut list) = (device.stream()?, device.command_list());
        let turns: u32 = if submissions > 3 { 5000 } else { 50 };
        let (churn, affine) =
            (target.kernel(&device, TestKernel::Churn)?, target.kernel(&device, TestKernel::Affine)?);
        list.dispatch(&churn, &[data.slice(..)], &turns.to_ne_bytes(), groups_for(submissions.into()))?;
        let first = stream.submit(&list)?;
        (1..submissions).try_for_each(|_| stream.submit(&list).map(drop))?;
        // A driver may compile this one only when its turn comes.
        list.clear();
        list.dispatch(&affine, &[data.slice(..)], bytemuck::bytes_of(&[3u32, 1]), groups_for(64))?;
        stream.submit(&list)?;
        crossrhi::copy_via(&data, &result, Route::HostBounce)?;
        Ok(Self { first, result, _device: device })
    }
}
