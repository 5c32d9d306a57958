//! Running other programs, and watching what they print.

use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Output, Stdio};

use anyhow::{Context, Result, ensure};

/// What the Khronos layer, or a log of its messages, puts into a line.
const VALIDATION_MARKS: [&str; 7] = [
    "Validation Error",
    "Validation Warning",
    "Validation Performance Warning",
    "VUID-",
    "SYNC-HAZARD-",
    "UNASSIGNED-",
    "rhi_vulkan::validation",
];

/// What the simulated drivers start a complaint with.
const MISUSE_MARKS: [&str; 3] = ["sim-cuda: misuse:", "sim-hsa: misuse:", "sim-vulkan: misuse:"];

pub(crate) fn tells_of_misuse(output: &str) -> bool {
    MISUSE_MARKS.iter().any(|mark| output.contains(mark))
}

/// How a watched program ended.
pub(crate) struct Ending {
    pub(crate) status: ExitStatus,
    pub(crate) complaints: Complaints,
}

/// The first line of each kind that a program printed.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Complaints {
    pub(crate) validation: Option<String>,
    pub(crate) misuse: Option<String>,
}

impl Complaints {
    pub(crate) fn into_result(self) -> Result<()> {
        self.validation.or(self.misuse).map_or(Ok(()), |complaint| Err(anyhow::Error::msg(complaint)))
    }
}

/// Where `PATH` has `program`.
pub(crate) fn find(program: &str) -> Option<PathBuf> {
    let file = format!("{program}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(&file)).find(|path| path.is_file())
}

/// Runs `command`, which must succeed.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    output(command.stdout(Stdio::inherit())).map(drop)
}

/// Runs `command`, which must succeed, and returns its standard output.
pub(crate) fn output(command: &mut Command) -> Result<Vec<u8>> {
    command.stdin(Stdio::inherit()).stderr(Stdio::inherit());
    let output = command.output().with_context(|| format!("start `{}`", spell(command)))?;
    ensure!(output.status.success(), "`{}` failed ({})", spell(command), output.status);
    Ok(output.stdout)
}

/// Runs `command`, which must succeed, and shows its output only in the error.
pub(crate) fn capture(command: &mut Command) -> Result<Output> {
    let output = command.output().with_context(|| format!("start `{}`", spell(command)))?;
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{}` failed ({})\n{}", spell(command), output.status, text.trim());
    Ok(output)
}

/// Runs `command`, and passes both of its output streams to `sink`.
pub(crate) fn watch(mut command: Command, sink: &mut impl Write) -> Result<Ending> {
    let (reader, writer) = io::pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer);
    let mut child = command.spawn().with_context(|| format!("start `{}`", spell(&command)))?;
    // The command holds the pipe's writing end, and the pipe only ends once that is closed.
    drop(command);
    let complaints = scan(BufReader::new(reader), sink);
    Ok(Ending { status: child.wait()?, complaints: complaints? })
}

fn scan(output: impl BufRead, sink: &mut impl Write) -> io::Result<Complaints> {
    let mut first = Complaints::default();
    for line in output.split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        writeln!(sink, "{line}")?;
        if VALIDATION_MARKS.iter().any(|mark| line.contains(mark)) {
            first.validation.get_or_insert_with(|| line.trim().to_owned());
        }
        if tells_of_misuse(&line) {
            first.misuse.get_or_insert_with(|| line.trim().to_owned());
        }
    }
    Ok(first)
}

fn spell(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scanning_passes_everything_on_and_keeps_the_first_complaint_of_each_kind() {
        let output = b"ok\n\xff\n [ SYNC-HAZARD-READ-AFTER-WRITE ] copy\nValidation Error: later\nsim-cuda: misuse: race\n";
        let mut sink = Vec::new();
        let found = scan(&output[..], &mut sink).unwrap();
        assert_eq!(found.validation.as_deref(), Some("[ SYNC-HAZARD-READ-AFTER-WRITE ] copy"));
        assert_eq!(found.misuse.as_deref(), Some("sim-cuda: misuse: race"));
        assert_eq!(sink, String::from_utf8_lossy(output).as_bytes());
    }

    #[test]
    fn misuse_of_the_emulated_gpus_is_a_complaint_and_a_trap_is_none() {
        let output = b"sim-hsa: packet 0 of queue 2 on GPU 0: trapped\nsim-hsa: misuse: fence\n";
        assert_eq!(
            scan(&output[..], &mut io::sink()).unwrap().misuse.as_deref(),
            Some("sim-hsa: misuse: fence")
        );
    }

    #[test]
    fn a_test_named_for_validation_is_no_message() {
        let output = b"test validation::errors_are_logged ... ok\n";
        assert_eq!(scan(&output[..], &mut io::sink()).unwrap(), Complaints::default());
    }
}
