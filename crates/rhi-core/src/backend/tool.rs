//! A compiler that is a program of its own.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use crate::base::Result;

#[cfg(windows)]
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// A program that has been found on this machine.
#[derive(Clone, Debug)]
pub struct Tool {
    path: PathBuf,
    identity: String,
}

impl Tool {
    /// The program that the environment variable `variable` names, or else the first of `candidates` that exists.
    /// Each is a path, or a name to look for on `PATH`. The error for a missing one says to install `package`.
    pub fn find(
        variable: &str,
        candidates: impl IntoIterator<Item = impl Into<PathBuf>>,
        package: &str,
    ) -> Result<Self> {
        let candidates: Vec<PathBuf> = match env::var_os(variable).filter(|chosen| !chosen.is_empty()) {
            Some(chosen) => vec![chosen.into()],
            None => candidates.into_iter().map(Into::into).collect(),
        };
        candidates.iter().flat_map(|candidate| places(candidate)).find_map(Self::at).ok_or_else(|| {
            let tried: Vec<_> = candidates.iter().map(|candidate| candidate.to_string_lossy()).collect();
            error!(
                Unavailable,
                "no compiler was found (tried {}); install {package}, or set {variable} to its path",
                tried.join(", ")
            )
        })
    }

    fn at(path: PathBuf) -> Option<Self> {
        let file = fs::canonicalize(&path).ok()?;
        let metadata = fs::metadata(&file).ok().filter(fs::Metadata::is_file)?;
        let identity = format!("{path:?} {file:?} {} {:?}", metadata.len(), metadata.modified().ok());
        Some(Self { path, identity })
    }

    /// A text that changes when the program is replaced, as by an upgrade. Asking it for its version would run it.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Runs the program on `input`, and returns its standard output. If it fails, the error has the kind `Kernel`
    /// and its log.
    pub fn run(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<Vec<u8>> {
        let (name, mut command) = (self.path.display(), Command::new(&self.path));
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A program with no console would otherwise show one for the compiler.
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NO_WINDOW);
        let mut child =
            command.spawn().map_err(|cause| error!(Unavailable, "{name} cannot be started: {cause}"))?;
        let stdin = child.stdin.take();
        // On a thread of its own, or a long log could block the program while this blocks on its input.
        let output = thread::scope(|scope| {
            // A program that has stopped reading says why through its status.
            let feeding =
                thread::Builder::new().spawn_scoped(scope, || stdin.map(|mut stdin| stdin.write_all(input)));
            feeding.and(child.wait_with_output())
        });
        let output = output.map_err(|cause| error!(Kernel, "run {name}: {cause}"))?;
        let log = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            Kernel,
            "{name} failed ({})\n{:.4000}",
            output.status,
            log.trim_end()
        );
        Ok(output.stdout)
    }
}

/// Where `candidate` may be. A relative entry of `PATH` would run whatever lies in the current folder.
fn places(candidate: &Path) -> Vec<PathBuf> {
    let paths: Vec<PathBuf> = if candidate.components().count() > 1 {
        path::absolute(candidate).into_iter().collect()
    } else {
        let folders = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&folders)
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(candidate))
            .collect()
    };
    paths.into_iter().flat_map(|path| [path.with_added_extension(env::consts::EXE_EXTENSION), path]).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn the_first_candidate_that_exists_is_run() {
        let shell = Tool::find("RHI_TEST_UNSET", ["no-such-program", "/", "sh"], "a shell").unwrap();
        let input = vec![7; 1 << 20];
        assert!(shell.run(["-c", "cat"], &input) == Ok(input.clone()));
        let error = shell.run(["-c", "echo refused >&2; exit 3"], &input).unwrap_err();
        assert!(error.kind() == ErrorKind::Kernel && error.to_string().ends_with("3)\nrefused"), "{error}");
    }

    #[test]
    fn a_missing_program_says_what_to_install() {
        let error = Tool::find("RHI_TEST_UNSET", ["no-such-program"], "a shell").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert!(
            error.to_string().contains("no-such-program); install a shell, or set RHI_TEST_UNSET"),
            "{error}"
        );
    }
}
