//! A Vulkan driver that behaves as a discrete card, and has lavapipe run its commands.
//!
//! It is an installable client driver, so the loader and the validation layer sit above it and see only the
//! card. `SIM_VULKAN_LAVAPIPE` names lavapipe's library. The crate `sim-vulkan-control` inspects the card,
//! makes calls fail, and lists the misuse that it reports.
//!
//! | Part | Behaviour |
//! | --- | --- |
//! | Device-local memory | 4 GiB that cannot be mapped. Both ends of a new resource are poison. Optimal images have a type of their own |
//! | The window | 256 MiB that are device-local, host-visible and coherent |
//! | Host memory | 4 GiB, coherent or cached and never both |
//! | Cached memory | The host has a copy of its own. Only a flush or an invalidation moves bytes, in atoms of 256 |
//! | Queues | Two general ones, and two that only transfer, with no timestamps and an image granularity of 16×16×8 |
//! | Work | Starts late. Of the batches that no semaphore holds back, the newest goes first |
//! | Vertex buffers | Without `robustBufferAccess2`, a fetch reaches past the bound size, to the end of the `VkBuffer` |
//! | Identity | Lavapipe's, or that of another driver that a test chooses, with its gaps and known faults. `SIM_VULKAN_DRIVER` may be `vulkan-1.2` or `portability-subset` |
//! | Loss | Pending work never runs, and a wait may succeed all the same |
//!
//! Not modelled:
//!
//! - A flush writes back all atoms of its range, even those that the host has not written.
//! - Batches run one at a time, with no caches between them. The validation layer looks for missing barriers.
//! - Ownership and use are followed through copies, fills and barriers, and not through descriptors.
//! - `vkMapMemory2`, sparse binding and queue labels are absent. `vkGetQueryPoolResults` does not wait for a
//!   batch that has not started.

#![cfg(target_os = "linux")]

mod card;
mod commands;
mod control;
mod device;
mod driver;
mod engine;
mod entry;
mod hook;
mod ledger;
mod memory;
mod objects;
mod queue;
mod resource;
mod semaphore;
