//! Where a command writes. A regular file is replaced in one step, or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, Write};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use tempfile::NamedTempFile;

use super::{Digest, Digester, Input, Metadata, READER_GONE, ensure_open, is_broken_pipe, system};

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

pub(crate) struct Output {
    sink: Sink,
    name: String,
}

enum Sink {
    /// Renamed to `target` once it has been checked, and removed otherwise.
    Draft { draft: NamedTempFile, target: PathBuf },
    /// A pipe or a device, which a rename would destroy.
    InPlace(File),
    /// Written through the inherited descriptor, so that `>>` appends.
    Stdout(File),
}

impl Output {
    pub(crate) fn open(path: &Path, input: Option<&Input>) -> Result<Self> {
        let (name, sink) = if path.as_os_str() == "-" {
            ("standard output".to_owned(), Sink::stdout(input))
        } else {
            (format!("{path:?}"), Sink::open(path, input))
        };
        Ok(Self { sink: sink.with_context(|| format!("cannot write {name}"))?, name })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_stdout(&self) -> bool {
        matches!(self.sink, Sink::Stdout(_))
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let file = match &mut self.sink {
            Sink::Draft { draft, .. } => draft.as_file_mut(),
            Sink::InPlace(file) | Sink::Stdout(file) => file,
        };
        file.write_all(bytes).with_context(|| format!("cannot write {}", self.name))
    }

    /// Writes `bytes`, which are all that there is, and commits them.
    pub(crate) fn write_whole(mut self, bytes: &[u8]) -> Result<ExitCode> {
        match self.write(bytes) {
            Err(error) if self.is_stdout() && is_broken_pipe(&error) => {
                return Ok(ExitCode::from(READER_GONE));
            }
            outcome => outcome?,
        }
        let mut written = Digester::default();
        written.add(bytes);
        self.commit(written.digest(), &ProgressBar::hidden()).map(|()| ExitCode::SUCCESS)
    }

    /// Reads a draft back, and puts it in its place if it has the digest of the input.
    pub(crate) fn commit(self, input: Digest, bar: &ProgressBar) -> Result<()> {
        let Sink::Draft { draft, target } = self.sink else { return Ok(()) };
        let replace = || -> Result<()> {
            bar.set_message("checking");
            bar.reset();
            ensure!(digest_of(draft.as_file(), bar)? == input, "what was read back differs from the input");
            bar.set_message("syncing");
            draft.as_file().sync_all()?;
            draft.persist(&target).map_err(|refused| refused.error)?;
            Ok(())
        };
        replace().with_context(|| format!("cannot write {}", self.name))
    }
}

impl Sink {
    fn stdout(input: Option<&Input>) -> Result<Self> {
        let file = system::duplicate(io::stdout())?;
        ensure_usable(&system::metadata_of(&file)?, input)?;
        Ok(Self::Stdout(file))
    }

    fn open(path: &Path, input: Option<&Input>) -> Result<Self> {
        let existing = match system::metadata_at(path) {
            Ok(existing) => existing,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Self::draft(follow(path)?, None, input);
            }
            Err(error) => return Err(error.into()),
        };
        ensure!(!existing.is_dir(), "it is a directory");
        ensure_usable(&existing, input)?;
        if system::is_stdout(&existing) {
            return Self::stdout(input);
        }
        // A rename asks only the folder's permission, so this is what honours a read-only file.
        let file = OpenOptions::new().write(true).open(path)?;
        if !existing.is_file() {
            return Ok(Self::InPlace(file));
        }
        let target = follow(path)?;
        ensure!(target.exists(), "the file has no name under which to replace it");
        Self::draft(target, Some(&existing), input)
    }

    fn draft(target: PathBuf, replaced: Option<&Metadata>, input: Option<&Input>) -> Result<Self> {
        // `Path` takes no notice of a final `/` or `/.`.
        let name = target.file_name().map(|name| name.as_encoded_bytes());
        let names_a_file = name.is_some_and(|name| target.as_os_str().as_encoded_bytes().ends_with(name));
        ensure!(names_a_file, "it names a directory that does not exist");

        let target = path::absolute(target)?;
        let folder = target.parent().context("it has no folder")?;
        ensure!(folder.is_dir(), "the folder {folder:?} does not exist");
        let mut builder = tempfile::Builder::new();
        let draft = system::create_draft(
            builder.prefix(".rhi-").suffix(".part"),
            folder,
            replaced,
            input.map(Input::metadata),
        );
        Ok(Self::Draft { draft: draft.context("cannot make a temporary file beside it")?, target })
    }
}

fn ensure_usable(output: &Metadata, input: Option<&Input>) -> Result<()> {
    ensure_open(output)?;
    match input.filter(|input| system::same_storage(output, input.metadata())) {
        Some(input) => bail!("it is the same file as {}", input.name()),
        None => Ok(()),
    }
}

/// Where a chain of symbolic links ends, whether or not a file is there.
fn follow(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..=MAX_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        let link = fs::read_link(&path)?;
        path.pop();
        path.push(link);
    }
    bail!("it leads through more than {MAX_LINKS} symbolic links")
}

fn digest_of(mut file: &File, bar: &ProgressBar) -> io::Result<Digest> {
    file.rewind()?;
    let (mut reader, mut digester) = (BufReader::with_capacity(1 << 20, file), Digester::default());
    loop {
        let bytes = reader.fill_buf()?;
        let len = bytes.len();
        if len == 0 {
            return Ok(digester.digest());
        }
        digester.add(bytes);
        bar.inc(len as u64);
        reader.consume(len);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_that_differs_from_the_input_replaces_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let [input, out] = ["in", "out"].map(|name| folder.path().join(name));
        fs::write(&input, "right").unwrap();
        fs::write(&out, "old").unwrap();
        let mut digester = Digester::default();
        digester.add(b"right");

        let mut output = Output::open(&out, Some(&Input::open(&input).unwrap())).unwrap();
        output.write(b"wrong").unwrap();
        let error = output.commit(digester.digest(), &ProgressBar::hidden()).unwrap_err();
        assert!(format!("{error:#}").contains("differs from the input"), "{error:#}");
        assert_eq!(fs::read(&out).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
