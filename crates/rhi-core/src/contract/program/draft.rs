//! Programs that are being recorded, in the memory of those that have ended.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::base::{Pool, catch_panic, without_blocking};
use crate::contract::Program;

/// Empty programs that nothing else holds.
static POOL: Pool<Arc<Program>> = pool!(Arc<Program>);

/// A program that nothing else holds yet.
#[derive(Debug)]
pub(crate) struct Draft(Arc<Program>);

impl Default for Draft {
    fn default() -> Self {
        Self(POOL.take().unwrap_or_default())
    }
}

impl Draft {
    pub(crate) fn finish(self) -> Arc<Program> {
        self.0
    }
}

impl Deref for Draft {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.0
    }
}

impl DerefMut for Draft {
    #[inline]
    fn deref_mut(&mut self) -> &mut Program {
        // SAFETY: a new or spare program has no other holder, and a draft gives out none.
        unsafe { &mut *Arc::as_ptr(&self.0).cast_mut() }
    }
}

impl Program {
    /// Drops a share of a program. The last one empties it, and leaves it to the pool.
    pub(crate) fn release(mut self: Arc<Self>) {
        let recycle = || {
            if let Some(program) = (Arc::strong_count(&self) == 1).then(|| Arc::get_mut(&mut self)).flatten()
            {
                program.reset();
                let bytes = program.capacity();
                POOL.put(self, bytes);
            }
        };
        // That may run the application's destructors.
        without_blocking("a destructor that ending work sets off", || catch_panic(recycle));
    }
}
