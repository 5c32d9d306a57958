//! Loading a shared library from its bytes.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, io};

use libloading::Library;
use rhi_core::{Error, Result, error};

/// Calls `work` with a path in a folder that only this user can enter, and that is removed afterwards.
pub(crate) fn with_library_path<T>(work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    // The loader takes a path that it has seen before for the library that it loaded then.
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("crossrhi-").tempdir().map_err(no_temporary_file)?;
    let name = format!("kernel{}{}", COUNT.fetch_add(1, Ordering::Relaxed), env::consts::DLL_SUFFIX);
    work(&folder.path().join(name))
}

fn no_temporary_file(cause: io::Error) -> Error {
    error!(
        Unavailable,
        "a kernel needs a temporary file in {}; set TMPDIR to another folder: {cause}",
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
    if let Some(library) = unsafe { load_from_memory(image) } {
        return Ok(library);
    }
    with_library_path(|path| {
        fs::write(path, image).map_err(no_temporary_file)?;
        // SAFETY: the caller vouches for the image, and nobody else can have changed the file.
        unsafe { Library::new(path) }.map_err(|cause| {
            let detail =
                std::error::Error::source(&cause).map_or_else(|| cause.to_string(), ToString::to_string);
            error!(
                Kernel,
                "it cannot be loaded (if the folder is mounted noexec, set TMPDIR to another): {detail}"
            )
        })
    })
}

/// # Safety
/// As for [`load`].
#[cfg(target_os = "linux")]
unsafe fn load_from_memory(image: &[u8]) -> Option<Library> {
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
    unsafe { Library::new(format!("/proc/self/fd{steps}/{}", file.as_raw_fd())) }.ok()
}
