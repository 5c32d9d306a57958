//! The exchange in which a queue asks ROCr for scratch memory, and gives back what it may use only once.

use std::sync::atomic::Ordering::SeqCst;

use crate::driver::Driver;
use crate::event;
use crate::job::{Stop, Work};
use crate::signal::Signal;
use crate::start::Next;

/// A bit of the queue's properties.
const USE_ONCE: u32 = 1 << 4;

// Values of the queue's inactive signal.
const TOO_LITTLE: i64 = 1;
const TAKE_BACK: i64 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scratch {
    Settled,
    Requested,
    /// A dispatch has memory that goes back when it ends.
    Borrowed,
    Returned,
}

impl Driver {
    /// Carries an exchange on, and says whether the queue may start work.
    pub(crate) fn settle_scratch(&mut self, index: usize, next: &mut Next) -> Result<bool, Stop> {
        let queue = &self.queues[index];
        let settled = match queue.scratch {
            Scratch::Settled => return Ok(true),
            Scratch::Requested => self.inactive_signal(index)?.value.load(SeqCst) == 0,
            Scratch::Borrowed if !queue.running.is_empty() => return Ok(false),
            Scratch::Borrowed => {
                self.ask(index, TAKE_BACK, Scratch::Returned)?;
                false
            }
            Scratch::Returned => queue.descriptor().properties.load(SeqCst) & USE_ONCE == 0,
        };
        if settled {
            self.queues[index].scratch = Scratch::Settled;
        }
        next.poll |= !settled;
        Ok(settled)
    }

    /// Whether the queue's first job has the scratch memory that it needs. If not, asks for it.
    pub(crate) fn has_scratch(&mut self, index: usize, next: &mut Next) -> Result<bool, Stop> {
        let queue = &mut self.queues[index];
        let Work::Packet(packet) = &queue.pending[0].entry.work else { return Ok(true) };
        let (needed, descriptor) = (packet.private_bytes(), queue.descriptor());
        if needed <= descriptor.scratch_bytes.load(SeqCst) {
            if needed > 0 && descriptor.properties.load(SeqCst) & USE_ONCE != 0 {
                queue.scratch = Scratch::Borrowed;
            }
            return Ok(true);
        }
        // ROCr looks for the packet at the read index.
        if queue.running.is_empty() {
            self.count(index, "scratch requests", 1);
            self.ask(index, TOO_LITTLE, Scratch::Requested)?;
            next.poll = true;
        }
        Ok(false)
    }

    fn inactive_signal(&mut self, index: usize) -> Result<&Signal, Stop> {
        let queue = &self.queues[index];
        self.memory.shared(queue.gpu, queue.descriptor().inactive_signal.load(SeqCst))
    }

    fn ask(&mut self, index: usize, request: i64, state: Scratch) -> Result<(), Stop> {
        self.queues[index].scratch = state;
        let signal = self.inactive_signal(index)?;
        let event = signal.event();
        // Any other value means that ROCr is destroying the queue.
        if signal.value.compare_exchange(0, request, SeqCst, SeqCst).is_ok()
            && let Some(id) = event
        {
            event::raise(id);
        }
        Ok(())
    }
}
