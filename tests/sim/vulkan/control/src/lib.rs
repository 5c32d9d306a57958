//! Inspects the simulated discrete Vulkan card and makes it fail.
//!
//! This crate does not link the driver. It opens `libsim_vulkan.so`, which is only on the library path where
//! the card is in use. The card's state belongs to the process: tests that share one must take turns.
//!
//! | Kind of [`Misuse`] | Meaning |
//! | --- | --- |
//! | `map` | Mapping memory that is not host-visible, or that is mapped already |
//! | `range` | Flushing or invalidating what is not mapped, or not whole atoms |
//! | `bind` | Binding to a memory type, an offset or a size that the requirements rule out |
//! | `queue` | A command that the transfer family lacks, or a command buffer on another family's queue |
//! | `ownership` | Reading an exclusive buffer or image that another family used last and did not hand over |
//! | `in-use` | Resetting or destroying what pending work needs |
//! | `timeline` | Signalling a value that is not above the semaphore's |
//! | `handle` | Destroying what does not exist |
//! | `leak` | Destroying a device before its objects |
//! | `driver` | Using what is missing or faulty in the [`Driver`] that the card stands for |
//!
//! [`Control::calls`] and [`Control::fail`] cover the calls that return a `VkResult`. [`Control::live`] counts
//! objects by their type's name, such as `VkBuffer`.

use std::ops::Deref;
use std::sync::OnceLock;

pub use sim_model::control::{Control, Counts, Misuse, Scope};

/// The version of the control functions that this crate speaks.
const INTERFACE: u32 = 3;

/// `VK_ERROR_OUT_OF_HOST_MEMORY`, which any call may return, for [`Control::fail`].
pub const NO_MEMORY: u32 = -1i32 as u32;
/// `VK_ERROR_UNKNOWN`, which any call may return.
pub const UNKNOWN: u32 = -13i32 as u32;
/// `VK_ERROR_DEVICE_LOST`. The call's device is lost, and every call that may say so does from then on.
/// With [`LOSE`](sim_model::inject::LOSE) in its place, waits succeed, as the specification also allows.
pub const DEVICE_LOST: u32 = -4i32 as u32;

/// One of the card's heaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heap {
    /// The card's memory that the host cannot map.
    Local,
    /// The host's memory.
    Host,
    /// The card's memory that the host can map.
    Window,
}

/// A driver that the card can stand for, with that driver's identity, gaps and known faults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Driver {
    /// Lavapipe's identity and features.
    #[default]
    Lavapipe,
    /// It lacks `VK_EXT_robustness2`, `VK_EXT_depth_range_unrestricted` and `drawIndirectFirstInstance`.
    Minimal,
    /// A portability subset with none of its features, whose vertex strides are multiples of 8. The validation
    /// layer holds the program to that.
    BareSubset,
    /// A portability subset with all of its features.
    FullSubset,
    /// It has `VK_EXT_external_memory_host`, and says that buffers cannot import host memory.
    SwiftShader,
    /// Arm's release 45, which keeps memory for every signal of a timeline semaphore.
    OldMali,
    /// Arm's release 46, which does not.
    NewMali,
    /// A wait for a timeline semaphore and its counter disagree.
    Imagination,
    /// It crashes on timeline semaphores, and gives RADV's driver ID.
    VeriSilicon,
    /// Its memory budget is faulty, and so are the buffers of 2 GiB or more that it offers.
    Radv,
    /// Intel's driver 101.2114 for Windows, which draws wrongly with `robustBufferAccess2`.
    OldIntel,
    /// Vulkan 1.2, with no device extension.
    Vulkan12,
    /// Lavapipe as a portability subset with none of its features, no `robustBufferAccess2` and no unrestricted depth.
    MinimalSubset,
}

/// The simulated card of this process.
#[derive(Debug)]
pub struct Card {
    control: Control,
    used: extern "C" fn(usize) -> u64,
    limit: extern "C" fn(usize, u64),
    stand_for: extern "C" fn(Driver) -> Driver,
}

impl Card {
    /// Returns the card, or `None` if the process has another driver.
    pub fn find() -> Option<&'static Self> {
        static FOUND: OnceLock<Option<Card>> = OnceLock::new();
        FOUND.get_or_init(Self::load).as_ref()
    }

    fn load() -> Option<Self> {
        let control = Control::load("libsim_vulkan.so", "simVulkan", INTERFACE)?;
        let library = control.library();
        // SAFETY: the types are those of the interface version, and `control` keeps the library loaded.
        let (used, limit) =
            unsafe { (*library.get("simVulkanUsed").ok()?, *library.get("simVulkanLimit").ok()?) };
        // SAFETY: as above.
        let stand_for = unsafe { *library.get("simVulkanStandFor").ok()? };
        Some(Self { control, used, limit, stand_for })
    }

    /// Has the card behave as `driver`. No `VkInstance` may exist when this starts or ends.
    pub fn stand_for(&self, driver: Driver) -> StandIn<'_> {
        StandIn(self, (self.stand_for)(driver))
    }

    /// The bytes that are allocated in a heap.
    pub fn used(&self, heap: Heap) -> u64 {
        (self.used)(heap as usize)
    }

    /// Lets a heap give only `room` more bytes than it has now, as if another program had taken the rest.
    pub fn crowd(&self, heap: Heap, room: u64) -> Crowd<'_> {
        (self.limit)(heap as usize, self.used(heap) + room);
        Crowd { card: self, heap }
    }
}

impl Deref for Card {
    type Target = Control;

    fn deref(&self) -> &Control {
        &self.control
    }
}

/// Keeps a heap small while it lives.
#[derive(Debug)]
#[must_use = "the heap has its whole size again as soon as this is dropped"]
pub struct Crowd<'a> {
    card: &'a Card,
    heap: Heap,
}

impl Drop for Crowd<'_> {
    fn drop(&mut self) {
        (self.card.limit)(self.heap as usize, u64::MAX);
    }
}

/// Has the card stand for another driver while it lives.
#[derive(Debug)]
#[must_use = "the card is itself again as soon as this is dropped"]
pub struct StandIn<'a>(&'a Card, Driver);

impl Drop for StandIn<'_> {
    fn drop(&mut self) {
        (self.0.stand_for)(self.1);
    }
}
