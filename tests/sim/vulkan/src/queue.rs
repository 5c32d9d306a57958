//! The queues that the program sees.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use ash::vk::{self, Handle};

use crate::card::QUEUES_PER_FAMILY;
use crate::commands;
use crate::engine::{Batch, Engine};
use crate::hook::{array, chained, code, hooks};

/// What the loader expects at the start of a driver's dispatchable object.
const LOADER_MAGIC: usize = 0x01CD_C0DE;

#[repr(C)]
pub(crate) struct Queue {
    /// The loader puts its dispatch table here.
    loader: AtomicUsize,
    engine: Arc<Engine>,
    /// Among those of all families.
    index: u32,
}

impl Queue {
    pub(crate) fn new(engine: &Arc<Engine>, index: u32) -> Self {
        Self { loader: AtomicUsize::new(LOADER_MAGIC), engine: engine.clone(), index }
    }

    pub(crate) fn handle(&self) -> vk::Queue {
        vk::Queue::from_raw(std::ptr::from_ref(self) as u64)
    }

    fn device(&self) -> vk::Device {
        self.engine.next().handle()
    }

    fn submit(&self, mut batches: Vec<Batch>, fence: vk::Fence) -> Result<(), vk::Result> {
        let mut all = batches.iter().flat_map(|batch| &batch.commands);
        all.try_for_each(|&buffer| commands::check_family(buffer, self.index / QUEUES_PER_FAMILY))?;
        batches.extend((!fence.is_null()).then(|| Batch { fence, ..Batch::default() }));
        self.engine.submit(self.index, batches)
    }

    fn drain(&self) -> Result<(), vk::Result> {
        self.engine.wait(u64::MAX, |work| work.pending().all(|pending| pending.queue != self.index))
    }
}

/// The queue behind a handle that the loader has dispatched through.
fn of<'a>(handle: vk::Queue) -> &'a Queue {
    // SAFETY: only `Queue::handle` makes the card's handles, and a queue lives as long as its device.
    unsafe { &*(handle.as_raw() as *const Queue) }
}

unsafe fn batch(info: &vk::SubmitInfo<'_>) -> Batch {
    // SAFETY: the structure is valid.
    unsafe {
        let values = chained::<vk::TimelineSemaphoreSubmitInfo<'_>>(info.p_next).map(|values| *values);
        let values = values.unwrap_or_default();
        let points = |semaphores: &[vk::Semaphore], values: &[u64]| {
            semaphores.iter().copied().zip(values.iter().copied().chain(std::iter::repeat(0))).collect()
        };
        Batch {
            waits: points(
                array(info.p_wait_semaphores, info.wait_semaphore_count),
                array(values.p_wait_semaphore_values, values.wait_semaphore_value_count),
            ),
            commands: array(info.p_command_buffers, info.command_buffer_count).to_vec(),
            signals: points(
                array(info.p_signal_semaphores, info.signal_semaphore_count),
                array(values.p_signal_semaphore_values, values.signal_semaphore_value_count),
            ),
            fence: vk::Fence::null(),
        }
    }
}

unsafe fn batch2(info: &vk::SubmitInfo2<'_>) -> Batch {
    let points =
        |infos: &[vk::SemaphoreSubmitInfo<'_>]| infos.iter().map(|at| (at.semaphore, at.value)).collect();
    // SAFETY: the structure is valid.
    unsafe {
        let commands = array(info.p_command_buffer_infos, info.command_buffer_info_count);
        Batch {
            waits: points(array(info.p_wait_semaphore_infos, info.wait_semaphore_info_count)),
            commands: commands.iter().map(|info| info.command_buffer).collect(),
            signals: points(array(info.p_signal_semaphore_infos, info.signal_semaphore_info_count)),
            fence: vk::Fence::null(),
        }
    }
}

hooks! { table:
    #[of(of(queue).device())]
    fn vkQueueSubmit(_, queue: vk::Queue, count: u32, infos: *const vk::SubmitInfo<'_>, fence: vk::Fence) -> vk::Result {
        code(of(queue).submit(array(infos, count).iter().map(|info| batch(info)).collect(), fence))
    }

    #[of(of(queue).device())]
    fn vkQueueSubmit2(
        _, queue: vk::Queue, count: u32, infos: *const vk::SubmitInfo2<'_>, fence: vk::Fence,
    ) -> vk::Result {
        code(of(queue).submit(array(infos, count).iter().map(|info| batch2(info)).collect(), fence))
    }

    #[of(of(queue).device())]
    fn vkQueueWaitIdle(_, queue: vk::Queue) -> vk::Result {
        code(of(queue).drain())
    }

    #[of(of(queue).device())]
    fn vkQueuePresentKHR(next, queue: vk::Queue, info: *const vk::PresentInfoKHR<'_>) -> vk::Result {
        let (engine, waits) = (&of(queue).engine, array((*info).p_wait_semaphores, (*info).wait_semaphore_count));
        let signals = |batch: &Batch| batch.signals.iter().any(|signal| waits.contains(&signal.0));
        let ready = engine.wait(u64::MAX, |work| !work.pending().any(|pending| signals(&pending.batch)));
        match ready.and_then(|()| engine.alive().map(drop)) {
            Ok(()) => next(*engine.queue.lock(), info),
            Err(code) => code,
        }
    }
}
