//! Windows, as Wine has it: the suite on the CPU and on lavapipe, `rhi`, NVRTC and the C library.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use super::cross::{OWN_CODE, Steps, Target};
use crate::display::Display;
use crate::lane::{self, Environment, Presence};
use crate::setup::{Bundle, apt, pip};
use crate::{cargo, process};

const TARGET: Target = Target { triple: "x86_64-pc-windows-gnu", cc: "x86_64-w64-mingw32-gcc" };
const PACKAGES: [&str; 6] = ["--package", "rhi-conformance", "--package", "rhi-cli", "--package", "rhi-c"];
const CLANG: &str = "clang-19 --target=x86_64-w64-mingw32 -fuse-ld=lld -L$(dirname $(x86_64-w64-mingw32-gcc -print-libgcc-file-name))";
/// Each has its library in another folder.
const NVRTCS: [Bundle; 2] = [
    Bundle { name: "nvrtc-12-windows", packages: &["nvidia-cuda-nvrtc-cu12==12.9.86"] },
    Bundle { name: "nvrtc-13-windows", packages: &["nvidia-cuda-nvrtc==13.5.79"] },
];
/// The temporary folder and the compilers lie here, under `C:`.
const ODD_FOLDER: &str = "my files Ж 模型";

struct Wine {
    scratch: tempfile::TempDir,
    programs: PathBuf,
    lavapipe: Environment,
}

impl Wine {
    fn drive(&self) -> PathBuf {
        self.scratch.path().join("prefix/drive_c")
    }

    /// Lets `command` start Wine, with one folder of compilers on its `PATH`.
    fn prepare(&self, command: &mut Command, compiler: &str) {
        self.lavapipe.apply(command);
        command
            .env("WINEPREFIX", self.scratch.path().join("prefix"))
            .env("WINEDEBUG", "-all")
            .env("LC_ALL", "C.UTF-8");
        // Older lavapipe needs these symbols to be global, which a Windows program cannot arrange.
        command.env("LD_PRELOAD", "libm.so.6");
        // Wine would offer to download these two.
        command.env("WINEDLLOVERRIDES", "mscoree,mshtml=").env("WINETMP", format!(r"C:\{ODD_FOLDER}"));
        command
            .env("WINEPATH", format!(r"C:\{ODD_FOLDER}\{compiler}"))
            .env("RHI_CACHE", "")
            .env_remove("RHI_CC");
    }

    fn command(&self, program: &str, compiler: &str) -> Command {
        let mut command = Command::new("wine");
        self.prepare(command.arg(self.programs.join(program)).current_dir(self.scratch.path()), compiler);
        command
    }

    fn set_up(&self) -> Result<()> {
        let mut boot = Command::new("wine");
        self.prepare(boot.args(["wineboot", "--init"]), "none");
        // The server outlives this call, and would keep a pipe open.
        ensure!(boot.stdout(Stdio::null()).stderr(Stdio::null()).status()?.success(), "Wine does not start");
        let build = |source: &str, out: PathBuf, options: &[&str]| {
            fs::create_dir_all(out.parent().context("it has no folder")?)?;
            let source = cargo::root().join("xtask/src/platforms").join(source);
            process::run(Command::new(TARGET.cc).arg(source).arg("-o").arg(out).args(options))
        };
        build("random.c", self.drive().join("windows/system32/bcryptprimitives.dll"), &["-shared"])?;
        [("gcc", TARGET.cc), ("clang", CLANG)].iter().try_for_each(|(name, linux)| {
            let out = self.drive().join(ODD_FOLDER).join(name).join(format!("{name}.exe"));
            build("compiler.c", out, &["-municode", &format!("-DCOMPILER={linux:?}")])
        })
    }

    /// The C example runs from the DLL, and a bundle with no compiler in sight.
    fn check_library(&self) -> Result<()> {
        let mut cc = Command::new(TARGET.cc);
        cc.arg(cargo::root().join("examples/c/saxpy.c"))
            .arg("-I")
            .arg(cargo::root().join("crates/rhi-c/include"));
        process::run(
            cc.arg("-L")
                .arg(&self.programs)
                .args(["-lcrossrhi.dll", "-o"])
                .arg(self.programs.join("saxpy.exe")),
        )?;
        process::run(self.command("saxpy.exe", "gcc").arg("cpu"))?;
        process::run(self.command("saxpy.exe", "none").arg("vulkan"))?;
        let users = fs::read_dir(self.drive().join("users"))?.flatten();
        let caches = users.flat_map(|user| fs::read_dir(user.path().join("AppData/Local/crossrhi/kernels")));
        ensure!(caches.flatten().next().is_some(), "no kernel is cached under LOCALAPPDATA");
        Ok(())
    }

