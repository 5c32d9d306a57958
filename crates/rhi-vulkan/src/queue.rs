//! Queue families, and the `VkQueue`s that streams share.

use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;

use rhi_core::backend::{QueueRequest, call_application};
use rhi_core::{Result, ensure, error};

use crate::raw::RawDevice;

/// One for each queue that is taken from a family. More would only be time-sliced.
const PRIORITIES: &[f32] = &[0.5; 4];

/// A queue family that a device uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Family {
    pub(crate) index: u32,
    queues: u32,
    /// It runs kernels, and not only copies and fills.
    pub(crate) computes: bool,
    /// It draws, and blits.
    pub(crate) draws: bool,
    /// How many bits of a timestamp count. 0 if it takes none.
    pub(crate) timestamp_bits: u32,
}

impl Family {
    pub(crate) fn create_info(&self) -> vk::DeviceQueueCreateInfo<'static> {
        let priorities = &PRIORITIES[..self.queues as usize];
        vk::DeviceQueueCreateInfo::default().queue_family_index(self.index).queue_priorities(priorities)
    }
}

/// The families of one adapter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Families {
    pub(crate) general: Family,
    /// A copy engine, which works beside kernels.
    pub(crate) transfer: Option<Family>,
    /// One that runs kernels beside the drawing.
    pub(crate) compute: Option<Family>,
}

impl Families {
    /// `None` if no family runs kernels.
    pub(crate) fn choose(offered: &[vk::QueueFamilyProperties]) -> Option<Self> {
        use vk::QueueFlags as Flags;
        let first = |suits: &dyn Fn(Flags) -> bool| {
            let (index, family) = (0..).zip(offered).find(|(_, family)| suits(family.queue_flags))?;
            let computes = family.queue_flags.contains(Flags::COMPUTE);
            Some(Family {
                index,
                queues: family.queue_count.min(PRIORITIES.len() as u32),
                computes,
                draws: family.queue_flags.contains(Flags::GRAPHICS),
                // A copy engine cannot reset a query pool.
                timestamp_bits: if computes { family.timestamp_valid_bits } else { 0 },
            })
        };
        let general = first(&|flags| flags.contains(Flags::COMPUTE | Flags::GRAPHICS))
            .or_else(|| first(&|flags| flags.contains(Flags::COMPUTE)))?;
        // Video and optical-flow families can copy too, but are not built for it.
        let transfer = first(&|flags| flags & !(Flags::SPARSE_BINDING | Flags::PROTECTED) == Flags::TRANSFER);
        let compute = first(&|flags| {
            general.draws && flags.contains(Flags::COMPUTE) && !flags.contains(Flags::GRAPHICS)
        });
        Some(Self { general, transfer, compute: compute.map(|family| Family { queues: 1, ..family }) })
    }

    /// The one family that an application has given.
    pub(crate) fn only(offered: &[vk::QueueFamilyProperties], index: u32) -> Result<Self> {
        let count = offered.len();
        ensure!((index as usize) < count, InvalidUsage, "there is no queue family {index}, of {count}");
        let general = Self::choose(&offered[index as usize..][..1]).map(|chosen| Family {
            index,
            queues: 1,
            ..chosen.general
        });
        let general =
            general.ok_or_else(|| error!(InvalidUsage, "queue family {index} runs no compute work"))?;
        Ok(Self { general, transfer: None, compute: None })
    }

    /// The family that suits a stream best.
    pub(crate) fn suiting(&self, request: &QueueRequest<'_>) -> Family {
        let special = self
            .transfer
            .filter(|_| request.transfer_only)
            .or(self.compute.filter(|_| request.async_compute));
        special.unwrap_or(self.general)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Family> {
        std::iter::once(self.general).chain(self.transfer).chain(self.compute)
    }

    /// Whether buffers are concurrent among the families.
    pub(crate) fn are_several(&self) -> bool {
        self.iter().count() > 1
    }
}

/// A `VkQueue`, behind the lock that Vulkan asks for.
pub(crate) struct Queue {
    pub(crate) family: Family,
    raw: vk::Queue,
    lock: QueueLock,
}

pub(crate) enum QueueLock {
    Own(Mutex<()>),
    Shared(Box<WithLock>),
}

/// Takes the application's lock, and calls its argument.
type WithLock = dyn Fn(&mut dyn FnMut()) + Send + Sync;

impl Queue {
    fn own(family: Family, raw: vk::Queue) -> Arc<Self> {
        Arc::new(Self { family, raw, lock: QueueLock::Own(Mutex::new(())) })
    }

    /// Blocks until the queue is idle, or its device lost.
    pub(crate) fn drain(&self, device: &RawDevice) {
        // SAFETY: the queue is locked.
        let outcome = self.locked(|queue| unsafe { device.queue_wait_idle(queue) });
        if !matches!(outcome, Ok(Ok(()))) {
            tracing::debug!("a queue did not come to rest: {outcome:?}");
        }
    }

