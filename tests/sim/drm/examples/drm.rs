//! The missing kernel calls, linked as a library that a program loads ahead of Mesa's shim.

extern crate sim_drm;
