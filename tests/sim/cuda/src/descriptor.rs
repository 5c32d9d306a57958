//! File descriptors that the program offers, and those that it has given away.

use std::fs;
use std::os::fd::RawFd;
use std::os::unix::fs::MetadataExt;

use cudarc::driver::sys::CUresult;
use sim_model::exported::Refusal;

use crate::driver::Driver;
use crate::error::{Failure, Misuse, Result, require};

/// A descriptor that a successful import has made the driver's. It stays open for as long as it may, so
/// that a program which closes it too is caught.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Taken {
    fd: RawFd,
    file: Option<u64>,
}

impl Taken {
    fn of(fd: RawFd) -> Self {
        Self { fd, file: fs::metadata(format!("/proc/self/fd/{fd}")).ok().map(|file| file.ino()) }
    }
}

impl Driver {
    /// Opens what `fd` stands for. Only the driver can tell a wrong file, so trying one is no misuse.
    pub(crate) fn offered<T>(
        &self,
        fd: RawFd,
        open: impl FnOnce(RawFd) -> std::result::Result<T, Refusal>,
    ) -> Result<T> {
        require!(
            !self.descriptors.contains(&Taken::of(fd)),
            Handle,
            "descriptor {fd} is the driver's already"
        );
        open(fd).map_err(|refusal| match refusal {
            Refusal::Closed => Misuse::Handle.because(format!("descriptor {fd} is not open")),
            Refusal::Foreign => Failure::from(CUresult::CUDA_ERROR_INVALID_VALUE),
        })
    }

    pub(crate) fn take_descriptor(&mut self, fd: RawFd) -> Taken {
        let taken = Taken::of(fd);
        self.descriptors.push(taken);
        taken
    }

    pub(crate) fn close_descriptor(&mut self, taken: Taken) {
        self.descriptors.retain(|other| *other != taken);
        if Taken::of(taken.fd) == taken {
            // SAFETY: the descriptor is the driver's, and still names the file that it was given with.
            unsafe { libc::close(taken.fd) };
        } else {
            let message = format!("the program closed descriptor {}, which its import had taken", taken.fd);
            self.report(self.call, Misuse::Handle, &message);
        }
    }
}
