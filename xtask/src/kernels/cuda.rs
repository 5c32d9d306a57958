//! CUDA C to PTX, and one kernel on to a cubin and a fatbin.

use std::ffi::CStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::nvrtc::Nvrtc;
use crate::process;
use crate::setup::{REMEDY, nvidia};

/// The kernel that is kept as every kind of image.
const IMAGE: &str = "saxpy_image";
/// The source that leaves a variable to be defined when it is loaded.
const LINKED: &str = "external.cu";

const TEST_TARGET: &CStr = c"--gpu-architecture=compute_75";
/// A driver compiles this for every card that CUDA 12 supports, and for later ones.
const OLDEST_TARGET: &CStr = c"--gpu-architecture=compute_50";

/// Compiles into `scratch`, and returns the new files' names.
pub(super) fn build(scratch: &Path) -> Result<Vec<PathBuf>> {
    let need = |path: Option<PathBuf>, what| path.with_context(|| format!("{what} is missing; {REMEDY}"));
    let nvrtc = Nvrtc::load(&need(nvidia::nvrtc_folder(), "NVRTC")?)?;
    let (ptxas, fatbinary) = (need(nvidia::ptxas(), "ptxas")?, need(nvidia::fatbinary(), "fatbinary")?);

    let mut built = Vec::new();
    for source in super::files("cu")? {
        let (name, text) = (source.with_extension("ptx"), fs::read(super::folder().join(&source))?);
        let options: &[&CStr] =
            if source == Path::new(LINKED) { &[TEST_TARGET, c"-rdc=true"] } else { &[TEST_TARGET] };
        fs::write(scratch.join(&name), nvrtc.ptx(&source.to_string_lossy(), &text, options)?)?;
        built.push(name);
    }
    let (name, text) =
        (PathBuf::from(super::TRANSFER_PTX), fs::read(super::folder().join(super::TRANSFER_SOURCE))?);
    fs::write(super::in_scratch(scratch, &name), nvrtc.ptx("kernels.c", &text, &[OLDEST_TARGET])?)?;
    built.push(name);

    let [ptx, cubin, fatbin] = ["ptx", "cubin", "fatbin"].map(|extension| format!("{IMAGE}.{extension}"));
    let run = |tool, args: &[&str]| process::capture(Command::new(tool).current_dir(scratch).args(args));
    // The simulated driver runs only PTX. Line information embeds it in a cubin, and a fatbin must hold it
    // uncompressed.
    run(&ptxas, &["-arch=sm_90", "-lineinfo", &ptx, "-o", &cubin])?;
    run(&ptxas, &["-arch=sm_90", &ptx, "-o", "plain.cubin"])?;
    let (create, text) = (format!("--create={fatbin}"), format!("--image3=kind=ptx,sm=75,file={ptx}"));
    run(
        &fatbinary,
        &["-64", "--compress=false", &create, "--image3=kind=elf,sm=90,file=plain.cubin", &text],
    )?;
    run(&ptxas, &["-arch=sm_90", "-lineinfo", "variables.ptx", "-o", "variables.cubin"])?;
    built.extend([cubin.into(), fatbin.into(), "variables.cubin".into()]);
    Ok(built)
}
