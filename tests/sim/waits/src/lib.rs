//! A Vulkan layer that tells the validation layer what the host's waits imply.
//!
//! When the host sees a batch end, the batches that it waited for on other queues have ended too. Validation layer 1.4.341
//! does not conclude that, and reports hazards with them. This layer sits above it, and shows it a wait on the host for each
//! batch that has ended, in order. It also keeps a timeline's counter of 0 from that layer, which takes it for the end of the first batch.
//! It says nothing that the program does not know, so a real hazard is still reported.

mod entry;
mod history;