    /// Calls `body` with the queue to itself. On an error it has not run, or has panicked.
    pub(crate) fn locked<R>(&self, body: impl FnOnce(vk::Queue) -> R) -> Result<R> {
        let with_lock = match &self.lock {
            QueueLock::Own(lock) => {
                let _guard = lock.lock();
                return Ok(body(self.raw));
            }
            QueueLock::Shared(with_lock) => with_lock,
        };
        let (mut body, mut result) = (Some(body), None);
        let mut once = || result = body.take().map(|body| body(self.raw)).or(result.take());
        let called = call_application(|| with_lock(&mut once));
        result.ok_or_else(|| {
            called.err().unwrap_or_else(|| {
                error!(InvalidUsage, "the queue's lock function did not call its argument")
            })
        })
    }
}

/// All of a device's queues.
pub(crate) struct Queues(Vec<Arc<Queue>>);

impl Queues {
    /// # Safety
    /// Called once for each device, so that each queue has one lock.
    pub(crate) unsafe fn new(device: &RawDevice) -> Self {
        let of_family = |family: Family| {
            (0..family.queues).map(move |index| {
                // SAFETY: the device was made with this many queues of the family.
                let raw = unsafe { device.get_device_queue(family.index, index) };
                Queue::own(family, raw)
            })
        };
        Self(device.adapter.families.iter().flat_map(of_family).collect())
    }

    pub(crate) fn adopt(family: Family, raw: vk::Queue, lock: QueueLock) -> Self {
        Self(vec![Arc::new(Queue { family, raw, lock })])
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Queue>> {
        self.0.iter()
    }

    /// The first queue of the general family. It takes all work that changes an image's layout, so barriers alone order that.
    pub(crate) fn main(&self) -> &Arc<Queue> {
        &self.0[0]
    }

    /// The queue of `family` that the fewest streams use.
    pub(crate) fn least_used(&self, family: Family) -> Arc<Queue> {
        let queues = self.0.iter().filter(|queue| queue.family == family);
        queues.min_by_key(|queue| Arc::strong_count(queue)).unwrap_or(self.main()).clone()
    }
}

#[cfg(test)]
mod tests {
    use vk::QueueFlags as Flags;

    use super::*;

    fn choose(families: &[(Flags, u32)]) -> Option<Families> {
        let describe = |&(queue_flags, queue_count)| vk::QueueFamilyProperties {
            queue_flags,
            queue_count,
            timestamp_valid_bits: 64,
            ..Default::default()
        };
        Families::choose(&families.iter().map(describe).collect::<Vec<_>>())
    }

    fn discrete() -> Families {
        let copies = Flags::TRANSFER | Flags::SPARSE_BINDING;
        let offered = [
            (copies | Flags::VIDEO_DECODE_KHR, 1),
            (copies | Flags::COMPUTE, 8),
            (copies | Flags::COMPUTE | Flags::GRAPHICS, 16),
            (copies, 2),
        ];
        choose(&offered).unwrap()
    }

    #[test]
    fn the_copy_engine_is_the_family_that_does_nothing_else() {
        let Families { general, transfer, compute } = discrete();
        assert_eq!(compute, Some(Family { index: 1, queues: 1, draws: false, ..general }));
        assert_eq!(general, Family { index: 2, queues: 4, computes: true, draws: true, timestamp_bits: 64 });
        assert_eq!(
            transfer,
            Some(Family { index: 3, queues: 2, computes: false, draws: false, timestamp_bits: 0 })
        );
    }

    #[test]
    fn compute_is_needed_and_graphics_is_not() {
        assert_eq!(choose(&[(Flags::GRAPHICS, 1), (Flags::TRANSFER, 1)]), None);
        let families = choose(&[(Flags::GRAPHICS, 1), (Flags::COMPUTE, 1)]).unwrap();
        assert_eq!((families.general.index, families.transfer, families.compute), (1, None, None));
    }

    #[test]
    fn streams_spread_over_the_queues_of_the_family_that_suits_them() {
        let queue = |family| Queue::own(family, vk::Queue::null());
        let queues = Queues(discrete().iter().flat_map(|family| [queue(family), queue(family)]).collect());
        let (general, transfer) = (discrete().general, discrete().transfer.unwrap());
        let streams = [general, transfer, general, transfer, general].map(|family| queues.least_used(family));
        let chosen =
            streams.each_ref().map(|used| queues.0.iter().position(|queue| Arc::ptr_eq(queue, used)));
        assert_eq!(chosen, [0, 2, 1, 3, 0].map(Some));
    }
}
