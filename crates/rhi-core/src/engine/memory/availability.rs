//! Images that no work may use, because they are in other hands.

use std::sync::atomic::{AtomicU8, Ordering};

use crate::base::{Name, Result};

/// Why an image cannot be used.
#[derive(Clone, Copy)]
pub(crate) enum Unavailable {
    /// An engine has it, in a state of its own choosing.
    Lent = 1,
    /// It was a surface's frame, and never comes back.
    Expired = 2,
}

/// The bits of each [`Unavailable`] that holds. A claim looks at them under its tracker's lock.
#[derive(Default)]
pub(crate) struct Availability(AtomicU8);

impl Availability {
    #[inline]
    pub(crate) fn check(&self, name: &Name) -> Result<()> {
        match self.0.load(Ordering::Acquire) {
            0 => Ok(()),
            bits if bits == Unavailable::Lent as u8 => {
                Err(error!(InvalidUsage, "{name} has been released to native code; acquire it first"))
            }
            _ => Err(error!(InvalidUsage, "{name} is of a frame that has been presented or dropped")),
        }
    }

    pub(crate) fn leave(&self, reason: Unavailable) {
        self.0.fetch_or(reason as u8, Ordering::Release);
    }

    /// Ends a loan, and returns whether there was one.
    pub(crate) fn take_back(&self) -> bool {
        self.0.fetch_and(!(Unavailable::Lent as u8), Ordering::AcqRel) & Unavailable::Lent as u8 != 0
    }
}
