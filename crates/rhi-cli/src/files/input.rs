//! Where a command reads.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Metadata, ensure_open, system};

pub(crate) struct Input {
    file: File,
    metadata: Metadata,
    name: String,
}

impl Input {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let (name, file) = if path.as_os_str() == "-" {
            ("standard input".to_owned(), system::duplicate(io::stdin()))
        } else {
            // Opening a closed stream by its name could block.
            let is_open = system::metadata_at(path).and_then(|named| match named.is_dir() {
                true => Err(io::Error::other("it is a directory")),
                false => ensure_open(&named),
            });
            (format!("{path:?}"), is_open.and_then(|()| File::open(path)))
        };
        let opened = file.and_then(|file| Ok((system::metadata_of(&file)?, file)));
        let opened = opened.and_then(|(metadata, file)| ensure_open(&metadata).map(|()| (metadata, file)));
        let (metadata, file) = opened.with_context(|| format!("cannot read {name}"))?;
        ensure!(!metadata.is_dir(), "cannot read {name}: it is a directory");
        Ok(Self { file, metadata, name })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The size of a regular file. It is only a hint: files grow, and those in `/proc` claim to be empty.
    pub(crate) fn size(&self) -> Option<u64> {
        self.metadata.is_file().then_some(self.metadata.len())
    }

    /// Reads until `chunk` is full or the input ends, and returns the number of bytes.
    pub(crate) fn fill(&mut self, chunk: &mut [u8]) -> Result<usize> {
        let mut len = 0;
        while len < chunk.len() {
            match self.file.read(&mut chunk[len..]) {
                Ok(0) => break,
                Ok(more) => len += more,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error).with_context(|| format!("cannot read {}", self.name)),
            }
        }
        Ok(len)
    }
}
