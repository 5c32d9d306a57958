//! A backend with no threads. Its work runs only when someone waits for it, and a poll may find it unfinished.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

#[cfg(unix)]
use crate::backend::SemaphoreHandle;
use crate::backend::{
    AllocationRequest, Command, HostView, NativeAdapter, NativeAllocation, NativeDevice, NativeQueue,
    NativeSemaphore, Options, Profile, Program, QueueRequest, Span, Submission, downcast,
};
use crate::base::sync::checked::{one_in, preempt};
use crate::base::sync::{Condvar, Mutex, rank};
use crate::{Adapter, AdapterInfo, Buffer, Device, DeviceDesc, HeapUsage, HostBuffer, Memory, Result};

/// What all of a model's devices run on.
#[derive(Clone, Default)]
pub(crate) struct Card(Arc<Shared>);

#[derive(Default)]
struct Shared {
    info: AdapterInfo,
    /// Its devices reach each other's memory and share timelines.
    is_shared: bool,
    /// The driver's own lock, under which no other thread runs.
    state: parking_lot::Mutex<State>,
    /// Native devices, queues and allocations.
    live: Mutex<usize, rank::Leaf>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    queues: Vec<Timeline>,
    /// Each semaphore's value.
    semaphores: Vec<u64>,
    /// How many times that a driver has been asked to import memory.
    imports: usize,
    lost: bool,
    /// The first byte of each fill and copy that has run.
    written: Vec<u8>,
    /// The most submissions that one queue has had unfinished.
    deepest: usize,
    misuse: Vec<String>,
}

#[derive(Default)]
struct Timeline {
    reached: u64,
    pending: VecDeque<Work>,
}

/// A program, with the values of queues and of semaphores that it waits for, and of the semaphore that it signals.
struct Work {
    program: Arc<Program>,
    queues: Vec<(usize, u64)>,
    semaphores: Vec<(usize, u64)>,
    signal: Option<(usize, u64)>,
}

struct Semaphore(usize);

/// A native object, which is counted while it lives.
struct Native<T>(T, Card);

struct Pages {
    memory: Arc<HostBuffer>,
    mappable: bool,
    is_import: bool,
}

impl Drop for Pages {
    fn drop(&mut self) {
        assert!(
            self.is_import || Arc::strong_count(&self.memory) == 1,
            "memory is freed before an import of it"
        );
    }
}

impl Card {
    /// A card whose devices reach each other's memory and share timelines.
    pub(super) fn shared() -> Self {
        let info = AdapterInfo { uuid: Some([1; 16]), ..AdapterInfo::default() };
        Self(Arc::new(Shared { info, is_shared: true, ..Shared::default() }))
    }

    pub(super) fn imports(&self) -> usize {
        self.0.state.lock().imports
    }

    pub(super) fn semaphores(&self) -> usize {
        self.0.state.lock().semaphores.len()
    }

    pub(crate) fn open(&self) -> Result<Device> {
        self.open_with(&DeviceDesc::new())
    }

    pub(super) fn open_with(&self, desc: &DeviceDesc) -> Result<Device> {
        Adapter::new("model:0", Arc::new(self.clone())).open(&Options::default(), desc)
    }

    /// A new device, and buffers of one byte on it that hold 1, 2 and so on.
    pub(crate) fn with_buffers<const N: usize>(&self) -> Result<(Device, [Buffer; N])> {
        let device = self.open()?;
        let buffers =
            std::array::from_fn(|index| device.buffer_from(&[index as u8 + 1], Memory::Shared).unwrap());
        Ok((device, buffers))
    }

    pub(super) fn lose(&self) {
        preempt();
        self.0.state.lock().lost = true;
    }

    pub(super) fn written(&self) -> Vec<u8> {
        self.0.state.lock().written.clone()
    }

    pub(super) fn deepest(&self) -> usize {
        self.0.state.lock().deepest
    }

    /// Blocks, without a call to core, until only `count` native objects are left.
    pub(super) fn await_live(&self, count: usize) {
        let mut live = self.0.live.lock();
        while *live > count {
            self.0.released.wait_for(&mut live, Duration::from_secs(1));
        }
    }

    pub(crate) fn expect_released(&self) {
        self.await_live(0);
        assert_eq!(self.0.state.lock().misuse, [""; 0]);
    }

