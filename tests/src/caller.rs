//! The places from which applications call CrossRHI.

use std::cell::RefCell;
use std::sync::mpsc;
use std::thread;

use crossrhi::{Device, Memory};

use crate::check::{refused, same_bytes};
use crate::{Stop, Verdict};

pub(crate) type Job = Box<dyn FnOnce() -> Verdict + Send>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Caller {
    /// A thread for each job.
    Thread,
    /// Tasks in a rayon pool of this many threads.
    Rayon(usize),
    /// Tasks in a tokio runtime of this many threads.
    Tokio(usize),
    /// The destructor of a thread-local, which runs after those of CrossRHI's own. Windows lets nothing block there, so
    /// the jobs run on threads, after a check that a readback is refused and that a device can be dropped.
    Destructor,
}

impl Caller {
    pub(crate) const ALL: [Self; 6] =
        [Self::Thread, Self::Rayon(2), Self::Rayon(8), Self::Tokio(2), Self::Tokio(8), Self::Destructor];

    /// Runs `jobs`, which work on `devices`, side by side. Returns the first failure.
    pub(crate) fn run(self, devices: &[Device], jobs: Vec<Job>) -> Verdict {
        let (count, (report, verdicts)) = (jobs.len(), mpsc::channel());
        let jobs = jobs.into_iter().map(|job| {
            let report = report.clone();
            move || drop(report.send(job()))
        });
        match self {
            Self::Thread => join(jobs.map(thread::spawn).collect()),
            Self::Rayon(threads) => rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build_scoped(rayon::ThreadBuilder::run, |pool| {
                    pool.in_place_scope(|scope| jobs.for_each(|job| scope.spawn(|_| job())));
                })
                .map_err(Stop::failed)?,
            Self::Tokio(threads) => {
                let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).build();
                let runtime = runtime.map_err(Stop::failed)?;
                let tasks: Vec<_> = jobs.map(|job| runtime.spawn(async { job() })).collect();
                tasks.into_iter().try_for_each(|task| runtime.block_on(task)).map_err(Stop::failed)?;
            }
            Self::Destructor if cfg!(windows) => {
                refuses_at_thread_exit(devices)?;
                join(jobs.map(thread::spawn).collect());
            }
            Self::Destructor => join(jobs.map(|job| at_thread_exit(devices.to_vec(), job)).collect()),
        }
        let verdicts: Vec<Verdict> = verdicts.try_iter().collect();
        assert_eq!(verdicts.len(), count, "a job was never run by {self:?}");
        verdicts.into_iter().collect()
    }
}

fn refuses_at_thread_exit(devices: &[Device]) -> Verdict {
    let buffers: Vec<_> =
        devices.iter().map(|device| device.allocate(1, Memory::Device)).collect::<Result<_, _>>()?;
    let (own, (report, outcomes)) =
        (crossrhi::open("cpu")?.buffer_from(&vec![1u8; 4 << 20], Memory::Device)?, mpsc::channel());
    join(vec![at_thread_exit(devices.to_vec(), move || {
        drop((own, report.send(Vec::from_iter(buffers.iter().map(|buffer| buffer.to_vec::<u8>())))));
    })]);
    outcomes
        .recv()
        .map_err(Stop::failed)?
        .into_iter()
        .for_each(|outcome| drop(refused(outcome, &["destructor on Windows"])));
    Ok(())
}

fn join(threads: Vec<thread::JoinHandle<()>>) {
    threads.into_iter().for_each(|thread| thread.join().expect("a job does not panic"));
}

/// Starts a thread that uses `devices`, and runs `job` when its locals are destroyed.
fn at_thread_exit(devices: Vec<Device>, job: impl FnOnce() + Send + 'static) -> thread::JoinHandle<()> {
    struct OnDrop(Option<Box<dyn FnOnce()>>);
    impl Drop for OnDrop {
        fn drop(&mut self) {
            self.0.take().into_iter().for_each(|job| job());
        }
    }
    thread_local!(static LAST: RefCell<OnDrop> = const { RefCell::new(OnDrop(None)) });

    thread::spawn(move || {
        // Locals are destroyed in the reverse order of their first use.
        LAST.with_borrow_mut(|last| last.0 = Some(Box::new(job)));
        for device in devices {
            let used =
                device.stream().and_then(|_| device.buffer_from(&[1u8], Memory::Device)?.to_vec::<u8>());
            same_bytes(&used.expect("the device works"), &[1], "the byte");
        }
    })
}
