//! The long lists of a render pass, whose memory goes from one frame's passes to the next's.

use std::mem;
use std::sync::Arc;

use crate::base::Pool;
use crate::contract::{BoundSet, Step};

type Lists = (Vec<Step>, Vec<Arc<BoundSet>>, Vec<u8>);

static POOL: Pool<Lists> = pool!(Lists);

#[derive(Default)]
pub(crate) struct PassLists {
    pub(crate) steps: Vec<Step>,
    pub(crate) sets: Vec<Arc<BoundSet>>,
    pub(crate) constants: Vec<u8>,
}

impl PassLists {
    pub(crate) fn new() -> Self {
        let (steps, sets, constants) = POOL.take().unwrap_or_default();
        Self { steps, sets, constants }
    }

    /// The bytes that the lists have room for.
    pub(crate) fn capacity(&self) -> usize {
        self.steps.capacity() * size_of::<Step>()
            + self.sets.capacity() * size_of::<usize>()
            + self.constants.capacity()
    }
}

impl Drop for PassLists {
    fn drop(&mut self) {
        let (bytes, Self { steps, sets, constants }) = (self.capacity(), self);
        if bytes > 0 {
            steps.clear();
            sets.clear();
            constants.clear();
            POOL.put((mem::take(steps), mem::take(sets), mem::take(constants)), bytes);
        }
    }
}