    fn make<T>(&self, object: T) -> Box<Native<T>> {
        *self.0.live.lock() += 1;
        Box::new(Native(object, self.clone()))
    }

    /// Makes one call of the driver. Core holds each program too, so dropping one here runs none of its code.
    fn call<R>(&self, body: impl FnOnce(&mut State) -> R) -> Result<R> {
        preempt();
        let mut state = self.0.state.lock();
        let result = (!state.lost).then(|| body(&mut state));
        drop(state);
        preempt();
        result.ok_or_else(|| error!(DeviceLost, "the model's card has gone"))
    }
}

impl<T> Drop for Native<T> {
    fn drop(&mut self) {
        *self.1.0.live.lock() -= 1;
        self.1.0.released.notify_all();
    }
}

impl State {
    fn run(&mut self, queue: usize, value: u64) {
        while self.queues[queue].reached < value {
            let Some(Work { program, queues, semaphores, signal }) = self.queues[queue].pending.pop_front()
            else {
                return self
                    .misuse
                    .push(format!("a wait for {value}, which queue {queue} has not been given"));
            };
            queues.into_iter().for_each(|(other, value)| self.run(other, value));
            semaphores.into_iter().for_each(|(semaphore, value)| self.await_signal(semaphore, value));
            program.commands().iter().for_each(|command| self.execute(&program, command));
            signal.into_iter().for_each(|(semaphore, value)| self.semaphores[semaphore] = value);
            self.queues[queue].reached += 1;
        }
    }

    /// The queue and the value of the first pending work that raises `semaphore` to `value`.
    fn signaller(&self, semaphore: usize, value: u64) -> Option<(usize, u64)> {
        let raises =
            |work: &Work| work.signal.is_some_and(|signal| signal.0 == semaphore && signal.1 >= value);
        let find = |(index, queue): (usize, &Timeline)| {
            Some((index, queue.reached + 1 + queue.pending.iter().position(raises)? as u64))
        };
        self.queues.iter().enumerate().find_map(find)
    }

    fn await_signal(&mut self, semaphore: usize, value: u64) {
        if self.semaphores[semaphore] < value
            && let Some((queue, value)) = self.signaller(semaphore, value)
        {
            self.run(queue, value);
        }
    }

    fn execute(&mut self, program: &Program, command: &Command) {
        let start = |span: &Span| -> NonNull<u8> {
            let pages: &Native<Pages> = downcast(program.allocation(span.slot)).unwrap();
            // SAFETY: core has checked that the span lies in the allocation.
            unsafe { pages.0.memory.as_non_null().add(span.offset as usize) }
        };
        let (Command::Copy { dst, .. } | Command::Fill { dst, .. }) = command else { return };
        // SAFETY: core has checked the spans, and no other thread runs meanwhile. The models fill with one byte.
        unsafe {
            match command {
                Command::Copy { src, .. } => start(dst).copy_from(start(src), dst.len as usize),
                Command::Fill { pattern, .. } => start(dst).write_bytes(pattern[0], dst.len as usize),
                _ => {}
            }
            self.written.push(start(dst).read());
        }
    }
}

// SAFETY: the default limits are far below what the host can do.
unsafe impl NativeAdapter for Card {
    fn info(&self) -> &AdapterInfo {
        &self.0.info
    }

    fn heap_usage(&self) -> Result<HeapUsage> {
        Ok(HeapUsage::new(0, u64::MAX))
    }

    fn open(&self, _: &Options) -> Result<Box<dyn NativeDevice>> {
        Ok(self.make(()))
    }
}

// SAFETY: each allocation has pages of its own.
unsafe impl NativeDevice for Native<()> {
    fn profile(&self) -> Profile {
        let shares = self.1.0.is_shared;
        Profile {
            native_waits: shares || one_in(2),
            creates_semaphores: shares,
            imports_semaphores: shares,
            ..Profile::default()
        }
    }

    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>> {
        Ok(self.1.make(Pages {
            memory: Arc::new(HostBuffer::new(request.size)?),
            mappable: request.memory != Memory::Device,
            is_import: false,
        }))
    }

    fn check_peer(&self, _: &dyn NativeAllocation) -> Option<Result<()>> {
        self.1.0.is_shared.then_some(Ok(()))
    }

