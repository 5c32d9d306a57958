//! What a device's streams share: its memory, signals and hardware queues, and whether it is lost.

use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rhi_core::{ErrorKind, Priority, Result};

use crate::agent::Gpu;
use crate::fault::{Health, let_handlers_run};
use crate::memory::Allocator;
use crate::ring::Ring;
use crate::runtime::log;
use crate::signal::{SignalPool, Waiter};
use crate::timing::CopyClock;
use crate::transfer::TransferKernels;

/// How long the copies of a lost device get to end.
const DRAIN: Duration = Duration::from_secs(1);
/// Hardware queues of each priority. A GPU runs about two dozen at once, for all processes together, and
/// past that number it takes turns in slices of milliseconds.
const MAX_SHARED_RINGS: usize = 4;
/// The streams that only transfer have queues apart from those, so that they wait behind no application's kernel.
const MAX_TRANSFER_RINGS: usize = 2;

pub(crate) struct Context {
    pub(crate) allocator: Allocator,
    pub(crate) signals: SignalPool,
    pub(crate) copy_clock: CopyClock,
    pub(crate) transfer_kernels: Option<Arc<TransferKernels>>,
    rings: Mutex<Rings>,
    halted: OnceLock<Instant>,
    pub(crate) health: Arc<Health>,
    pub(crate) gpu: Arc<Gpu>,
}

#[derive(Default)]
struct Rings {
    /// Each further reference is a stream.
    shared: Vec<Arc<Ring>>,
    for_transfers: Vec<Arc<Ring>>,
    masked: Vec<Weak<Ring>>,
}

impl Context {
    pub(crate) fn new(gpu: &Arc<Gpu>, is_dma_only: bool) -> Self {
        Self {
            transfer_kernels: if is_dma_only { None } else { TransferKernels::of(gpu) },
            allocator: Allocator::new(gpu),
            signals: SignalPool::new(gpu),
            copy_clock: CopyClock::default(),
            rings: Mutex::default(),
            halted: OnceLock::new(),
            health: Arc::new(Health::new()),
            gpu: gpu.clone(),
        }
    }

    #[inline]
    pub(crate) fn check_alive(&self) -> Result<()> {
        self.health.check(&self.gpu.runtime)
    }

    /// A hardware queue for a stream: an idle one, a new one, or else the least used. Sharing one cannot
    /// deadlock, because a packet waits only for work that was published before it.
    pub(crate) fn share_ring(&self, priority: Priority, only_transfers: bool) -> Result<Arc<Ring>> {
        let Rings { shared, for_transfers, .. } = &mut *self.rings.lock();
        let (own, others, most) = match only_transfers {
            true => (for_transfers, shared, MAX_TRANSFER_RINGS),
            false => (shared, for_transfers, MAX_SHARED_RINGS),
        };
        let alike = || own.iter().filter(|ring| ring.priority() == priority);
        if alike().count() < most && alike().all(|ring| Arc::strong_count(ring) > 1) {
            match Ring::new(self, priority, None) {
                Ok(ring) => own.push(Arc::new(ring)),
                Err(error) if error.kind() == ErrorKind::OutOfMemory && own.len() + others.len() > 0 => {
                    tracing::debug!("streams share hardware queues: {error}");
                }
                Err(error) => return Err(error),
            }
        }
        let rings = if own.is_empty() { others } else { own };
        let best = rings.iter().min_by_key(|ring| (ring.priority() != priority, Arc::strong_count(ring)));
        Ok(best.expect("there is a queue by now").clone())
    }

    /// A hardware queue for one stream, which uses only the compute units in `mask`.
    pub(crate) fn masked_ring(&self, priority: Priority, mask: &[u32]) -> Result<Arc<Ring>> {
        let (ring, masked) =
            (Arc::new(Ring::new(self, priority, Some(mask))?), &mut self.rings.lock().masked);
        masked.retain(|ring| ring.strong_count() > 0);
        masked.push(Arc::downgrade(&ring));
        Ok(ring)
    }

    /// Stops all kernels of a lost device, and returns the time by which its copies should have ended.
    pub(crate) fn halt(&self) -> Instant {
        *self.halted.get_or_init(|| {
            let Rings { shared: all, for_transfers, masked } = &mut *self.rings.lock();
            // The device keeps them from here on, or the waiter that calls this could be left to free one.
            all.extend(masked.drain(..).filter_map(|ring| ring.upgrade()));
            all.append(for_transfers);
            // Each may have had an error too.
            for _ in 0..all.len() {
                log(self
                    .signals
                    .take(Waiter::Host)
                    .and_then(|marker| let_handlers_run(&self.gpu.runtime, marker)));
            }
            // All must have stopped before any signal is forced, or a waiting kernel would start.
            all.iter().for_each(|ring| ring.stop());
            // Copies cannot be stopped, so those on the two sides of a run must keep their order.
            let deadline = Instant::now() + DRAIN;
            while all.iter().filter(|ring| !ring.force_signals(Instant::now() < deadline)).count() > 0 {
                thread::sleep(Duration::from_micros(100));
            }
            Instant::now() + DRAIN
        })
    }
}
