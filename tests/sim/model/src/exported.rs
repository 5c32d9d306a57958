//! Memory that crosses between drivers as a file descriptor, laid out as lavapipe's is.
//!
//! Such a file is anonymous and sealed against shrinking. Its first 64-bit word is its size, and its second
//! the offset of the data, which run to its end.

use std::ffi::CStr;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};

use memmap2::MmapRaw;

/// The two words, and the 16 bytes with which lavapipe knows its own files.
const HEADER: u64 = 32;
const PAGE: u64 = 4096;

/// Why a descriptor cannot be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The number names no open file.
    Closed,
    /// The file is not exported memory.
    Foreign,
}

/// A mapping of exported memory. It holds no descriptor, so a test that counts those sees only the program's.
#[derive(Debug)]
pub struct Exported {
    map: MmapRaw,
    offset: usize,
    identity: u64,
}

impl Exported {
    /// Maps the memory behind `fd`, which stays the caller's.
    pub fn import(fd: RawFd) -> Result<Self, Refusal> {
        Self::map(&reopen(fd)?).map_err(|_| Refusal::Foreign)
    }

    /// Makes `size` zero bytes, and the descriptor that stands for them. Only a simulator can import it.
    pub fn create(size: usize) -> io::Result<(Self, OwnedFd)> {
        let length = PAGE + size as u64;
        let file = sealed(c"simulated device memory", length)?;
        file.write_all_at([length, PAGE].map(u64::to_ne_bytes).as_flattened(), 0)?;
        Ok((Self::map(&file)?, file.into()))
    }

    fn map(file: &File) -> io::Result<Self> {
        let mut words = [[0; 8]; 2];
        file.read_exact_at(words.as_flattened_mut(), 0)?;
        let ([size, offset], metadata) = (words.map(u64::from_ne_bytes), file.metadata()?);
        if size != metadata.len() || !(HEADER..size).contains(&offset) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Self { map: MmapRaw::map_raw(file)?, offset: offset as usize, identity: metadata.ino() })
    }

    /// The first byte of the data.
    pub fn start(&self) -> *mut u8 {
        self.map.as_mut_ptr().wrapping_add(self.offset)
    }

    /// The bytes from [`Self::start`] on. Lavapipe's are up to a page more than it was asked for.
    pub fn size(&self) -> usize {
        self.map.len() - self.offset
    }

    /// The same for all live mappings of the same memory, and for no others.
    pub fn identity(&self) -> u64 {
        self.identity
    }
}

/// Makes an anonymous file of `length` zeros, whose length cannot change.
pub(crate) fn sealed(name: &CStr, length: u64) -> io::Result<File> {
    // SAFETY: the name ends in a NUL, and a new descriptor has no other owner.
    let file = unsafe {
        match libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING) {
            -1 => return Err(io::Error::last_os_error()),
            fd => File::from_raw_fd(fd),
        }
    };
    file.set_len(length)?;
    // SAFETY: changes only the seals of an open file.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK | libc::F_SEAL_GROW) }
    {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(file),
    }
}

/// Opens the file behind `fd` again, if it is anonymous and cannot shrink, or is Mesa's.
pub(crate) fn reopen(fd: RawFd) -> Result<File, Refusal> {
    let path = format!("/proc/self/fd/{fd}");
    let name = fs::read_link(&path).map_err(|_| Refusal::Closed)?;
    let name = name.to_string_lossy();
    // Built without `memfd_create`, as on conda-forge, Mesa unlinks an ordinary file, which takes no seals.
    let mesas = name.contains("/mesa-shared-") && name.ends_with(" (deleted)");
    if !mesas && !name.starts_with("/memfd:") {
        return Err(Refusal::Foreign);
    }
    let file = OpenOptions::new().read(true).write(true).open(path).map_err(|_| Refusal::Foreign)?;
    // SAFETY: only asks about an open file.
    let seals = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GET_SEALS) };
    if mesas || (seals != -1 && seals & libc::F_SEAL_SHRINK != 0) { Ok(file) } else { Err(Refusal::Foreign) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_is_the_same_memory_and_outlives_the_descriptor() {
        let (first, fd) = Exported::create(5000).unwrap();
        let second = Exported::import(fd.as_raw_fd()).unwrap();
        drop(fd);
        assert_eq!((second.size(), second.identity()), (5000, first.identity()));
        assert_ne!(Exported::create(5000).unwrap().0.identity(), first.identity());
        // SAFETY: both mappings have 5000 bytes.
        unsafe {
            first.start().add(4999).write_volatile(7);
            assert_eq!(second.start().add(4999).read_volatile(), 7);
        }
    }

    #[test]
    fn an_unlinked_file_is_taken_only_if_it_is_mesas() {
        let size = |name: &str| {
            let path = std::env::temp_dir().join(format!("{name}-{}", std::process::id()));
            fs::write(&path, [96, 32].map(u64::to_ne_bytes).concat().repeat(6)).unwrap();
            let file = File::open(&path).unwrap();
            fs::remove_file(path).unwrap();
            Exported::import(file.as_raw_fd()).map(|memory| memory.size())
        };
        assert_eq!(["mesa-shared-memory", "other"].map(size), [Ok(64), Err(Refusal::Foreign)]);
    }

    #[test]
    fn other_descriptors_are_refused() {
        let refusal = |fd| Exported::import(fd).unwrap_err();
        assert_eq!([-1, RawFd::MAX].map(refusal), [Refusal::Closed; 2]);
        let null = File::open("/dev/null").unwrap();
        let (pipe, _writer) = io::pipe().unwrap();
        let damaged = File::from(Exported::create(64).unwrap().1);
        damaged.write_all_at(&u64::MAX.to_ne_bytes(), 8).unwrap();
        let others = [null.as_raw_fd(), pipe.as_raw_fd(), damaged.as_raw_fd()];
        assert_eq!(others.map(refusal), [Refusal::Foreign; 3]);
    }
}