    fn import_peer(&self, allocation: &dyn NativeAllocation) -> Result<Box<dyn NativeAllocation>> {
        let Pages { memory, mappable, .. } = &downcast::<Native<Pages>>(allocation)?.0;
        self.1.call(|state| state.imports += 1)?;
        Ok(self.1.make(Pages { memory: memory.clone(), mappable: *mappable, is_import: true }))
    }

    #[cfg(unix)]
    fn create_semaphore(&self) -> Result<(Box<dyn NativeSemaphore>, SemaphoreHandle)> {
        let index = self.1.call(|state| {
            state.semaphores.push(0);
            state.semaphores.len() - 1
        })?;
        // The handle is a pipe that holds the index.
        let (reader, mut writer) = std::io::pipe().unwrap();
        std::io::Write::write_all(&mut writer, &[index as u8]).unwrap();
        Ok((self.1.make(Semaphore(index)), SemaphoreHandle::OpaqueFd(reader.into())))
    }

    #[cfg(unix)]
    unsafe fn import_semaphore(
        &self,
        SemaphoreHandle::OpaqueFd(fd): SemaphoreHandle,
    ) -> Result<Box<dyn NativeSemaphore>> {
        let index = std::io::read_to_string(std::fs::File::from(fd)).unwrap().as_bytes()[0];
        self.1.call(|_| ()).map(|()| self.1.make(Semaphore(index.into())) as _)
    }

    fn create_queue(&self, _: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        let index = self.1.call(|state| {
            state.queues.push(Timeline::default());
            state.queues.len() - 1
        })?;
        Ok(self.1.make(index))
    }
}

impl NativeSemaphore for Native<Semaphore> {
    fn signal(&self, _: u64) -> Result<()> {
        Ok(())
    }
}

// SAFETY: the view is of all the pages.
unsafe impl NativeAllocation for Native<Pages> {
    fn host_view(&self) -> Option<HostView> {
        self.0.mappable.then(|| HostView::new(self.0.memory.as_non_null()))
    }

    fn device_address(&self) -> Result<u64> {
        Ok(self.0.memory.as_non_null().addr().get() as u64)
    }
}

// SAFETY: a value is reported once its work has run, and nothing runs on a lost card.
unsafe impl NativeQueue for Native<usize> {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        let waits = submission.waits.iter().map(|&(queue, value)| Ok((downcast::<Self>(queue)?.0, value)));
        let waits: Vec<_> = waits.collect::<Result<_>>()?;
        let point = |(semaphore, value): (&dyn NativeSemaphore, u64)| {
            (downcast::<Native<Semaphore>>(semaphore).unwrap().0.0, value)
        };
        let (semaphores, signal): (Vec<_>, _) = (
            submission.semaphore_waits.iter().copied().map(point).collect(),
            submission.semaphore_signal.map(point),
        );
        self.1.call(|state| {
            let will_come = |&(at, value): &(usize, u64)| {
                state.semaphores[at] >= value || state.signaller(at, value).is_some()
            };
            if !semaphores.iter().all(will_come) || signal.as_ref().is_some_and(will_come) {
                state
                    .misuse
                    .push(format!("{submission:?} waits for a signal that no driver has, or repeats one"));
            }
            let last = |queue: usize| state.queues[queue].reached + state.queues[queue].pending.len() as u64;
            if submission.value != last(self.0) + 1 || waits.iter().any(|&(queue, value)| value > last(queue))
            {
                state
                    .misuse
                    .push(format!("{submission:?} is out of turn, or waits for work that is to come"));
            }
            state.queues[self.0].pending.push_back(Work {
                program: submission.program.clone(),
                queues: waits,
                semaphores,
                signal,
            });
            state.deepest = state.deepest.max(state.queues[self.0].pending.len());
        })
    }

    fn wait(&self, value: u64, timeout: Duration) -> Result<u64> {
        let unfinished = timeout.is_zero() && one_in(2);
        let reached = self.1.call(|state| {
            state.run(self.0, if unfinished { 0 } else { value });
            state.queues[self.0].reached
        });
        if reached.is_err() {
            let abandoned = std::mem::take(&mut self.1.0.state.lock().queues[self.0].pending);
            drop(abandoned);
        }
        reached
    }

    /// The times of one scope inside another, a nanosecond apart.
    fn report(&self, value: u64) -> Result<Vec<u64>> {
        Ok((4 * value..).take(4).collect())
    }
}
