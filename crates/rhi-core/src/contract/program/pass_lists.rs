//! The long lists of a render pass, whose memory goes from one frame's passes to the next's.

use std::mem;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use crate::base::Pool;
use crate::contract::{BoundSet, Slot, Step};

static POOL: Pool<Lists> = pool!(Lists);

/// Lists that go back to the pool when they are dropped.
#[derive(Default)]
pub(crate) struct PassLists(Lists);

#[derive(Default)]
pub(crate) struct Lists {
    pub(crate) steps: Vec<Step>,
    pub(crate) sets: Vec<Arc<BoundSet>>,
    pub(crate) constants: Vec<u8>,
    pub(crate) offsets: Vec<u32>,
    /// Reads in no order, which are not yet in the pass's table.
    pub(crate) scattered: Vec<(Slot, Range<u64>)>,
}

impl PassLists {
    pub(crate) fn new() -> Self {
        Self(POOL.take().unwrap_or_default())
    }

    /// The bytes that the lists have room for.
    pub(crate) fn capacity(&self) -> usize {
        self.steps.capacity() * size_of::<Step>()
            + self.sets.capacity() * size_of::<usize>()
            + self.constants.capacity()
            + self.offsets.capacity() * size_of::<u32>()
            + self.scattered.capacity() * size_of::<(Slot, Range<u64>)>()
    }
}

impl Deref for PassLists {
    type Target = Lists;

    #[inline]
    fn deref(&self) -> &Lists {
        &self.0
    }
}

impl DerefMut for PassLists {
    #[inline]
    fn deref_mut(&mut self) -> &mut Lists {
        &mut self.0
    }
}

impl Drop for PassLists {
    fn drop(&mut self) {
        let (bytes, Lists { steps, sets, constants, offsets, scattered }) = (self.capacity(), &mut self.0);
        if bytes > 0 {
            steps.clear();
            sets.clear();
            constants.clear();
            offsets.clear();
            scattered.clear();
            POOL.put(mem::take(&mut self.0), bytes);
        }
    }
}
