//! Memory behind a descriptor, which may be mapped at several addresses and in several processes.

use std::fs::File;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Weak};

use cudarc::driver::sys::CUresult;
use parking_lot::Mutex;
use sim_model::exported::Exported;
use sim_model::poison::POISON;
use sim_model::race::History;

use crate::driver::Driver;
use crate::error::Result;

/// Where lavapipe marks a file as its own. Ours have `MARK` there, and then the card.
const MARK_AT: u64 = 16;
const MARK: [u8; 15] = *b"simulated CUDA ";

pub(crate) struct Shared {
    pub(crate) bytes: Exported,
    /// The card that created it, or `None` if another driver did.
    pub(crate) creator: Option<usize>,
    /// One for all of its mappings, so that a race through two of them shows.
    pub(crate) history: Mutex<History>,
}

/// The part of shared memory that one mapping shows.
pub(crate) struct Part {
    pub(crate) whole: Arc<Shared>,
    pub(crate) offset: usize,
}

impl Driver {
    /// Makes `size` bytes of poison on `card`.
    pub(crate) fn create_shared(&mut self, card: usize, size: usize) -> Result<(Arc<Shared>, OwnedFd)> {
        let create = || {
            let (bytes, fd) = Exported::create(size)?;
            let file = File::from(fd);
            file.write_all_at(&[&MARK[..], &[card as u8]].concat(), MARK_AT)?;
            std::io::Result::Ok((bytes, file))
        };
        let (bytes, file) = create().map_err(|_| CUresult::CUDA_ERROR_OUT_OF_MEMORY)?;
        // SAFETY: `size` bytes were just mapped there.
        unsafe { bytes.start().write_bytes(POISON, size) };
        Ok((self.intern(bytes, Some(card)), file.into()))
    }

    /// The memory behind `fd`, which stays the program's.
    pub(crate) fn open_shared(&mut self, fd: RawFd) -> Result<Arc<Shared>> {
        let (bytes, mut mark) = (self.offered(fd, Exported::import)?, [0; 16]);
        let read =
            File::open(format!("/proc/self/fd/{fd}")).and_then(|file| file.read_exact_at(&mut mark, MARK_AT));
        read.map_err(|_| CUresult::CUDA_ERROR_OPERATING_SYSTEM)?;
        Ok(self.intern(bytes, mark.starts_with(&MARK).then_some(mark[15].into())))
    }

    fn intern(&mut self, bytes: Exported, creator: Option<usize>) -> Arc<Shared> {
        self.shared.retain(|known| known.strong_count() > 0);
        let mut known = self.shared.iter().filter_map(Weak::upgrade);
        known.find(|known| known.bytes.identity() == bytes.identity()).unwrap_or_else(|| {
            let shared = Arc::new(Shared { bytes, creator, history: Mutex::default() });
            self.shared.push(Arc::downgrade(&shared));
            shared
        })
    }
}
