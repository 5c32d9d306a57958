//! A hardware queue: its ring of packets, and the ring of their kernels' arguments.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use rhi_core::{Priority, Result};
use smallvec::SmallVec;

use crate::agent::Gpu;
use crate::context::Context;
use crate::fault::Health;
use crate::memory::Block;
use crate::packet::{PACKET_SIZE, Packet};
use crate::queue::Queue;
use crate::runtime::{Handle, pointer};
use crate::signal::{SLICE, Signal};
use crate::sys::{hsa_queue_t, hsa_signal_t};

const ARGUMENT_BYTES: u64 = 2 << 20;
/// A batch's arguments start at a multiple of this.
pub(crate) const ARGUMENT_ALIGNMENT: u64 = 256;

/// Packets that are published together. The first starts in turn, so a ring's runs end in order.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) packets: Vec<Packet>,
    pub(crate) arguments: Vec<u8>,
    /// The ends of the other steps that its barrier packets wait for.
    pub(crate) awaited: SmallVec<[Signal; 2]>,
}

impl Batch {
    pub(crate) fn clear(&mut self) {
        self.packets.clear();
        self.arguments.clear();
        self.awaited.clear();
    }
}

pub(crate) struct Ring {
    queue: Queue,
    slots: Handle<*mut u8>,
    size: u64,
    doorbell: hsa_signal_t,
    state: Mutex<State>,
    arguments: Block,
    health: Arc<Health>,
    gpu: Arc<Gpu>,
}

#[derive(Default)]
struct State {
    unfinished: VecDeque<Published>,
    /// Where the next arguments go. Like a packet's index, it never wraps.
    argument_index: u64,
}

/// A kernel may read its packet as well as its arguments while it runs, so both stay until the batch has ended.
struct Published {
    packet_index: u64,
    argument_index: u64,
    awaited: SmallVec<[Signal; 2]>,
    ended: Signal,
}

impl Ring {
    /// `mask` is as for [`Queue::lease`].
    pub(crate) fn new(context: &Context, priority: Priority, mask: Option<&[u32]>) -> Result<Self> {
        let (gpu, health) = (context.gpu.clone(), context.health.clone());
        let arguments = Block::new(&gpu, gpu.kernarg, ARGUMENT_BYTES)?;
        let queue = Queue::lease(&gpu, &health, priority, mask)?;
        // SAFETY: the queue is alive, and ROCr never changes these fields.
        let hsa_queue_t { base_address, size, doorbell_signal: doorbell, .. } = unsafe { *queue.raw() };
        let (slots, size) = (Handle(base_address.cast()), size.into());
        Ok(Self { queue, slots, size, doorbell, state: Mutex::default(), arguments, health, gpu })
    }

    pub(crate) fn raw(&self) -> *mut hsa_queue_t {
        self.queue.raw()
    }

    pub(crate) fn priority(&self) -> Priority {
        self.queue.priority
    }

    /// Whether `batch` should be published before it grows. With half of a ring each, one batch is written while
    /// the last is still at work.
    pub(crate) fn is_filled_by(&self, batch: &Batch) -> bool {
        batch.packets.len() as u64 >= self.size / 2 || batch.arguments.len() as u64 >= ARGUMENT_BYTES / 2
    }

    /// Waits for room, writes the batch and rings the doorbell. It fails only if the device is lost.
    ///
    /// # Safety
    /// The batch's last packet is in turn and has the signal `ended`. All that the packets name lives until then.
    pub(crate) unsafe fn publish(&self, batch: &Batch, ended: &Signal) -> Result<()> {
        let (runtime, mut state) = (&self.gpu.runtime, self.state.lock());
        let (count, bytes) = (batch.packets.len() as u64, batch.arguments.len() as u64);
        let mut argument_index = state.argument_index.next_multiple_of(ARGUMENT_ALIGNMENT);
        if argument_index % ARGUMENT_BYTES + bytes > ARGUMENT_BYTES {
            argument_index = argument_index.next_multiple_of(ARGUMENT_BYTES);
        }
        // SAFETY: the queue is alive.
        let packet_index = unsafe { (runtime.hsa_queue_add_write_index_relaxed)(self.raw(), count) };
        self.wait_for_room(&mut state, packet_index + count, argument_index + bytes)?;

        let arguments = self.arguments.address + argument_index % ARGUMENT_BYTES;
        // SAFETY: the GPU is done with these slots and bytes, which lie inside their rings.
        unsafe {
            pointer(arguments)
                .cast::<u8>()
                .copy_from_nonoverlapping(batch.arguments.as_ptr(), bytes as usize);
            for (index, packet) in (packet_index..).zip(&batch.packets) {
                packet.write(self.slots.0.add((index % self.size) as usize * PACKET_SIZE), arguments);
            }
            (runtime.hsa_signal_store_screlease)(self.doorbell, (packet_index + count - 1).cast_signed());
        }
        state.argument_index = argument_index + bytes;
        let (awaited, ended) = (batch.awaited.clone(), ended.clone());
        state.unfinished.push_back(Published { packet_index, argument_index, awaited, ended });
        Ok(())
    }

    /// Waits until each ring can be written up to the given index.
    fn wait_for_room(&self, state: &mut State, packets: u64, arguments: u64) -> Result<()> {
        let runtime = &self.gpu.runtime;
        loop {
            self.health.check(runtime)?;
            while state.unfinished.pop_front_if(|batch| batch.ended.is_done()).is_some() {}
            match state.unfinished.front() {
                Some(batch)
                    if packets - batch.packet_index > self.size
                        || arguments - batch.argument_index > ARGUMENT_BYTES =>
                {
                    batch.ended.sleep(SLICE);
                }
                // The GPU gives a slot back a little after its signal has fallen.
                // SAFETY: the queue is alive.
                _ if packets - unsafe { (runtime.hsa_queue_load_read_index_scacquire)(self.raw()) }
                    > self.size =>
                {
                    thread::yield_now();
                }
                _ => return Ok(()),
            }
        }
    }

    /// Takes the queue of a lost device off the GPU.
    pub(crate) fn stop(&self) {
        let _no_publishing = self.state.lock();
        self.queue.stop();
    }

    /// Ends the runs of a stopped queue, and returns whether all have ended. A copy that waited for one for ever would
    /// block its engine, which the whole process shares. With `in_order`, a run ends only after what it waits for.
    pub(crate) fn force_signals(&self, in_order: bool) -> bool {
        let is_due = |batch: &mut Published| !in_order || batch.awaited.iter().all(Signal::is_done);
        let unfinished = &mut self.state.lock().unfinished;
        while let Some(batch) = unfinished.pop_front_if(is_due) {
            batch.ended.force();
        }
        unfinished.is_empty()
    }
}
