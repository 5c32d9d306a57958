//! The stand-in, linked as `libhsakmt.so`. ROCr looks for it as `libhsakmt.so.1`.

extern crate sim_hsa;
