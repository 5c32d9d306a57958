//! The memory that a program uses, as far as the contract knows it.

use std::any::Any;
use std::ops::Deref;

use crate::base::{Name, Recycle, Recycled};
use crate::contract::{HostView, NativeAllocation};

/// One device's view of a piece of memory. The engine implements this, and keeps the memory's tracker behind it.
pub(crate) trait ProgramResource: Recycle + Any {
    fn name(&self) -> &Name;

    fn native(&self) -> &dyn NativeAllocation;

    fn host(&self) -> Option<HostView>;
}

/// A share of a resource, which keeps it alive.
#[derive(Clone)]
pub(crate) struct ResourceRef {
    /// Of the memory, so aliases have the same.
    pub(crate) id: u64,
    pub(crate) resource: Recycled<dyn ProgramResource>,
}

/// What a table takes a resource from. It makes a share only of one that is new to it.
pub(crate) trait AsResource {
    fn id(&self) -> u64;

    fn to_ref(&self) -> ResourceRef;
}

impl AsResource for ResourceRef {
    #[inline]
    fn id(&self) -> u64 {
        self.id
    }

    fn to_ref(&self) -> ResourceRef {
        self.clone()
    }
}

impl Deref for ResourceRef {
    type Target = dyn ProgramResource;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &**self.resource
    }
}
