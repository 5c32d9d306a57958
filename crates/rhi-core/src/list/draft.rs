//! Programs in the making, in the memory of those that have ended.

use std::cell::OnceCell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::Program;
use crate::host::thread::{contain, without_blocking};
use crate::sync::{Mutex, local};

/// The most programs that a thread keeps, and the most bytes that they may have room for.
const MAX_SPARES: usize = 32;
const MAX_SPARE_BYTES: usize = 4 << 20;

/// One thread's empty programs. Whichever thread sees one end brings it back here.
#[derive(Default)]
pub(super) struct Spares(Mutex<Vec<Arc<Program>>>);

/// A program that nothing else holds yet.
#[derive(Debug)]
pub(crate) struct Draft(Arc<Program>);

impl Default for Draft {
    fn default() -> Self {
        local! {
            static SPARES: OnceCell<Arc<Spares>> = const { OnceCell::new() };
        }
        let take = |spares: &OnceCell<Arc<Spares>>| {
            let spares = spares.get_or_init(Arc::default);
            let spare = spares.0.lock().pop();
            spare.unwrap_or_else(|| Arc::new(Program { home: Arc::downgrade(spares), ..Program::default() }))
        };
        Self(SPARES.try_with(take).unwrap_or_default())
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
    /// Drops a share of a program. The last one empties it, and leaves it to the thread that made it.
    pub(crate) fn release(self: Arc<Self>) {
        // That may run the application's destructors.
        without_blocking("a destructor that ending work sets off", || contain(|| self.recycle()));
    }

    fn recycle(mut self: Arc<Self>) {
        let Some(program) = (Arc::strong_count(&self) == 1).then(|| Arc::get_mut(&mut self)).flatten() else {
            return;
        };
        program.reset();
        let Some(home) = program.home.upgrade() else { return };
        let mut spares = home.0.lock();
        let bytes: usize = spares.iter().chain([&self]).map(|spare| spare.capacity()).sum();
        if spares.len() < MAX_SPARES && bytes <= MAX_SPARE_BYTES {
            spares.push(self);
        }
    }
}
