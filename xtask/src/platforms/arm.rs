//! 64-bit Arm Linux, as qemu has it: the suite on the CPU at three sizes of page, and on Debian's lavapipe for Arm.

use std::process::Command;

use anyhow::{Context, Result};

use super::cross::{OWN_CODE, Steps, Target};
use crate::process;
use crate::setup::{Bundle, apt, debian};

const TARGET: Target = Target { triple: "aarch64-unknown-linux-gnu", cc: "aarch64-linux-gnu-gcc" };
const QEMU: &str = "qemu-aarch64";
/// Debian 13's, since the compiler in Debian 12's lavapipe for Arm crashes on some valid shaders.
const SYSTEM: Bundle = Bundle { name: "debian-arm64", packages: &["libvulkan1", "mesa-vulkan-drivers"] };

/// This case wants all memory back, and would count the code that qemu has translated meanwhile.
const RESIDENT: &str = "--skip fifty_devices_leave_no_thread_descriptor_or_memory";

/// This lavapipe takes no finer mip for given gradients, which Vulkan allows.
const ANISOTROPY: &str = "--skip anisotropy_keeps_a_slant_sharper";

/// The suites whose cases depend on the size of a page.
const PAGED: [&str; 7] =
    ["buffer::", "cpu::", "mapping::", "pinning::", "registered::", "sharing::", "transfer::"];

pub(super) fn run(suite: &[String]) -> Result<()> {
    let packages =
        [("qemu-user", QEMU), ("gcc-aarch64-linux-gnu", TARGET.cc), ("libc6-dev-arm64-cross", TARGET.cc)];
    apt::install_missing(&packages.map(|(name, program)| (name, process::find(program).is_some())))?;
    debian::unpack_for(&SYSTEM, &["trixie"], Some("arm64"))?;
    let system = SYSTEM.installed().context("the Arm system has gone")?;
    if !system.join("lib").exists() {
        process::run(Command::new("ln").args(["-s", "usr/lib"]).arg(system.join("lib")))?;
    }
    let (mut build, programs) =
        TARGET.cargo("build", &["--package", "rhi-conformance", "--bin", "rhi-conformance"])?;
    process::run(&mut build)?;

    let cases = |page: &str, arguments: &str| {
        let mut command = Command::new(QEMU);
        command.arg(programs.join("rhi-conformance")).args(arguments.split(' ')).env_remove("DISPLAY");
        command.env("QEMU_LD_PREFIX", &system).env("QEMU_PAGESIZE", page).env("QEMU_CPU", "neoverse-n1");
        command.env("RHI_RUNNER", QEMU).env("RHI_CC", TARGET.cc).env("RHI_EXPECT_COMPILERS", "1");
        process::run(command.env("VK_DRIVER_FILES", system.join("usr/share/vulkan/icd.d/lvp_icd.json")))
    };
    let mut steps = Steps::default();
    if !suite.is_empty() {
        steps.run("The suite", || cases("4096", &suite.join(" ")));
        return steps.conclude();
    }
    steps.run("The suite on the CPU", || cases("4096", &format!("--device cpu:0 {OWN_CODE} {RESIDENT}")));
    for page in ["16384", "65536"] {
        steps.run(&format!("Pages of {page} bytes"), || {
            PAGED
                .map(|suite| cases(page, &format!("--device cpu:0 --device cpu:0+staged {suite}")))
                .into_iter()
                .collect()
        });
    }
    steps.run("The suite on lavapipe", || {
        cases("4096", &format!("--device vulkan:0 {OWN_CODE} {RESIDENT} {ANISOTROPY}"))
    });
    steps.conclude()
}
