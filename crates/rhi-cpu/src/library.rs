//! Loading a shared library from its bytes.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, io};

use rhi_core::{Error, Result, error};
use tempfile::TempDir;

const PREFIX: &str = "crossrhi-kernel-";
/// The variable that names the temporary folder.
const VARIABLE: &str = if cfg!(windows) { "TMP" } else { "TMPDIR" };

pub(crate) struct Library {
    loaded: libloading::Library,
    /// Windows does not delete the file of a library that is loaded, so it goes afterwards.
    _folder: Option<TempDir>,
}

impl Deref for Library {
    type Target = libloading::Library;

    fn deref(&self) -> &Self::Target {
        &self.loaded
    }
}

/// A folder that only this user can enter and that is removed when it is dropped, and a library's path in it.
pub(crate) fn library_path() -> Result<(TempDir, PathBuf)> {
    // The loader takes a path that it has seen before for the library that it loaded then.
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let (mut builder, count) = (tempfile::Builder::new(), COUNT.fetch_add(1, Ordering::Relaxed));
    if cfg!(windows) && count == 0 {
        remove_leftovers();
    }
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix(PREFIX).tempdir().map_err(no_temporary_file)?;
    // On Windows, a name such as kernel32.dll would load the system's library.
    let path = folder.path().join(format!("{PREFIX}{count}{}", env::consts::DLL_SUFFIX));
    Ok((folder, path))
}

/// Removes the folders of processes that ended with kernels loaded. Windows refuses that for those still in use, and an
/// hour is longer than any compiler works in one.
fn remove_leftovers() {
    for entry in fs::read_dir(env::temp_dir()).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && age().is_some_and(|age| age.as_secs() > 3600)
        {
            drop(fs::remove_dir_all(entry.path()));
        }
    }
}

fn no_temporary_file(cause: io::Error) -> Error {
    error!(
        Unavailable,
        "a kernel needs a temporary file in {}; set {VARIABLE} to another folder: {cause}",
        env::temp_dir().display()
    )
}

/// On Linux this needs no folder, unless the system forbids running code from memory or has no `/proc`.
///
/// # Safety
/// `image` is a library whose initialisers are safe to run.
pub(crate) unsafe fn load(image: &[u8]) -> Result<Library> {
    #[cfg(target_os = "linux")]
    // SAFETY: the caller's promise is the same.
    if let Some(loaded) = unsafe { load_from_memory(image) } {
        return Ok(Library { loaded, _folder: None });
    }
    let (folder, path) = library_path()?;
    fs::write(&path, image).map_err(no_temporary_file)?;
    // SAFETY: the caller vouches for the image, and nobody else can have changed the file.
    let loaded = unsafe { libloading::Library::new(&path) }.map_err(|cause| {
        let detail = std::error::Error::source(&cause).map_or_else(|| cause.to_string(), ToString::to_string);
        error!(
            Kernel,
            "it cannot be loaded (if the folder is mounted noexec, set {VARIABLE} to another): {detail}"
        )
    })?;
    Ok(Library { loaded, _folder: cfg!(windows).then_some(folder) })
}

/// # Safety
/// As for [`load`].
#[cfg(target_os = "linux")]
unsafe fn load_from_memory(image: &[u8]) -> Option<libloading::Library> {
    use std::io::Write;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::{MemfdFlags, memfd_create};

    let mut file = fs::File::from(memfd_create("crossrhi-kernel", MemfdFlags::CLOEXEC).ok()?);
    file.write_all(image).ok()?;
    // A descriptor's number is used again, and the loader goes by the path. So that spells out the inode, which stays this file's
    // while it is mapped, in steps that lead nowhere.
    let inode = file.metadata().ok()?.ino();
    let steps = String::from_iter(
        (0..u64::BITS - inode.leading_zeros()).map(|bit| ["/", "/."][(inode >> bit & 1) as usize]),
    );
    // SAFETY: the caller vouches for the image, and the file is this function's own.
    unsafe { libloading::Library::new(format!("/proc/self/fd{steps}/{}", file.as_raw_fd())) }.ok()
}
