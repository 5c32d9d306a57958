//! `cargo xtask engine`: `examples/engine`, to a picture and in a window, on the newer lavapipe under its layer.

use std::io;

use anyhow::{Result, bail, ensure};

use crate::display::Display;
use crate::lane::{self, Presence};
use crate::{cargo, process};

pub(crate) fn run() -> Result<()> {
    let display = Display::start();
    for (lane, presence) in lane::survey(display.as_ref(), &["lavapipe-conda".into()])? {
        let environment = match presence? {
            Presence::Ready(environment) => environment,
            Presence::Absent(reason) => bail!("the lane {} is absent: {reason}", lane.name),
        };
        for (task, arguments) in [("test", &[][..]), ("run", &["--", "--frames", "5"])] {
            let mut command =
                cargo::command([task, "--locked", "--manifest-path", "examples/engine/Cargo.toml"]);
            environment.apply_for_tests(command.args(arguments));
            let ending = process::watch(command, &mut io::stdout())?;
            ensure!(ending.status.success(), "cargo {task}: {}", ending.status);
            ending.complaints.into_result()?;
        }
    }
    Ok(())
}
