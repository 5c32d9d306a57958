//! An owner of host memory, kept untouched while devices use its bytes.

use std::ptr::NonNull;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};

use crate::base::{Error, MAX_SLEEP, Refused, Result, catch_panic, without_blocking};

/// Sends the owner back when it is dropped.
pub(super) struct LentOwner<O> {
    owner: NonNull<O>,
    sender: Sender<Box<O>>,
}

/// Where the owner comes back. If this is dropped first, the loan drops the owner.
pub(super) struct OwnerReceiver<O>(Receiver<Box<O>>);

// SAFETY: a shared reference gives no access to the receiver.
unsafe impl<O: Send> Sync for OwnerReceiver<O> {}

// SAFETY: the loan owns the `O` as a box would.
unsafe impl<O: Send> Send for LentOwner<O> {}
// SAFETY: a shared loan gives no access to anything.
unsafe impl<O: Send> Sync for LentOwner<O> {}

impl<O> LentOwner<O> {
    /// The owner's elements can be used through the pointer until the loan is dropped.
    pub(super) fn new<T>(owner: O) -> (Self, OwnerReceiver<O>, NonNull<[T]>)
    where
        O: AsMut<[T]>,
    {
        Self::of(owner, |owner| NonNull::from(owner.as_mut()))
    }

    /// As [`new`](Self::new), for the elements that `find` points to.
    pub(super) fn of<T>(
        owner: O,
        find: impl FnOnce(&mut O) -> NonNull<[T]>,
    ) -> (Self, OwnerReceiver<O>, NonNull<[T]>) {
        let (sender, returned) = mpsc::channel();
        let loan = Self { owner: NonNull::from(Box::leak(Box::new(owner))), sender };
        // SAFETY: the loan owns the `O`, and nothing touches it again until the loan is dropped.
        let elements = find(unsafe { &mut *loan.owner.as_ptr() });
        (loan, OwnerReceiver(returned), elements)
    }
}

impl<O> Drop for LentOwner<O> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a box, and the users of the elements have let go.
        let owner = unsafe { Box::from_raw(self.owner.as_ptr()) };
        if let Err(unwanted) = self.sender.send(owner) {
            // This may be the thread that is to end the work on the memory.
            without_blocking("the destructor of what was lent", || catch_panic(|| drop(unwanted)));
        }
    }
}

impl<O> OwnerReceiver<O> {
    /// For a loan that no work has seen, and that has been dropped [in place](freeing).
    pub(super) fn refuse(self, error: Error) -> Refused<O> {
        Refused::new(error, *self.0.recv().expect("a loan sends its owner when it is dropped"))
    }

    /// Work that has ended may take a moment more to let go. Unless all is `healthy`, it may never.
    pub(super) fn await_owner(&mut self, healthy: impl Fn() -> bool) -> Result<O> {
        loop {
            match self.0.recv_timeout(MAX_SLEEP) {
                Ok(owner) => return Ok(*owner),
                Err(RecvTimeoutError::Timeout) if healthy() => {}
                Err(_) => return Err(error!(DeviceLost, "a lost device may still use the memory")),
            }
        }
    }
}
