//! Compiled kernels on disk.
//!
//! An entry is code that will run, so only a folder that is the user's alone is used. Each entry holds its whole
//! key, so no clash of names can give one kernel another's code. It appears in one step, by a rename, so processes
//! need no lock: two that miss at once both build, and either entry will do. Whatever goes wrong here only costs a
//! build.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rhi_core::Result;
use xxhash_rust::xxh3::xxh3_128;

use crate::KernelCache;

#[cfg(test)]
mod tests;
#[cfg(unix)]
mod unix;

/// Names the folder of [`KernelCache::User`], or is `off`.
const VARIABLE: &str = "RHI_CACHE";
/// Bytes of all entries together. Those that were used longest ago make room.
const CAPACITY: u64 = 256 << 20;
/// The least that a file counts for, as on most file systems.
const BLOCK: u64 = 4096;
/// Ends the name of every file that is ours to delete, unfinished ones included.
const SUFFIX: &str = ".rhi-kernel";
/// Starts every entry. A new format takes a new number.
const FORMAT: &[u8] = b"CrossRHI kernel 1\n";

/// The image that is kept under `key`, or else what `build` gives.
pub(crate) fn get_or_build(
    cache: &KernelCache,
    key: &[&[u8]],
    build: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let Some(path) = location(cache, |name| env::var_os(name).map(PathBuf::from)) else { return build() };
    match Folder::open(&path, CAPACITY) {
        Ok(folder) => folder.get_or_build(key, build),
        Err(cause) => {
            tracing::warn!(
                "kernels are not cached in {}: {cause}; set {VARIABLE} to another folder, or to off",
                path.display()
            );
            build()
        }
    }
}

/// The folder that `cache` stands for, given the environment's variables.
fn location(cache: &KernelCache, variable: impl Fn(&str) -> Option<PathBuf>) -> Option<PathBuf> {
    let absolute = |name| variable(name).filter(|path| path.is_absolute());
    match (cache, variable(VARIABLE).filter(|path| !path.as_os_str().is_empty())) {
        (KernelCache::Off, _) => None,
        (KernelCache::Folder(path), _) => Some(path.clone()),
        (KernelCache::User, Some(path)) => (!path.as_os_str().eq_ignore_ascii_case("off")).then_some(path),
        (KernelCache::User, None) => {
            let caches = cfg_select! {
                windows => absolute("LOCALAPPDATA"),
                target_os = "macos" => absolute("HOME").map(|home| home.join("Library/Caches")),
                _ => absolute("XDG_CACHE_HOME").or_else(|| absolute("HOME").map(|home| home.join(".cache"))),
            };
            caches.map(|caches| caches.join("crossrhi").join("kernels"))
        }
    }
}

struct Folder<'a> {
    path: &'a Path,
    #[cfg(unix)]
    checked: unix::PrivateFolder,
    capacity: u64,
}

impl<'a> Folder<'a> {
    /// Makes the folder if it is missing. Outside Unix, its access list is taken on trust.
    fn open(path: &'a Path, capacity: u64) -> io::Result<Self> {
        cfg_select! {
            unix => Ok(Self { path, checked: unix::PrivateFolder::open(path)?, capacity }),
            _ => fs::create_dir_all(path).map(|()| Self { path, capacity }),
        }
    }

    fn get_or_build(&self, key: &[&[u8]], build: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let mut header = FORMAT.to_vec();
        header.extend((key.len() as u64).to_le_bytes());
        for part in key {
            header.extend((part.len() as u64).to_le_bytes());
            header.extend(*part);
        }
        let name = format!("{:032x}{SUFFIX}", xxh3_128(&header));
        if let Some(image) = self.read(&name, &header) {
            return Ok(image);
        }
        let image = build()?;
        if let Err(cause) =
            self.write(&name, &[&header, &image, &xxh3_128(&image).to_le_bytes()[..]].concat())
        {
            tracing::warn!("a kernel could not be cached in {}: {cause}", self.path.display());
        }
        Ok(image)
    }

    /// The image in a sound entry, which is `header`, the image, and the image's checksum.
    fn read(&self, name: &str, header: &[u8]) -> Option<Vec<u8>> {
        let file = cfg_select! {
            unix => self.checked.file(name).ok()?,
            _ => File::options().read(true).write(true).open(self.path.join(name)).ok()?,
        };
        let mut entry = Vec::new();
        <&File>::take(&file, self.capacity).read_to_end(&mut entry).ok()?;
        let (image, checksum) = entry.strip_prefix(header)?.split_last_chunk()?;
        // In a folder that cannot be written, nothing is evicted either.
        let _ = file.set_modified(SystemTime::now());
        (xxh3_128(image).to_le_bytes() == *checksum).then(|| image.to_vec())
    }

    /// Nothing is synced: an entry that a crash has torn fails its checksum.
    fn write(&self, name: &str, entry: &[u8]) -> io::Result<()> {
        if entry.len() as u64 > self.capacity {
            return Ok(());
        }
        let mut draft = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(self.path)?;
        draft.write_all(entry)?;
        draft.persist(self.path.join(name))?;
        self.evict()
    }

    /// Another process may be deleting the same files.
    fn evict(&self) -> io::Result<()> {
        let describe = |file: fs::DirEntry| {
            let ours = file.file_name().as_encoded_bytes().ends_with(SUFFIX.as_bytes());
            let metadata = ours.then(|| file.metadata())?.ok()?;
            Some((metadata.modified().ok()?, metadata.len().max(1).next_multiple_of(BLOCK), file.path()))
        };
        let mut entries: Vec<_> = fs::read_dir(self.path)?.flatten().filter_map(describe).collect();
        entries.sort_unstable();
        let mut total = 0u64;
        for (_, size, path) in entries.into_iter().rev() {
            total = total.saturating_add(size);
            if total > self.capacity {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
