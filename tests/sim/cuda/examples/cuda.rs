//! The simulated driver, linked as `libcuda.so`.

extern crate sim_cuda;
