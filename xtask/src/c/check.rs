//! `cargo xtask c`: installs the C library outside the checkout, and builds and runs its examples and tests against that.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use super::{header, install};
use crate::setup::apt;
use crate::{cargo, emulate, process};

const WARNINGS: [&str; 5] = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"];
const SANITIZERS: &str = "-fsanitize=address,undefined -fno-sanitize-recover=all";
const DEVICES: [&str; 4] = ["cpu", "vulkan", "cuda", "hsa"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Test the optimised library that `install-c` installs
    #[arg(long)]
    release: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let has = |program: &str| process::find(program).is_some();
    let has_vulkan = Path::new("/usr/include/vulkan/vulkan.h").is_file();
    apt::install_missing(&[
        ("g++", has("g++")),
        ("cmake", has("cmake")),
        ("make", has("make")),
        ("pkgconf", has("pkg-config")),
        ("libvulkan-dev", has_vulkan),
    ])?;
    header::run(&header::Options { check: true })?;

    let scratch = tempfile::tempdir()?;
    let (folder, tests) = (scratch.path(), super::folder().join("tests"));
    let prefix = folder.join("prefix");
    install::install(&prefix, if options.release { &install::RELEASE } else { &cargo::AS_TESTED })?;
    let header = fs::read_to_string(prefix.join("include/crossrhi.h"))?;
    check_symbols(&prefix, &header)?;

    let environment = emulate::environment(&emulate::Drivers::default())?;
    let run = |program: &Path, arguments: &[&str], finds_leaks: bool| {
        println!("== {} {}", program.strip_prefix(folder).unwrap_or(program).display(), arguments.join(" "));
        let mut command = Command::new(program);
        environment.apply(command.current_dir(folder).args(arguments));
        // Drivers keep memory until the process ends, so leaks are looked for with the CPU alone.
        command.env("ASAN_OPTIONS", format!("detect_leaks={}:protect_shadow_gap=0", u8::from(finds_leaks)));
        let ending = process::watch(command, &mut io::stdout())?;
        ensure!(ending.status.success(), "{}: {}", program.display(), ending.status);
        ending.complaints.into_result()
    };
    let tool = |name: &str| {
        let mut command = Command::new(name);
        command.current_dir(folder).env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
        command
    };
    let flags =
        String::from_utf8(process::output(tool("pkg-config").args(["--cflags", "--libs", "crossrhi"]))?)?;
    let build = |compiler: &str, source: &Path, name: &str, more: &str| {
        let mut command = tool(compiler);
        command.args(WARNINGS).arg(source).args(["-o", name]);
        process::run(command.args(more.split_whitespace()).args(flags.split_whitespace()))
            .map(|()| folder.join(name))
    };

    let examples = folder.join("examples");
    process::run(tool("cp").arg("-r").arg(cargo::root().join("examples/c")).arg(&examples))?;
    let saxpy = build("cc", &examples.join("saxpy.c"), "saxpy", "-std=c99")?;
    DEVICES.iter().try_for_each(|device| run(&saxpy, &[device], false))?;
    run(&build("cc", &examples.join("saxpy.c"), "saxpy-asan", SANITIZERS)?, &["cpu"], true)?;
    process::capture(
        tool("cmake").args(["-S", "examples", "-B", "cmake"]).env("CMAKE_PREFIX_PATH", &prefix),
    )?;
    process::capture(tool("cmake").args(["--build", "cmake", "--parallel", "2"]))?;
    run(&folder.join("cmake/saxpy_static"), &["vulkan"], false)?;
    run(&folder.join("cmake/solver"), &["cuda", "hsa"], false)?;
    let cpp = format!("-std=c++17 -pthread -I. {SANITIZERS}");
    let solver = build("c++", &examples.join("solver.cpp"), "solver-asan", &cpp)?;
    run(&solver, &["cpu+staged", "cpu"], true)?;
    run(&solver, &["vulkan", "cpu"], false)?;

    for page in ["README.md", "docs/c.md"] {
        let text = fs::read_to_string(cargo::root().join(page))?;
        let program = text.split_once("```c\n").and_then(|(_, rest)| rest.split_once("```"));
        fs::write(folder.join("page.c"), program.with_context(|| format!("{page} has no C program"))?.0)?;
        run(&build("cc", &folder.join("page.c"), "page", &format!("-std=c99 {SANITIZERS}"))?, &[], false)?;
    }

    let mut plugin = tool("cc");
    process::run(plugin.args(WARNINGS).arg(tests.join("plugin.c")).args([
        "-Iprefix/include",
        "-ldl",
        "-o",
        "plugin",
    ]))?;
    run(&folder.join("plugin"), &["prefix/lib/libcrossrhi.so"], false)?;

    let statuses = header::functions(&header).filter(|function| function.returns_status);
    fs::write(
        folder.join("functions.inc"),
        String::from_iter(statuses.map(|it| format!("FUNCTION({})\n", it.name))),
    )?;
    let source = tests.join("twice.wgsl").display().to_string();
    let bundling = ["bundle", &source, "--target", "cpu,vulkan,cuda,gfx90a", "--out", "twice.rhi"];
    run(&cargo::build("rhi", &cargo::AS_TESTED)?, &bundling, false)?;
    let api = build("c++", &tests.join("api.cpp"), "api", &cpp)?;
    run(&api, &["twice.rhi", "cpu", "cpu+staged"], true)?;
    run(&api, &["twice.rhi", "vulkan", "cuda", "hsa"], false)?;
    run(
        &build("c++", &tests.join("embed.cpp"), "embed", &format!("{cpp} -fno-exceptions -lvulkan"))?,
        &[],
        false,
    )
}

/// Both libraries export the header's functions and nothing else.
fn check_symbols(prefix: &Path, header: &str) -> Result<()> {
    let declared: BTreeSet<&str> = header::functions(header).map(|function| function.name).collect();
    for (name, table) in [("libcrossrhi.so", "--dynamic"), ("libcrossrhi.a", "--extern-only")] {
        let mut list = Command::new("nm");
        list.args([table, "--defined-only", "--format=just-symbols"]).arg(prefix.join("lib").join(name));
        let listed = String::from_utf8(process::output(&mut list)?)?;
        let exported: BTreeSet<&str> = listed.lines().collect();
        let odd = Vec::from_iter(exported.symmetric_difference(&declared).take(20));
        ensure!(odd.is_empty(), "{name} and the header differ in these symbols: {odd:?}");
    }
    let dynamic =
        process::output(Command::new("readelf").arg("--dynamic").arg(prefix.join("lib/libcrossrhi.so")))?;
    ensure!(
        String::from_utf8(dynamic)?.contains(&format!("[{}]", install::SONAME)),
        "the soname is not {}",
        install::SONAME
    );
    Ok(())
}
