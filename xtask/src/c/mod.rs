//! The tasks of the C library: its header, its installation and its tests.

pub(crate) mod check;
pub(crate) mod header;
pub(crate) mod install;

use std::path::PathBuf;

fn folder() -> PathBuf {
    crate::cargo::root().join("crates/rhi-c")
}
