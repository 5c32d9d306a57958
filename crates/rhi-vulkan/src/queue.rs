//! Queue families, and the `VkQueue`s that streams share.

use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;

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
    /// How many bits of a timestamp count. 0 if it takes none.
    pub(crate) timestamp_bits: u32,
}

impl Family {
    pub(crate) fn create_info(&self) -> vk::DeviceQueueCreateInfo<'static> {
        let priorities = &PRIORITIES[..self.queues as usize];
        vk::DeviceQueueCreateInfo::default().queue_family_index(self.index).queue_priorities(priorities)
    }

    /// Every stage that the family's commands run in, with what they may write and what they may read.
    pub(crate) fn accesses(&self) -> (vk::PipelineStageFlags, vk::AccessFlags, vk::AccessFlags) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        if self.computes {
            let reads = Access::TRANSFER_READ | Access::SHADER_READ | Access::UNIFORM_READ;
            (Stage::TRANSFER | Stage::COMPUTE_SHADER, Access::TRANSFER_WRITE | Access::SHADER_WRITE, reads)
        } else {
            (Stage::TRANSFER, Access::TRANSFER_WRITE, Access::TRANSFER_READ)
        }
    }
}

/// The families of one adapter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Families {
    pub(crate) general: Family,
    /// A copy engine, which works beside kernels.
    pub(crate) transfer: Option<Family>,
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
                // A copy engine cannot reset a query pool.
                timestamp_bits: if computes { family.timestamp_valid_bits } else { 0 },
            })
        };
        let general = first(&|flags| flags.contains(Flags::COMPUTE | Flags::GRAPHICS))
            .or_else(|| first(&|flags| flags.contains(Flags::COMPUTE)))?;
        // Video and optical-flow families can copy too, but are not built for it.
        let transfer = first(&|flags| flags & !(Flags::SPARSE_BINDING | Flags::PROTECTED) == Flags::TRANSFER);
        Some(Self { general, transfer })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Family> {
        std::iter::once(self.general).chain(self.transfer)
    }
}

/// A `VkQueue`, behind the lock that Vulkan asks for.
pub(crate) struct Queue {
    pub(crate) family: Family,
    pub(crate) raw: Mutex<vk::Queue>,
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
                Arc::new(Queue { family, raw: Mutex::new(raw) })
            })
        };
        Self(device.adapter.families.iter().flat_map(of_family).collect())
    }

    /// The queue that the fewest streams use, on the copy engine if that is enough and there is one.
    pub(crate) fn least_used(&self, transfer_only: bool) -> Arc<Queue> {
        let rank = |queue: &Arc<Queue>| (queue.family.computes == transfer_only, Arc::strong_count(queue));
        self.0
            .iter()
            .fold(&self.0[0], |best, queue| if rank(queue) < rank(best) { queue } else { best })
            .clone()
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
        let Families { general, transfer } = discrete();
        assert_eq!(general, Family { index: 2, queues: 4, computes: true, timestamp_bits: 64 });
        assert_eq!(transfer, Some(Family { index: 3, queues: 2, computes: false, timestamp_bits: 0 }));
    }

    #[test]
    fn compute_is_needed_and_graphics_is_not() {
        assert_eq!(choose(&[(Flags::GRAPHICS, 1), (Flags::TRANSFER, 1)]), None);
        let families = choose(&[(Flags::GRAPHICS, 1), (Flags::COMPUTE, 1)]).unwrap();
        assert_eq!((families.general.index, families.transfer), (1, None));
    }

    #[test]
    fn streams_spread_over_the_queues_of_the_family_that_suits_them() {
        let queue = |family| Arc::new(Queue { family, raw: Mutex::default() });
        let queues = Queues(discrete().iter().flat_map(|family| [queue(family), queue(family)]).collect());
        let streams = [false, true, false, true, false].map(|transfer_only| queues.least_used(transfer_only));
        let chosen =
            streams.each_ref().map(|used| queues.0.iter().position(|queue| Arc::ptr_eq(queue, used)));
        assert_eq!(chosen, [0, 2, 1, 3, 0].map(Some));
        assert!(Queues(vec![queue(discrete().general)]).least_used(true).family.computes);
    }
}
