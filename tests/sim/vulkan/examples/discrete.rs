//! The simulated card, linked as a Vulkan driver.

extern crate sim_vulkan;
