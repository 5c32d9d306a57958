//! What NVIDIA's and AMD's own software can check with no card.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Check, Environment, Presence, cuda, hsa, links};
use crate::setup::amd::Rocr;
use crate::setup::{REMEDY, nvidia};
use crate::{cargo, kernels, process};

pub(super) fn find_libraries() -> Result<Presence> {
    if nvidia::driver_folder().is_none() {
        let reason = format!("NVIDIA's driver library is missing; where micromamba is on PATH, {REMEDY}");
        return Ok(Presence::Absent(reason));
    }
    let environment = Environment::bare("NVIDIA's driver library and its stub, with no card");
    Ok(Presence::Ready(cuda::without_driver(environment)?))
}

pub(super) fn find_rocr() -> Result<Presence> {
    Ok(match Rocr::Debian.library() {
        Ok(_) => Presence::Ready(Environment::bare("the system's ROCr on AMD's own libhsakmt, with no GPU")),
        Err(reason) => Presence::Absent(reason),
    })
}

pub(super) fn find_ptxas() -> Result<Presence> {
    Ok(match nvidia::ptxas() {
        Some(_) => Presence::Ready(Environment::bare("NVIDIA's assembler")),
        None => Presence::Absent(format!("ptxas is missing; {REMEDY}")),
    })
}

/// The backend resolves all of its functions before it starts the driver, so a reason that comes from
/// `cuInit` shows that the library has each of them.
pub(super) fn loading(none: &Environment) -> Result<Vec<Check>> {
    let rhi = rhi()?;
    let showing = |folder: Option<_>| none.clone().with_libraries(Path::new(&folder.context(REMEDY)?));
    let (real, stub) = (showing(nvidia::driver_folder())?, showing(nvidia::stub_folder())?);
    let versioned = showing(Some(cuda::simulator_as("versioned", &cuda::NAMES[1..])?))?;
    let behind_stub = versioned.clone().with_libraries(&stub_as_installed()?)?;
    let checks = [
        ("the_real_driver_has_every_symbol_and_no_card", unavailable(&rhi, "cuda", &real, "sees no card")),
        ("the_stub_is_named_as_such", unavailable(&rhi, "cuda", &stub, "stub")),
        ("no_library_is_named_as_such", unavailable(&rhi, "cuda", none, "no CUDA driver was found")),
        ("libcuda_so_1_alone_is_enough", copies(&rhi, &versioned)),
        ("the_driver_wins_over_the_toolkits_stub", copies(&rhi, &behind_stub)),
    ];
    Ok(checks.map(|(case, result)| Check { suite: "loading", case: case.into(), result }).into())
}

/// A folder that has the stub as the toolkit installs it, under the name `libcuda.so` alone.
fn stub_as_installed() -> Result<PathBuf> {
    let stub = nvidia::stub_folder().context(REMEDY)?.join("libcuda.so");
    links::folder("cuda-stub", [("libcuda.so", &*stub)])
}

/// As for CUDA, a reason that comes from starting ROCr shows that it has every function.
pub(super) fn starting_rocr(bare: &Environment) -> Result<Vec<Check>> {
    let rhi = rhi()?;
    let real = hsa::without_gpus(bare.clone())?;
    let empty = hsa::with_emulator(bare.clone(), Some(Rocr::Debian))?.with("SIM_HSA_DEVICES", "0");
    let checks = [
        ("the_real_runtime_has_every_symbol_and_no_gpu", real, "finds no GPU"),
        ("a_driver_with_only_a_cpu_is_no_gpu", empty, "finds no GPU"),
        ("no_runtime_is_named_as_such", hsa::without_runtime(bare.clone())?, "no ROCr was found"),
    ];
    let check = |(case, environment, reason): (&str, _, _)| Check {
        suite: "loading",
        case: case.into(),
        result: unavailable(&rhi, "hsa", &environment, reason),
    };
    Ok(checks.map(check).into())
}

fn rhi() -> Result<PathBuf> {
    // As for the suite, a test target makes cargo choose the features that `cargo test` has built.
    cargo::build("rhi", &["--workspace", "--test", "cli"])
}

/// Assembles each PTX file of the tests, for the oldest card that it is written for and a recent one.
pub(super) fn assembling(_: &Environment) -> Result<Vec<Check>> {
    let (ptxas, scratch) = (nvidia::ptxas().context(REMEDY)?, tempfile::tempdir()?);
    let check = |name: &Path| {
        ["-arch=sm_75", "-arch=sm_90"].into_iter().try_for_each(|architecture| {
            let mut command = Command::new(&ptxas);
            command.arg(architecture).arg(kernels::folder().join(name));
            process::capture(command.arg("-o").arg(scratch.path().join("cubin"))).map(drop)
        })
    };
    // Its variable is defined when it is loaded, so it cannot be assembled alone.
    let names = kernels::files("ptx")?.into_iter().filter(|name| name != Path::new("external.ptx"));
    let names = names.chain([kernels::TRANSFER_PTX.into()]);
    Ok(names
        .map(|name| Check { suite: "ptx", case: name.display().to_string(), result: check(&name) })
        .collect())
}

fn unavailable(rhi: &Path, backend: &str, environment: &Environment, reason: &str) -> Result<()> {
    let mut command = Command::new(rhi);
    environment.apply(command.args(["info", "--json"]));
    let info: Value = serde_json::from_slice(&process::capture(&mut command)?.stdout)?;
    let mut absent = info["missing"].as_array().into_iter().flatten();
    let entry = absent.find(|entry| entry["backend"] == backend).context("the backend found a card")?;
    let fits =
        entry["kind"] == "Unavailable" && entry["reason"].as_str().is_some_and(|text| text.contains(reason));
    ensure!(fits, "expected Unavailable with {reason:?}, but got {entry}");
    Ok(())
}

fn copies(rhi: &Path, environment: &Environment) -> Result<()> {
    let mut command = Command::new(rhi);
    environment.apply(command.args(["matrix", "cuda:0", "cuda:1", "--size", "64KiB"]));
    let complaints = String::from_utf8_lossy(&process::capture(&mut command)?.stderr).into_owned();
    ensure!(!process::tells_of_misuse(&complaints), "{complaints}");
    Ok(())
}
