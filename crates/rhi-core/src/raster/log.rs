//! The long lists of a pass, whose memory goes from one frame's passes to the next's.

use std::mem;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Step;
use crate::Device;
use crate::backend::{BoundSet, annex};

/// The most bytes that a device keeps of them.
const MAX_SPARE_BYTES: usize = 8 << 20;
const MAX_SPARES: usize = 32;

#[derive(Default)]
pub(super) struct Log {
    pub(super) steps: Vec<Step>,
    pub(super) sets: Vec<Arc<BoundSet>>,
    pub(super) constants: Vec<u8>,
    home: Weak<Spares>,
}

/// Empty ones, with no home, oldest first: passes come in the same order in each frame.
#[derive(Default)]
struct Spares(Mutex<Vec<Log>>);

impl Log {
    pub(super) fn new(device: &Device) -> Self {
        let spares = annex::<Spares>(device);
        let mut all = spares.0.lock();
        let mut log = if all.is_empty() { Self::default() } else { all.remove(0) };
        log.home = Arc::downgrade(&spares);
        log
    }

    fn bytes(&self) -> usize {
        self.steps.capacity() * size_of::<Step>()
            + self.sets.capacity() * size_of::<usize>()
            + self.constants.capacity()
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let Some(spares) = mem::take(&mut self.home).upgrade() else { return };
        self.steps.clear();
        self.sets.clear();
        self.constants.clear();
        let mut all = spares.0.lock();
        if all.len() < MAX_SPARES
            && all.iter().chain([&*self]).map(Self::bytes).sum::<usize>() <= MAX_SPARE_BYTES
        {
            all.push(mem::take(self));
        }
    }
}
