//! The host's side of a mirror. Only the host touches it, so lent memory can always be returned.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::{Mutex, RwLockReadGuard};
use rhi_core::{Refused, Result, error};

/// Where a lent owner is put when the mirror lets go of it.
type ReturnSlot<O> = Arc<Mutex<Option<O>>>;

pub(super) enum Host<T> {
    Absent,
    Owned(Vec<T>),
    Lent(Box<dyn Lent<T>>),
}

/// A lent owner of any type.
pub(super) trait Lent<T>: Send + Sync {
    fn elements(&self) -> &[T];
    fn elements_mut(&mut self) -> &mut [T];
    fn slot(&self) -> *const ();
}

/// Puts the owner in its loan's slot when it is dropped.
struct Borrowed<O> {
    owner: Option<O>,
    slot: ReturnSlot<O>,
}

/// The lender's claim on host memory that a [`Mirror`](super::Mirror) uses.
///
/// The memory lives for as long as either the loan or the mirror needs it.
#[must_use = "the memory only comes back through its loan"]
pub struct Loan<O>(ReturnSlot<O>);

/// A mirror's elements on the host, as they were at the call.
///
/// While this lives, the host's side cannot be brought up to date again.
pub struct HostRef<'a, T>(pub(super) RwLockReadGuard<'a, Host<T>>);

impl<T> Host<T> {
    pub(super) fn borrow<O: AsRef<[T]> + AsMut<[T]> + Send + Sync + 'static>(owner: O) -> (Self, Loan<O>) {
        let slot = ReturnSlot::default();
        (Self::Lent(Box::new(Borrowed { owner: Some(owner), slot: slot.clone() })), Loan(slot))
    }

    pub(super) fn is_lent_by<O>(&self, loan: &Loan<O>) -> bool {
        matches!(self, Self::Lent(lent) if lent.slot() == Arc::as_ptr(&loan.0).cast())
    }

    pub(super) fn elements(&self) -> &[T] {
        match self {
            Self::Absent => &[],
            Self::Owned(elements) => elements,
            Self::Lent(lent) => lent.elements(),
        }
    }

    pub(super) fn elements_mut(&mut self) -> &mut [T] {
        match self {
            Self::Absent => &mut [],
            Self::Owned(elements) => elements,
            Self::Lent(lent) => lent.elements_mut(),
        }
    }
}

impl<T: bytemuck::Pod> Host<T> {
    /// Makes sure that there are `len` elements. New ones are zeros.
    pub(super) fn allocate(&mut self, len: usize) -> Result<()> {
        if let Self::Absent = self {
            let refused = |()| error!(OutOfMemory, "the host cannot hold {len} elements");
            *self = Self::Owned(bytemuck::allocation::try_zeroed_vec(len).map_err(refused)?);
        }
        Ok(())
    }
}

impl<T, O: AsRef<[T]> + AsMut<[T]> + Send + Sync> Lent<T> for Borrowed<O> {
    fn elements(&self) -> &[T] {
        self.owner.as_ref().map_or(&[], O::as_ref)
    }

    fn elements_mut(&mut self) -> &mut [T] {
        self.owner.as_mut().map_or(&mut [], O::as_mut)
    }

    fn slot(&self) -> *const () {
        Arc::as_ptr(&self.slot).cast()
    }
}

impl<O> Drop for Borrowed<O> {
    fn drop(&mut self) {
        *self.slot.lock() = self.owner.take();
    }
}

impl<O> Loan<O> {
    /// Gives the owner back once the mirror has been dropped or [cleared](super::Mirror::clear). It is
    /// as the mirror left it, and so may be stale.
    pub fn recover(self) -> Result<O, Refused<Self>> {
        let owner = self.0.lock().take();
        let refusal = || error!(InvalidUsage, "the mirror still uses the lent memory; take it back instead");
        owner.ok_or_else(|| Refused::new(refusal(), self))
    }
}

impl<O> fmt::Debug for Loan<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loan").field("returned", &self.0.lock().is_some()).finish()
    }
}

impl<T> Deref for HostRef<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.elements()
    }
}

impl<T: fmt::Debug> fmt::Debug for HostRef<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
