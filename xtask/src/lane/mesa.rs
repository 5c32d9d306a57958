//! Mesa's hardware drivers, on its no-op kernel shims.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Result, ensure};

use super::relink::Relink;
use super::{Presence, links, probe, vulkan};
use crate::setup::{self, Bundle, REMEDY, apt, debian};
use crate::{cargo, process};

/// Debian 12 has no shims. These are Debian 13's, with the libraries that they need in newer versions than it has.
const MESA: Bundle = Bundle {
    name: "mesa",
    packages: &[
        "mesa-vulkan-drivers/trixie-backports",
        "mesa-drm-shim/trixie-backports",
        "libc6",
        "libdisplay-info2",
        "libdrm-amdgpu1",
        "libdrm2",
        "libedit2",
        "libelf1t64",
        "libexpat1",
        "libffi8",
        "libgcc-s1",
        "libllvm19",
        "libstdc++6",
        "libvulkan1",
        "libwayland-client0",
        "libxcb-dri3-0",
        "libxcb-present0",
        "libxcb1",
        "libxml2",
        "libz3-4",
        "libzstd1",
        "zlib1g",
    ],
};
const SUITES: &[&str] = &["trixie", "trixie-backports"];

/// A driver, and the GPU that its shim describes.
pub(super) struct Gpu {
    /// As in `libvulkan_NAME.so`. The first is the GPU's.
    drivers: &'static [&'static str],
    /// As in `libNAME_noop_drm_shim.so`.
    shim: &'static str,
    kernel: &'static str,
    settings: &'static [(&'static str, &'static str)],
}

pub(super) const RADV: Gpu =
    Gpu { drivers: &["radeon"], shim: "amdgpu", kernel: "amdgpu", settings: &[("AMDGPU_GPU_ID", "navi21")] };
pub(super) const RADV_RESIZED_BAR: Gpu =
    Gpu { settings: &[("AMDGPU_GPU_ID", "navi31"), ("SIM_DRM_RESIZED_BAR", "1")], ..RADV };
pub(super) const RADV_APU: Gpu = Gpu { settings: &[("AMDGPU_GPU_ID", "renoir")], ..RADV };
/// As on a Debian desktop, where the drivers of the absent cards are installed too.
pub(super) const RADV_BESIDE_LAVAPIPE: Gpu =
    Gpu { drivers: &["radeon", "lvp", "intel", "intel_hasvk", "nouveau", "virtio"], ..RADV };
pub(super) const ANV: Gpu = Gpu { drivers: &["intel"], kernel: "i915", ..RADV };
pub(super) const NVK: Gpu = Gpu {
    drivers: &["nouveau"],
    shim: "nouveau",
    kernel: "nouveau",
    settings: &[("NOUVEAU_CHIPSET", "172")],
};
pub(super) const TURNIP: Gpu =
    Gpu { drivers: &["freedreno"], shim: "freedreno", kernel: "msm", settings: &[("FD_GPU_ID", "740")] };
pub(super) const HONEYKRISP: Gpu = Gpu { drivers: &["asahi"], shim: "asahi", kernel: "asahi", settings: &[] };

const IS_POSSIBLE: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

pub(super) fn install() -> Result<()> {
    if !IS_POSSIBLE {
        return Ok(());
    }
    // The system's drivers bring the other libraries, and conda-forge has the layer.
    vulkan::install_debian()?;
    setup::conda::install(&vulkan::CONDA, &[])?;
    apt::install_missing(&[("patchelf", process::find("patchelf").is_some())])?;
    debian::unpack(&MESA, SUITES)
}

pub(super) fn find(gpu: &Gpu) -> Result<Presence> {
    if !IS_POSSIBLE {
        return Ok(Presence::Absent("Mesa's no-op shims are set up only for x86-64 Linux".into()));
    }
    let (Some(prefix), Some(_)) = (MESA.installed(), process::find("patchelf")) else {
        return Ok(Presence::Absent(format!(
            "Mesa's no-op shims or patchelf are missing; on Debian, {REMEDY}"
        )));
    };
    let environment = match vulkan::conda()? {
        Presence::Ready(environment) => environment,
        absent => return Ok(absent),
    };
    let libraries = prefix.join("usr/lib/x86_64-linux-gnu");
    let manifest = |name: &&str| -> Result<PathBuf> {
        let path = links::folder("mesa", [])?.join(format!("{name}.json"));
        fs::write(&path, vulkan::manifest(&libraries.join(format!("libvulkan_{name}.so")), "1.4.0"))?;
        Ok(path)
    };
    let manifests = env::join_paths(gpu.drivers.iter().map(manifest).collect::<Result<Vec<_>>>()?)?;
    // Naming the workspace makes cargo choose the features that `cargo test` builds with.
    let calls = cargo::build_example("drm", &["--workspace", "--quiet"])?;
    let first = [calls, libraries.join(format!("lib{}_noop_drm_shim.so", gpu.shim))];
    let environment = (environment.with_vulkan_drivers(manifests).with("SIM_DRM_DRIVER", gpu.kernel))
        .with("MESA_SHADER_CACHE_DISABLE", "true")
        .relinking(Relink { libraries, first });
    let environment = gpu.settings.iter().fold(environment, |all, (name, value)| all.with(name, value));
    let offer = probe::ask(&environment)?;
    ensure!(offer.devices.iter().any(|device| !device.software), "{} offers no device", gpu.drivers[0]);
    Ok(vulkan::ready(environment, &offer))
}
