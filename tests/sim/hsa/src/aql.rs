//! The packet processor: it reads, checks and completes AQL packets.

use std::array;
use std::sync::atomic::Ordering::SeqCst;

use crate::cache::{Scope, Unit};
use crate::dispatch::Launch;
use crate::driver::Driver;
use crate::job::{Entry, Exception, Running, Stop, Work};
use crate::signal::Signal;
use crate::{event, time};

// `hsa_packet_type_t`.
const VENDOR: u32 = 0;
pub(crate) const INVALID: u32 = 1;
const DISPATCH: u32 = 2;
const BARRIER_AND: u32 = 3;
const BARRIER_OR: u32 = 5;

const BARRIER_BIT: u32 = 1 << 8;
/// A bit of the queue's properties.
const PROFILING: u32 = 1 << 3;

/// A packet as it lay in the ring.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Words(pub(crate) [u32; 16]);

impl Words {
    /// The 64-bit field that begins at a word.
    pub(crate) fn wide(&self, word: usize) -> u64 {
        u64::from(self.0[word]) | u64::from(self.0[word + 1]) << 32
    }

    fn scope(&self, bit: u32) -> Result<Scope, Stop> {
        let scope = [Scope::None, Scope::Agent, Scope::System].get((self.0[0] >> bit & 3) as usize);
        scope.copied().ok_or_else(|| Exception::Format.because("3 is no fence scope".into()))
    }

    /// Requires that the bits of `mask` are 0 in each of these words.
    pub(crate) fn require_zero(&self, reserved: &[(usize, u32)]) -> Result<(), Stop> {
        reserved.iter().try_for_each(|&(word, mask)| match self.0[word] & mask {
            0 => Ok(()),
            bits => Err(Exception::Format
                .because(format!("the word at byte {} has the reserved bits {bits:#x}", 4 * word))),
        })
    }
}

pub(crate) struct Packet {
    words: Words,
    acquire: Scope,
    release: Scope,
    launch: Option<Launch>,
}

impl Packet {
    pub(crate) fn is_dispatch(&self) -> bool {
        self.launch.is_some()
    }

    pub(crate) fn private_bytes(&self) -> u32 {
        self.launch.as_ref().map_or(0, Launch::private_bytes)
    }
}

impl Driver {
    fn words(&self, index: usize, position: u64) -> Words {
        let slot = self.queues[index].words(position);
        Words(array::from_fn(|word| slot[word].load(SeqCst)))
    }

    /// Reads the next packet, unless its slot is still being written or has not been given back.
    pub(crate) fn fetch_packet(&mut self, index: usize) -> Option<Entry> {
        let queue = &self.queues[index];
        let words = self.words(index, queue.fetched);
        if words.0[0] & 0xff == INVALID
            || queue.fetched >= queue.descriptor().read_index.load(SeqCst) + queue.size
        {
            return None;
        }
        let entry = self.decode(index, words).unwrap_or_else(|stop| Entry::new(Work::Invalid(stop), 1));
        Some(Entry { barrier: words.0[0] & BARRIER_BIT != 0, ..entry })
    }

    fn decode(&mut self, index: usize, words: Words) -> Result<Entry, Stop> {
        let (gpu, kind) = (self.queues[index].gpu, words.0[0] & 0xff);
        let mut packet = Packet { words, acquire: words.scope(9)?, release: words.scope(11)?, launch: None };
        let mut dependencies = Vec::new();
        words.require_zero(&[(0, 0xe000)])?;
        match kind {
            DISPATCH => {
                self.count(index, "dispatches", 1);
                packet.launch = Some(Launch::decode(&words, gpu, &mut self.memory)?);
            }
            BARRIER_AND | BARRIER_OR => {
                self.count(index, "barriers", 1);
                words.require_zero(&[(0, 0xffff_0000), (1, !0), (12, !0), (13, !0)])?;
                for handle in (2..12).step_by(2).map(|word| words.wide(word)).filter(|&handle| handle != 0) {
                    self.signal(gpu, handle)?;
                    dependencies.push(self.signals.dependency(
                        gpu,
                        handle + Signal::VALUE,
                        &mut self.memory,
                    )?);
                }
            }
            // ROCr's own, with which it flushes the instruction cache.
            VENDOR if words.0[0] >> 16 == 1 => {}
            VENDOR => {
                return Err(
                    Exception::Vendor.because("it has type 0, a vendor's packet, of no known format".into())
                );
            }
            _ => return Err(Exception::Format.because(format!("a GPU takes no packet of type {kind}"))),
        }
        Ok(Entry { dependencies, any: kind == BARRIER_OR, ..Entry::new(Work::Packet(Box::new(packet)), 1) })
    }

    fn signal(&mut self, gpu: usize, handle: u64) -> Result<&Signal, Stop> {
        let signal = self.memory.shared::<Signal>(gpu, handle)?;
        signal
            .is_valid()
            .then_some(signal)
            .ok_or_else(|| Exception::Format.because(format!("{handle:#x} is no signal")))
    }

    pub(crate) fn start_packet(&mut self, index: usize, position: u64, packet: &Packet) -> Result<(), Stop> {
        if self.words(index, position) != packet.words {
            return Err(Exception::Format.because("its slot was written again after its doorbell".into()));
        }
        self.caches.acquire(Unit::of(&self.queues[index]), packet.acquire);
        Ok(())
    }

    pub(crate) fn run_packet(&mut self, index: usize, job: &Running, packet: &Packet) -> Result<(), Stop> {
        let (gpu, unit, start) = (self.queues[index].gpu, Unit::of(&self.queues[index]), time::ticks());
        if let Some(launch) = &packet.launch {
            self.dispatch(index, job, launch)?;
        }
        self.caches.release(unit, packet.release, &mut self.memory);
        let queue = &self.queues[index];
        let (handle, profiling) =
            (packet.words.wide(14), queue.descriptor().properties.load(SeqCst) & PROFILING != 0);
        queue.release_slots();
        if handle == 0 {
            return Ok(());
        }
        let signal = self.signal(gpu, handle)?;
        let event = signal.event();
        if profiling {
            signal.start.store(start, SeqCst);
            signal.end.store(time::ticks(), SeqCst);
        }
        self.caches.hide(unit, &mut self.memory);
        self.listen();
        self.signals.add(gpu, handle + Signal::VALUE, -1, &job.ended(), &mut self.memory)?;
        if let Some(id) = event {
            event::raise(id);
        }
        Ok(())
    }
}