    fn check_bundle(&self) -> Result<()> {
        let tests = cargo::root().join("crates/rhi-c/tests");
        process::run(self.command("rhi.exe", "gcc").arg("bundle").arg(tests.join("twice.wgsl")).args([
            "--target",
            "cpu",
            "--out",
            "twice.rhi",
        ]))?;
        let mut cc = Command::new(TARGET.cc);
        cc.arg(tests.join("bundle.c")).arg("-I").arg(cargo::root().join("crates/rhi-c/include"));
        process::run(
            cc.arg("-L")
                .arg(&self.programs)
                .args(["-lcrossrhi.dll", "-o"])
                .arg(self.programs.join("bundle.exe")),
        )?;
        process::run(self.command("bundle.exe", "none").arg("twice.rhi"))
    }

    /// NVIDIA's own DLLs, where its wheels put them in a virtual environment.
    fn check_nvrtc(&self) -> Result<()> {
        for bundle in &NVRTCS {
            pip::install(bundle, &["--platform", "win_amd64"])?;
            let environment = self.drive().join(ODD_FOLDER).join(bundle.name);
            fs::create_dir_all(environment.join("Lib"))?;
            let wheel = bundle.installed().context("the wheel has gone")?;
            process::run(Command::new("ln").arg("-s").arg(wheel).arg(environment.join("Lib/site-packages")))?;
            let mut compile = self.command("rhi.exe", "none");
            compile.arg("compile").arg(cargo::root().join("crates/rhi-c/tests/twice.wgsl")).args([
                "--target",
                "ptx",
                "--out",
                "twice.ptx",
            ]);
            process::run(
                compile
                    .env_remove("RHI_NVRTC")
                    .env("VIRTUAL_ENV", format!(r"C:\{ODD_FOLDER}\{}", bundle.name)),
            )?;
            ensure!(
                fs::read_to_string(self.scratch.path().join("twice.ptx"))?.contains(".entry"),
                "the PTX has no kernel"
            );
        }
        Ok(())
    }

    /// Wine makes a Ctrl-C of `SIGINT`.
    fn check_ctrl_c(&self) -> Result<()> {
        let folder = self.scratch.path().join("relay");
        fs::create_dir(&folder)?;
        fs::write(folder.join("out"), "old")?;
        let mut relay = self.command("rhi.exe", "none");
        let mut child =
            relay.args(["relay", "-", "cpu", "--out", r"relay\out"]).stdin(Stdio::piped()).spawn()?;
        // No pipe holds this much, so the relay has begun.
        let mut input = child.stdin.take().context("it has no input")?;
        input.write_all(&vec![1; 5 << 20])?;
        ensure!(fs::read_dir(&folder)?.count() == 2, "there is no temporary file");
        process::run(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]))?;
        child.wait()?;
        ensure!(
            fs::read_dir(&folder)?.count() == 1 && fs::read(folder.join("out"))? == b"old",
            "the folder has changed"
        );
        Ok(())
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        let mut server = Command::new("wineserver");
        self.prepare(server.arg("--kill"), "none");
        drop(server.status());
    }
}

pub(super) fn run(suite: &[String]) -> Result<()> {
    let packages = [
        ("wine", "wine"),
        ("wine64", "wine"),
        ("gcc-mingw-w64-x86-64", TARGET.cc),
        ("clang-19", "clang-19"),
        ("lld-19", "ld.lld-19"),
    ];
    apt::install_missing(&packages.map(|(name, program)| (name, process::find(program).is_some())))?;
    let (mut build, programs) = TARGET.cargo(
        "build",
        &[&PACKAGES[..], &["--lib", "--bin", "rhi", "--bin", "rhi-conformance", "--test", "cli"]].concat(),
    )?;
    process::run(&mut build)?;

    let display = Display::start();
    let lavapipe = match lane::survey(display.as_ref(), &["lavapipe-debian".into()])?.remove(0).1? {
        Presence::Ready(environment) => environment,
        Presence::Absent(reason) => bail!(reason),
    };
    let wine = Wine { scratch: tempfile::tempdir()?, programs, lavapipe };
    wine.set_up()?;

    let mut steps = Steps::default();
    let cases = |compiler: &str, arguments: &str| {
        process::run(
            wine.command("rhi-conformance.exe", compiler)
                .env("RHI_EXPECT_COMPILERS", "1")
                .args(arguments.split(' ')),
        )
    };
    if !suite.is_empty() {
        steps.run("The suite", || cases("gcc", &suite.join(" ")));
        return steps.conclude();
    }
    steps.run("The C library", || wine.check_library());
    steps.run("A bundle with no compiler", || wine.check_bundle());
    steps.run("NVRTC from NVIDIA's wheels", || wine.check_nvrtc());
    steps.run("Ctrl-C in a relay", || wine.check_ctrl_c());
    steps.run("The tests of rhi", || {
        let (mut test, _) = TARGET.cargo("test", &[&PACKAGES[..], &["--test", "cli"]].concat())?;
        wine.prepare(test.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", "wine"), "gcc");
        process::run(&mut test)
    });
    steps
        .run("The suite, with gcc", || cases("gcc", &format!("--device cpu:0 --device vulkan:0 {OWN_CODE}")));
    steps.run("WGSL, with clang", || cases("clang", "--device cpu:0 wgsl::"));
    steps.conclude()
}
