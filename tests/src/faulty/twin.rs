//! A second driver on some card, with the timeline semaphores that lavapipe lacks.
//!
//! Its memory and its work are the CPU backend's. Each queue has a thread in front, which does the waiting.

use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{mem, thread};

use crossrhi::{AdapterInfo, Device, DeviceDesc, Error, ErrorKind, HeapUsage, Registry, Result, Stream};
use parking_lot::Mutex;
use rhi_core::backend::{
    AllocationRequest, Backend, Command, NativeAdapter, NativeAllocation, NativeDevice, NativeQueue,
    NativeSemaphore, Options, Profile, Program, QueueRequest, SemaphoreHandle, Submission, Thread, downcast,
    native_adapter, record_native,
};
use sim_model::timeline::Timeline;

use super::switches::{Call, Faults, Live};
use crate::{Stop, Verdict};

const NAME: &str = "twin";
const NAP: Duration = Duration::from_micros(200);

/// What a twin's driver can do with semaphores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Semaphores {
    /// As Vulkan.
    CreatesAndImports,
    /// As CUDA.
    Imports,
}

#[derive(Clone)]
struct Twin {
    inner: Arc<dyn NativeAdapter>,
    info: AdapterInfo,
    semaphores: Semaphores,
    faults: Arc<Faults>,
}

struct TwinDevice {
    inner: Box<dyn NativeDevice>,
    semaphores: Semaphores,
    /// Held while work touches memory, so that a loss can be reported once none does.
    engine: Arc<Mutex<()>>,
    live: Live,
}

struct TwinQueue {
    // Dropped first, which ends the thread.
    jobs: mpsc::Sender<Job>,
    progress: Arc<Timeline>,
    engine: Arc<Mutex<()>>,
    _thread: Thread,
    live: Live,
}

struct Semaphore {
    timeline: Arc<Timeline>,
    created_here: bool,
    _live: Live,
}

type Point = (Arc<Timeline>, u64);

struct Job {
    waits: Vec<Point>,
    /// A submission, and the program that it borrows. `None` for a gate.
    #[expect(clippy::redundant_allocation, reason = "the inner pointer is borrowed, and must not move")]
    work: Option<(Submission<'static>, Arc<Arc<Program>>)>,
    signals: Vec<Point>,
}

/// Opens a device that claims the card `uuid`.
pub(crate) fn open(uuid: [u8; 16], semaphores: Semaphores) -> Verdict<(Device, Arc<Faults>)> {
    let cpu = Registry::new().with(crossrhi::cpu::Cpu).discover().adapters.pop();
    let inner = native_adapter(&cpu.ok_or_else(|| Stop::failed("there is no CPU adapter"))?);
    let (mut info, faults) = (inner.info().clone(), Arc::<Faults>::default());
    (info.backend, info.uuid, info.features.timestamps) = (NAME, Some(uuid), false);
    let registry = Registry::new().with(Twin { inner, info, semaphores, faults: faults.clone() });
    Ok((registry.open(NAME, &DeviceDesc::new())?, faults))
}

/// Has the driver hold the later work of a twin's stream until the timeline `gate` reaches 1.
pub(crate) fn hold(stream: &Stream, gate: OwnedFd) -> Verdict {
    let (gate, mut list) =
        (Timeline::import(gate.as_raw_fd()).map_err(refusal)?, stream.device().command_list());
    // SAFETY: a twin takes this payload for a wait, which touches no memory.
    unsafe { record_native(&mut list, &[], Arc::new(Arc::new(gate))) }?;
    Ok(stream.submit(&list).map(drop)?)
}

fn refusal(cause: impl std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Driver, format_args!("no timeline: {cause:?}"))
}

impl Backend for Twin {
    fn name(&self) -> &'static str {
        NAME
    }

    fn adapters(&self) -> Result<Vec<Result<Arc<dyn NativeAdapter>>>> {
        Ok(vec![Ok(Arc::new(self.clone()))])
    }
}

// SAFETY: the limits are the CPU's.
unsafe impl NativeAdapter for Twin {
    fn info(&self) -> &AdapterInfo {
        &self.info
    }

    fn heap_usage(&self) -> Result<HeapUsage> {
        self.inner.heap_usage()
    }

    fn open(&self, options: &Options) -> Result<Box<dyn NativeDevice>> {
        let (inner, live) = (self.inner.open(options)?, Live::new(&self.faults));
        Ok(Box::new(TwinDevice { inner, semaphores: self.semaphores, engine: Arc::default(), live }))
    }
}

impl TwinDevice {
    fn semaphore(&self, timeline: Timeline, created_here: bool) -> Box<dyn NativeSemaphore> {
        Box::new(Semaphore { timeline: Arc::new(timeline), created_here, _live: Live::new(&self.live.0) })
    }
}

// SAFETY: the allocations are the CPU's.
unsafe impl NativeDevice for TwinDevice {
    fn profile(&self) -> Profile {
        let mut profile = self.inner.profile();
        (profile.native_waits, profile.imports_semaphores) = (true, true);
        profile.creates_semaphores = self.semaphores == Semaphores::CreatesAndImports;
        profile
    }

    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>> {
        self.inner.allocate(request)
    }

