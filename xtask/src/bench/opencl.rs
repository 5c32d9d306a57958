//! The OpenCL runtimes that the CPU backend's kernels are timed beside.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::setup::{self, Bundle};

/// Their dependencies cannot share a prefix. The loader is in the first.
const RUNTIMES: [(Bundle, &str); 2] = [
    (Bundle { name: "intel-opencl", packages: &["intel-opencl-rt=2026.2", "ocl-icd"] }, "intel-ocl-cpu.icd"),
    (Bundle { name: "pocl", packages: &["pocl-cpu=7.1"] }, "pocl.icd"),
];

pub(super) fn install() -> Result<()> {
    RUNTIMES.iter().try_for_each(|(bundle, _)| setup::conda::install(bundle, &[]))
}

/// Shows a program both runtimes, if they are installed. Their manifests are copied to `folder`.
pub(super) fn offer(command: &mut Command, folder: &Path) -> Result<()> {
    let Some(prefixes) = RUNTIMES.iter().map(|(bundle, _)| bundle.installed()).collect::<Option<Vec<_>>>()
    else {
        return Ok(());
    };
    for (prefix, (_, manifest)) in prefixes.iter().zip(&RUNTIMES) {
        fs::copy(prefix.join("etc/OpenCL/vendors").join(manifest), folder.join(manifest))?;
    }
    command.env("OPENCL_DYLIB_PATH", prefixes[0].join("lib/libOpenCL.so.1")).env("OCL_ICD_VENDORS", folder);
    Ok(())
}
