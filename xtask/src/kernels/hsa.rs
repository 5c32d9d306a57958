//! C, OpenCL C and HIP to AMD code objects and offload bundles.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;

const PLAIN: &str = "-target amdgcn-amd-amdhsa -mcpu=gfx90a";
/// A compilation unit's id is made from its path, and would end up in the output.
const HIP: &str = "--cuda-device-only -nogpuinc -fuse-cuid=none";
const THREE_GPUS: &str = "--offload-arch=gfx90a --offload-arch=gfx942 --offload-arch=gfx1100";

/// Each output, its source, and clang's options.
const BUILDS: &[(&str, &str, &[&str])] = &[
    ("suite.hsaco", "suite.c", &[PLAIN]),
    ("native-v4.hsaco", "native.c", &[PLAIN, "-mcode-object-version=4"]),
    ("native-v5.hsaco", "native.c", &[PLAIN, "-mcode-object-version=5"]),
    ("arithmetic.hsaco", "arithmetic.c", &[PLAIN]),
    ("machine.hsaco", "machine.c", &[PLAIN]),
    ("local_pointer.hsaco", "local_pointer.cl", &[PLAIN]),
    ("saxpy_image.hsaco", "saxpy_image.hip", &[HIP, "--offload-arch=gfx90a --no-gpu-bundle-output"]),
    ("saxpy_image-gfx1100.hsaco", "saxpy_image.hip", &[HIP, "--offload-arch=gfx1100 --no-gpu-bundle-output"]),
    ("saxpy_image.hipfb", "saxpy_image.hip", &[HIP, THREE_GPUS]),
    ("saxpy_image-compressed.hipfb", "saxpy_image.hip", &[HIP, THREE_GPUS, "--offload-compress"]),
    ("saxpy_image-gfx1100.hipfb", "saxpy_image.hip", &[HIP, "--offload-arch=gfx1100"]),
    ("saxpy_image-xnack.hipfb", "saxpy_image.hip", &[HIP, "--offload-arch=gfx90a:xnack+,gfx90a:xnack-"]),
];

/// The sources that are also bundled for each of [`GPUS`], so that the suite runs on real machines.
const PORTABLE: [&str; 3] = ["suite.c", "native.c", "external.c"];
const GPUS: &str = "gfx906 gfx908 gfx90a gfx942 gfx1030 gfx1100 gfx1101 gfx1102 gfx1200 gfx1201";

const TRANSFER: &str = "../../crates/rhi-hsa/src/transfer.hipfb";
/// The transfer kernels are built for these too.
const MORE_GPUS: &str =
    "gfx900 gfx90c gfx1010 gfx1031 gfx1032 gfx1034 gfx1035 gfx1036 gfx1103 gfx1150 gfx1151";

/// Compiles into `scratch`, and returns the new files' names.
pub(super) fn build(scratch: &Path) -> Result<Vec<PathBuf>> {
    let clang = process::find("clang-19").context(
        "clang-19 is not on PATH; Debian has what is needed in the packages clang-19, clang-tools-19 and lld-19",
    )?;
    let compile = |&(name, source, options): &(&str, &str, &[&str])| -> Result<PathBuf> {
        let mut command = Command::new(&clang);
        command.current_dir(super::folder()).args(["-nogpulib", "-O2", "-Wall", "-Werror"]);
        command.args(options.iter().flat_map(|words| words.split(' ')));
        process::capture(command.arg(source).arg("-o").arg(scratch.join(name))).map(|_| name.into())
    };
    let bundle = |name: PathBuf, source: &str, gpus: &str| {
        let mut bundler = Command::new("clang-offload-bundler-19");
        let mut targets = "--targets=host-x86_64-unknown-linux".to_owned();
        bundler
            .current_dir(scratch)
            .args(["--type=o", "--input=/dev/null", "--output"])
            .arg(super::in_scratch(scratch, &name));
        for gpu in gpus.split(' ') {
            let options = format!("-target amdgcn-amd-amdhsa -mcpu={gpu} -Wl,-z,undefs");
            bundler.arg("--input").arg(compile(&(gpu, source, &[&options]))?);
            targets += &format!(",hipv4-amdgcn-amd-amdhsa--{gpu}");
        }
        process::capture(bundler.arg(targets)).map(|_| name)
    };
    let portable = PORTABLE.map(|source| bundle(Path::new(source).with_extension("hipfb"), source, GPUS));
    let transfer = bundle(TRANSFER.into(), super::TRANSFER_SOURCE, &format!("{GPUS} {MORE_GPUS}"));
    BUILDS.iter().map(compile).chain(portable).chain([transfer]).collect()
}
