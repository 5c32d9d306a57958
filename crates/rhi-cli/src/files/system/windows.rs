//! File identity, permissions and Ctrl-C on Windows.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::{Builder, NamedTempFile};
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, GetFileSecurityW, SetFileSecurityW};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::core::BOOL;

/// Lets a directory be opened.
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
/// The largest access list, with its header.
const MAX_DESCRIPTOR: usize = (64 << 10) + 64;

/// The standard library's has no identity here, takes a pipe for a file, and fails for a device such as `NUL`.
pub(in crate::files) struct Metadata {
    /// For what lies on a disk: its metadata, its volume and its number there.
    stored: Option<(fs::Metadata, [u64; 2])>,
    path: Option<PathBuf>,
}

impl Metadata {
    pub(in crate::files) fn is_file(&self) -> bool {
        self.stored.as_ref().is_some_and(|(metadata, _)| metadata.is_file())
    }

    pub(in crate::files) fn is_dir(&self) -> bool {
        self.stored.as_ref().is_some_and(|(metadata, _)| metadata.is_dir())
    }

    pub(in crate::files) fn len(&self) -> u64 {
        self.stored.as_ref().map_or(0, |(metadata, _)| metadata.len())
    }
}

pub(super) fn metadata_of(file: &File) -> io::Result<Metadata> {
    let describe = || {
        let information = winapi_util::file::information(file)?;
        io::Result::Ok((file.metadata()?, [information.volume_serial_number(), information.file_index()]))
    };
    Ok(Metadata { stored: winapi_util::file::typ(file)?.is_disk().then(describe).transpose()?, path: None })
}

pub(super) fn metadata_at(path: &Path) -> io::Result<Metadata> {
    // Opening a named pipe would use up one of its connections.
    if path.to_string_lossy().to_lowercase().starts_with(r"\\.\pipe\") {
        return Ok(Metadata { stored: None, path: None });
    }
    let file = OpenOptions::new().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?;
    Ok(Metadata { path: Some(path.into()), ..metadata_of(&file)? })
}

/// Standard output, for text. Only `io::stdout` converts that for a console.
pub(crate) fn stdout() -> io::Result<impl io::Write> {
    if io::stdout().as_raw_handle().is_null() {
        Err(io::Error::other("it is closed"))
    } else {
        Ok(io::stdout())
    }
}

/// A closed stream has no metadata here.
pub(super) fn is_closed(_: &Metadata) -> bool {
    false
}

/// An unbuffered file for standard input or output.
pub(super) fn duplicate(stream: impl AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}

/// Some network drives number every file 0.
pub(super) fn same_storage(a: &Metadata, b: &Metadata) -> bool {
    a.stored.as_ref().zip(b.stored.as_ref()).is_some_and(|((_, a), (_, b))| a == b && a[1] != 0)
}

pub(super) fn is_stdout(file: &Metadata) -> bool {
    duplicate(io::stdout())
        .and_then(|stdout| metadata_of(&stdout))
        .is_ok_and(|stdout| same_storage(file, &stdout))
}

static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Windows runs this on a thread of its own, at Ctrl-C and when the console closes. It then ends the process.
extern "system" fn remove_drafts(_: u32) -> BOOL {
    // After the rename there is nothing to remove.
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|path| drop(fs::remove_file(path)));
    0
}

/// Makes a temporary file that Ctrl-C removes. It gets the access list of the file that it replaces, or else the folder's.
pub(super) fn create_draft(
    builder: &mut Builder<'_, '_>,
    folder: &Path,
    replaced: Option<&Metadata>,
    _input: Option<&Metadata>,
) -> io::Result<NamedTempFile> {
    let mut drafts = DRAFTS.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the handler can run at any time.
    if drafts.is_empty() && unsafe { SetConsoleCtrlHandler(Some(remove_drafts), 1) } == 0 {
        return Err(io::Error::last_os_error());
    }
    let draft = builder.tempfile_in(folder)?;
    drafts.push(draft.path().into());
    replaced
        .and_then(|replaced| replaced.path.as_deref())
        .map_or(Ok(()), |replaced| inherit(draft.path(), replaced))?;
    Ok(draft)
}

fn inherit(draft: &Path, replaced: &Path) -> io::Result<()> {
    // The canonical form is not limited to 260 characters.
    let wide = |path: &Path| {
        fs::canonicalize(path).map(|path| Vec::from_iter(path.as_os_str().encode_wide().chain([0])))
    };
    let (draft, replaced, mut descriptor) = (wide(draft)?, wide(replaced)?, vec![0u64; MAX_DESCRIPTOR / 8]);
    let (start, what, mut size) = (descriptor.as_mut_ptr().cast(), DACL_SECURITY_INFORMATION, 0);
    // SAFETY: both names end in a zero, and the descriptor has the room that is stated.
    let is_refused = unsafe {
        // A file system such as FAT has no list to get.
        GetFileSecurityW(replaced.as_ptr(), what, start, MAX_DESCRIPTOR as u32, &mut size) != 0
            && SetFileSecurityW(draft.as_ptr(), what, start) == 0
    };
    if is_refused { Err(io::Error::last_os_error()) } else { Ok(()) }
}
