//! The programs that read the code which is built for NVIDIA's and AMD's GPUs.

use std::process::Command;

use anyhow::Result;

use crate::process;
use crate::setup::{Bundle, apt, conda, nvidia};

const NVIDIA: Bundle = Bundle { name: "nvdisasm", packages: &["cuda-nvdisasm=12.4"] };
const OBJDUMP: &str = "llvm-objdump-19";

pub(super) fn install() -> Result<()> {
    conda::install(&NVIDIA, &["--no-deps"])?;
    apt::install_missing(&[("llvm-19", process::find(OBJDUMP).is_some())])
}

/// Shows a program those that are installed, and NVRTC.
pub(super) fn offer(command: &mut Command) {
    let nvdisasm = NVIDIA.installed().map(|prefix| prefix.join("bin/nvdisasm"));
    let paths = [
        ("RHI_NVDISASM", nvdisasm),
        ("RHI_NVRTC", nvidia::nvrtc_folder()),
        ("RHI_OBJDUMP", process::find(OBJDUMP)),
    ];
    command.envs(paths.into_iter().filter_map(|(variable, path)| Some((variable, path?))));
}
