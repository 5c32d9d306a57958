//! Images that no work may use, because they are in other hands.

use std::sync::atomic::{AtomicU8, Ordering};

use crate::name::Name;
use crate::{CommandList, Fence, Image, Result, Stream, error, order};

/// Why an image cannot be used.
#[derive(Clone, Copy)]
pub(crate) enum Absence {
    /// An engine has it, in a state of its own choosing.
    Lent = 1,
    /// It was a surface's frame, and never comes back.
    Expired = 2,
}

/// The bits of each [`Absence`] that holds. Work looks at them under its tracker's lock.
#[derive(Default)]
pub(crate) struct Custody(AtomicU8);

impl Custody {
    #[inline]
    pub(crate) fn check(&self, name: &Name) -> Result<()> {
        match self.0.load(Ordering::Acquire) {
            0 => Ok(()),
            bits if bits == Absence::Lent as u8 => {
                Err(error!(InvalidUsage, "{name} has been released to native code; acquire it first"))
            }
            _ => Err(error!(InvalidUsage, "{name} is of a frame that has been presented or dropped")),
        }
    }

    pub(crate) fn leave(&self, absence: Absence) {
        self.0.fetch_or(absence as u8, Ordering::Release);
    }

    /// Ends a loan, and returns whether there was one.
    pub(crate) fn take_back(&self) -> bool {
        self.0.fetch_and(!(Absence::Lent as u8), Ordering::AcqRel) & Absence::Lent as u8 != 0
    }
}

impl Stream {
    /// Submits `list`, which uses each of `images`, and in the same step refuses all later uses of those.
    pub(crate) fn submit_last(
        &self,
        list: &CommandList,
        images: &[&Image],
        absence: Absence,
    ) -> Result<Fence> {
        order::submit_noting(self, list.finish(self.device())?, || {
            images.iter().for_each(|image| image.bytes().resource().storage.custody.leave(absence));
        })
    }
}
