//! An X server of our own, for the cases and examples that open windows.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::process;
use crate::setup::{REMEDY, apt};

/// How the reason starts, here and in the suite, when something did not run for lack of a display.
pub(crate) const ABSENT: &str = "there is no X server";

/// What winit and the suite load when they open a window, and the packages that have it.
const LIBRARIES: [(&str, &str); 5] = [
    ("libx11-6", "libX11.so.6"),
    ("libx11-xcb1", "libX11-xcb.so.1"),
    ("libxcursor1", "libXcursor.so.1"),
    ("libxi6", "libXi.so.6"),
    ("libxkbcommon-x11-0", "libxkbcommon-x11.so.0"),
];

pub(crate) fn install() -> Result<()> {
    let folders =
        [format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH), "/usr/lib64".into(), "/usr/lib".into()];
    let has = |file: &str| folders.iter().any(|folder| Path::new(folder).join(file).exists());
    let mut packages = LIBRARIES.map(|(package, file)| (package, has(file))).to_vec();
    packages.push(("xvfb", process::find("Xvfb").is_some()));
    apt::install_missing(&packages)
}

/// An Xvfb, which ends when this is dropped.
pub(crate) struct Display {
    /// The value for `DISPLAY`.
    pub(crate) name: String,
    server: Child,
}

impl Display {
    /// Starts one on a free display, with no network port. If it cannot, it says why.
    pub(crate) fn start() -> Option<Self> {
        Self::try_start().inspect_err(|error| println!("{ABSENT}, so no window is opened: {error:#}")).ok()
    }

    fn try_start() -> Result<Self> {
        let mut command =
            Command::new(process::find("Xvfb").with_context(|| format!("Xvfb is missing; {REMEDY}"))?);
        // Without `-noreset` it would restart whenever its last client left, and refuse those that came meanwhile.
        command.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1024x768x24"]);
        let mut server = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("start Xvfb")?;
        let answer = server.stdout.take().context("Xvfb has no output")?;
        let mut display = Self { name: ":".into(), server };
        // It writes the number once it takes connections.
        BufReader::new(answer).read_line(&mut display.name)?;
        ensure!(display.name.pop() == Some('\n'), "Xvfb ended before it had a display; run it to see why");
        Ok(display)
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        // `Child::kill` would give it no chance to remove its socket.
        let asked = Command::new("sh").args(["-c", &format!("kill {}", self.server.id())]).status();
        if !asked.is_ok_and(|status| status.success()) {
            drop(self.server.kill());
        }
        drop(self.server.wait());
    }
}
