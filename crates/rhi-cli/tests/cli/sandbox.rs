//! A temporary folder to run `rhi` in.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub(crate) const RHI: &str = env!("CARGO_BIN_EXE_rhi");

pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A sandbox with `len` random bytes in the file `in`, and those bytes.
    pub(crate) fn with_input(len: usize) -> (Self, Vec<u8>) {
        let (sandbox, mut bytes) = (Self::new(), vec![0; len]);
        fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
        sandbox.write("in", &bytes);
        (sandbox, bytes)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The names in the folder, sorted.
    pub(crate) fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_remove("RHI_DEVICE").stdin(Stdio::null());
        command
    }

    /// `rhi` with these arguments, which are split at spaces.
    pub(crate) fn rhi(&self, arguments: &str) -> Command {
        let mut command = self.command(RHI);
        command.args(arguments.split_whitespace());
        command
    }
}

pub(crate) trait Outcomes {
    /// Runs the command, asserts success and returns standard output.
    fn succeeds(&mut self) -> String;

    /// Runs the command, and asserts this status, a message with `cause`, and an empty standard output.
    fn fails(&mut self, status: i32, cause: &str);
}

impl Outcomes for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let Output { status, stdout, stderr } = self.output().unwrap();
        assert!(status.success(), "{self:?}: {status}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn fails(&mut self, status: i32, cause: &str) {
        let output = self.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{self:?}: {message}");
        assert!(message.contains(cause), "{self:?} does not mention {cause:?}: {message}");
        assert_eq!(String::from_utf8_lossy(&output.stdout), "", "{self:?}");
    }
}