    fn create_queue(&self, request: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        self.live.0.enter(Call::CreateQueue)?;
        let (inner, (jobs, inbox)) = (self.inner.create_queue(request)?, mpsc::channel());
        let (faults, engine) = (self.live.0.clone(), self.engine.clone());
        Ok(Box::new(TwinQueue {
            jobs,
            progress: Arc::new(Timeline::create().map_err(refusal)?.0),
            engine: self.engine.clone(),
            _thread: Thread::spawn("twin", move || serve(&inbox, inner.as_ref(), &faults, &engine))?,
            live: Live::new(&self.live.0),
        }))
    }

    unsafe fn import_host(&self, start: NonNull<u8>, size: u64) -> Result<Box<dyn NativeAllocation>> {
        // SAFETY: the caller has met the terms of the profile, which are the CPU's.
        unsafe { self.inner.import_host(start, size) }
    }

    fn create_semaphore(&self) -> Result<(Box<dyn NativeSemaphore>, SemaphoreHandle)> {
        self.live.0.enter(Call::Semaphore)?;
        let (timeline, fd) = Timeline::create().map_err(refusal)?;
        Ok((self.semaphore(timeline, true), SemaphoreHandle::OpaqueFd(fd)))
    }

    unsafe fn import_semaphore(&self, handle: SemaphoreHandle) -> Result<Box<dyn NativeSemaphore>> {
        self.live.0.enter(Call::Semaphore)?;
        let SemaphoreHandle::OpaqueFd(fd) = &handle else { return Err(refusal(handle)) };
        Ok(self.semaphore(Timeline::import(fd.as_raw_fd()).map_err(refusal)?, false))
    }
}

impl NativeSemaphore for Semaphore {
    fn signal(&self, value: u64) -> Result<()> {
        if !self.created_here {
            return Err(refusal("the host cannot signal an imported one"));
        }
        self.timeline.raise(value);
        Ok(())
    }
}

/// Runs jobs until the queue is dropped. Those of a lost device never run, and signal nothing.
fn serve(inbox: &mpsc::Receiver<Job>, inner: &dyn NativeQueue, faults: &Faults, engine: &Mutex<()>) {
    let mut count = 0;
    for Job { waits, work, signals } in inbox {
        while !faults.is_lost() && waits.iter().any(|(timeline, value)| timeline.value() < *value) {
            thread::sleep(NAP);
        }
        let _running = engine.lock();
        if faults.is_lost() {
            continue;
        }
        if let Some((mut submission, _program)) = work {
            count += 1;
            submission.value = count;
            // SAFETY: this is core's submission, and all that it named has ended.
            unsafe { inner.submit(&submission) }.expect("the CPU takes any work");
            while inner.wait(count, Duration::from_secs(1)).expect("the CPU is never lost") < count {}
        }
        signals.iter().for_each(|(timeline, value)| _ = timeline.raise(*value));
    }
}

// SAFETY: the progress rises after the work has run and its program is dropped. A loss is reported once
// no work runs, and none starts after it.
unsafe impl NativeQueue for TwinQueue {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        self.live.0.enter(Call::Submit).inspect_err(|_| drop(self.engine.lock()))?;
        let point = |&(semaphore, value): &(&dyn NativeSemaphore, u64)| {
            downcast::<Semaphore>(semaphore).map(|semaphore| (semaphore.timeline.clone(), value))
        };
        let mut waits: Vec<Point> = submission.semaphore_waits.iter().map(point).collect::<Result<_>>()?;
        for &(queue, value) in submission.waits {
            waits.push((downcast::<Self>(queue)?.progress.clone(), value));
        }
        let mut signals = Vec::from_iter(submission.semaphore_signal.as_ref().map(point).transpose()?);
        signals.push((self.progress.clone(), submission.value));
        let work = if let [Command::Native(index)] = submission.program.commands() {
            waits.push((downcast::<Arc<Timeline>>(submission.program.native(*index))?.clone(), 1));
            None
        } else {
            let (program, mut bare) = (Arc::new(submission.program.clone()), *submission);
            (bare.program, bare.waits, bare.semaphore_waits, bare.semaphore_signal) =
                (&program, &[], &[], None);
            // SAFETY: all that it still borrows is the program behind that pointer, which goes wherever it does.
            Some((unsafe { mem::transmute::<Submission<'_>, Submission<'static>>(bare) }, program))
        };
        self.jobs.send(Job { waits, work, signals }).map_err(|_| refusal("the queue's thread has ended"))
    }

    fn wait(&self, value: u64, timeout: Duration) -> Result<u64> {
        let start = Instant::now();
        while self.progress.value() < value && start.elapsed() < timeout && !self.live.0.is_lost() {
            thread::sleep(NAP);
        }
        self.live.0.enter(Call::Wait).inspect_err(|_| drop(self.engine.lock()))?;
        Ok(self.progress.value())
    }
}
