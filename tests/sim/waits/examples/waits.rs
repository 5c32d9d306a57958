//! The layer, linked as a library for the Vulkan loader.

extern crate sim_waits;
