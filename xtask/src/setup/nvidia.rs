//! NVIDIA's compilers and driver libraries. They are installed for the tests, and never shipped.

use std::path::PathBuf;

use anyhow::Result;

use super::{Bundle, conda, pip};

/// The oldest that the backend supports, so that every driver takes their PTX.
const COMPILERS: Bundle = Bundle {
    name: "nvidia-compilers",
    packages: &["nvidia-cuda-nvrtc-cu12==12.0.140", "nvidia-cuda-nvcc-cu12==12.0.140"],
};

/// The driver's library, its stub, and `fatbinary`, which PyPI lacks.
const LIBRARIES: Bundle = Bundle {
    name: "nvidia-libraries",
    packages: &["cuda-compat-impl=595.45.04", "cuda-driver-dev_linux-64=12.0.107", "cuda-nvcc-tools=12.0.76"],
};

pub(crate) fn install_compilers() -> Result<()> {
    pip::install(&COMPILERS, &[])
}

pub(crate) fn install_libraries() -> Result<()> {
    // Their dependencies are a C++ toolchain, which nothing here needs.
    conda::install(&LIBRARIES, &["--no-deps"])
}

pub(crate) fn nvrtc_folder() -> Option<PathBuf> {
    Some(COMPILERS.installed()?.join("nvidia/cuda_nvrtc/lib"))
}

pub(crate) fn ptxas() -> Option<PathBuf> {
    Some(COMPILERS.installed()?.join("nvidia/cuda_nvcc/bin/ptxas"))
}

pub(crate) fn fatbinary() -> Option<PathBuf> {
    Some(LIBRARIES.installed()?.join("bin/fatbinary"))
}

pub(crate) fn driver_folder() -> Option<PathBuf> {
    Some(LIBRARIES.installed()?.join("cuda-compat"))
}

pub(crate) fn stub_folder() -> Option<PathBuf> {
    Some(LIBRARIES.installed()?.join("targets/x86_64-linux/lib/stubs"))
}
