//! Queues, as ROCr makes and changes them.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

use sim_model::clock::Clock;

use crate::doorbell::{self, Doorbell};
use crate::driver::{DRIVER, Driver};
use crate::event::{self, Handle};
use crate::job::{Exception, Job, Running};
use crate::ledger::{Result, Status, export};
use crate::scratch::Scratch;
use crate::topology::COMPUTE_UNITS;

pub(crate) const PACKET_BYTES: u64 = 64;

/// `HsaQueueResource`.
#[repr(C, packed(4))]
struct Resource {
    id: u64,
    doorbell: u64,
    write_index: u64,
    read_index: u64,
    exception: u64,
}

/// The start of `amd_queue_t`, which ROCr shares with the packet processor.
#[repr(C)]
pub(crate) struct Descriptor {
    public: [AtomicU64; 7],
    pub(crate) write_index: AtomicU64,
    apertures: [AtomicU64; 8],
    pub(crate) read_index: AtomicU64,
    scratch_layout: [AtomicU64; 5],
    /// The private bytes of a work-item for which there is scratch memory.
    pub(crate) scratch_bytes: AtomicU32,
    pub(crate) properties: AtomicU32,
    reserved: AtomicU64,
    /// The signal with which the processor asks ROCr for scratch memory.
    pub(crate) inactive_signal: AtomicU64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Program,
    /// ROCr's own AQL queue, which it makes before any other of the GPU.
    Runtime,
    Copy,
}

pub(crate) struct Queue {
    pub(crate) id: u64,
    pub(crate) gpu: usize,
    pub(crate) role: Role,
    pub(crate) priority: i32,
    pub(crate) compute_units: u32,
    pub(crate) stopped: bool,
    pub(crate) doorbell: Doorbell,
    /// The ring's address, and its size in packets or, for copies, in bytes. Positions have the same unit.
    pub(crate) ring: u64,
    pub(crate) size: u64,
    descriptor: Shared,
    /// Where exceptions are posted, and the event that announces them.
    exception: Option<(u64, u32)>,
    /// The positions up to which the ring was rung for, read, and started.
    pub(crate) rung: u64,
    pub(crate) fetched: u64,
    pub(crate) started: u64,
    pub(crate) pending: VecDeque<Job>,
    pub(crate) running: Vec<Running>,
    /// What every job that starts from now on follows.
    pub(crate) floor: Clock,
    /// Its jobs that have ended, and all that they followed.
    pub(crate) ended: Clock,
    /// Its places in a clock, and how many jobs have taken one in turn since the last barrier.
    pub(crate) lanes: Vec<usize>,
    pub(crate) turn: usize,
    pub(crate) scratch: Scratch,
}

/// Whose descriptor a queue has. A copy queue uses only the indices.
enum Shared {
    Runtime(u64),
    Own(Box<Descriptor>),
}

impl Queue {
    pub(crate) fn descriptor(&self) -> &Descriptor {
        match &self.descriptor {
            // SAFETY: ROCr keeps it until it has destroyed the queue, and all its fields are atomic.
            &Shared::Runtime(address) => unsafe { &*(address as *const Descriptor) },
            Shared::Own(descriptor) => descriptor,
        }
    }

    /// The address in the ring of a position.
    pub(crate) fn address(&self, position: u64) -> u64 {
        self.ring + position % self.size * if self.role == Role::Copy { 1 } else { PACKET_BYTES }
    }

    /// The 32-bit words of the ring from a position to its end.
    pub(crate) fn words(&self, position: u64) -> &[AtomicU32] {
        let (start, end) = (self.address(position), self.address(self.size - 1) + 1);
        let end = end.next_multiple_of(PACKET_BYTES);
        // SAFETY: `create` found the ring in host memory, which ROCr keeps until it has destroyed the queue.
        unsafe { std::slice::from_raw_parts(start as *const AtomicU32, (end - start) as usize / 4) }
    }

    /// Gives back the part of the ring that only finished work holds.
    pub(crate) fn release_slots(&self) {
        let read_index = &self.descriptor().read_index;
        let free = self.running.iter().map(|job| job.position).min().unwrap_or(self.started);
        if self.role != Role::Copy {
            (read_index.load(SeqCst)..free)
                .for_each(|position| self.words(position)[0].store(crate::aql::INVALID, SeqCst));
        }
        read_index.store(free, SeqCst);
    }

    /// Names the job at a position in a message.
    pub(crate) fn describe(&self, position: u64) -> String {
        match self.role {
            Role::Program => format!("packet {position} of queue {} on GPU {}", self.id, self.gpu),
            Role::Runtime => format!("a copy or fill by ROCr's kernel on GPU {}", self.gpu),
            Role::Copy => format!("a copy by an engine of GPU {}", self.gpu),
        }
    }

    /// Stops the queue and tells ROCr why.
    pub(crate) fn raise(&mut self, code: Exception) {
        self.stopped = true;
        if let Some((address, event)) = self.exception {
            // SAFETY: it is the value of a signal that ROCr keeps until it has destroyed the queue.
            unsafe { AtomicI64::from_ptr(address as *mut i64) }.fetch_or(1 << (code as u32 - 1), SeqCst);
            event::raise(event);
        }
    }
}

impl Driver {
    fn queue(&mut self, id: u64) -> Result<&mut Queue> {
        self.queues.iter_mut().find(|queue| queue.id == id).ok_or(Status::InvalidParameter)
    }

    fn role(&self, gpu: usize, kind: u32) -> Result<Role> {
        const SDMA: u32 = 2;
        const SDMA_XGMI: u32 = 5;
        const AQL: u32 = 21;
        let others = self.queues.iter().filter(|queue| queue.gpu == gpu && queue.role != Role::Copy);
        let has_own = others.clone().any(|queue| queue.role == Role::Runtime);
        match kind {
            SDMA | SDMA_XGMI => Ok(Role::Copy),
            AQL if others.count() >= self.config.queues => Err(Status::OutOfResources),
            AQL if !has_own => Ok(Role::Runtime),
            AQL => Ok(Role::Program),
            _ => Err(Status::NotSupported),
        }
    }
}

export! {
    fn hsaKmtCreateQueue(
        node: u32,
        kind: u32,
        _percentage: u32,
        priority: i32,
        ring: u64,
        bytes: u64,
        event: Option<&Handle>,
        resource: &mut Resource,
    ) {
        let driver = &mut *DRIVER.lock();
        let gpu = driver.gpu(node)?;
        let role = driver.role(gpu, kind)?;
        let start = driver.memory.open(gpu, ring, bytes as usize).map_or(0, |start| start as u64);
        if start != ring || !ring.is_multiple_of(PACKET_BYTES) || !bytes.is_power_of_two() || bytes < PACKET_BYTES {
            return Err(Status::InvalidParameter.because(&format!("the {bytes} bytes at {ring:#x} cannot be a ring")));
        }
        let doorbell = Doorbell::new().ok_or(Status::OutOfResources)?;
        let (size, descriptor) = match role {
            // SAFETY: its fields are integers.
            Role::Copy => (bytes, Shared::Own(Box::new(unsafe { std::mem::zeroed() }))),
            _ => (bytes / PACKET_BYTES, Shared::Runtime(resource.read_index - std::mem::offset_of!(Descriptor, read_index) as u64)),
        };
        driver.queues_made += 1;
        let queue = Queue {
            id: driver.queues_made,
            gpu,
            role,
            priority,
            compute_units: (1 << COMPUTE_UNITS) - 1,
            stopped: false,
            doorbell,
            ring,
            size,
            descriptor,
            exception: event.map(|event| (resource.exception, event.id)),
            rung: 0,
            fetched: 0,
            started: 0,
            pending: VecDeque::new(),
            running: Vec::new(),
            floor: Clock::default(),
            ended: Clock::default(),
            lanes: Vec::new(),
            turn: 0,
            scratch: Scratch::Settled,
        };
        resource.id = queue.id;
        resource.doorbell = queue.doorbell.address();
        resource.write_index = queue.descriptor().write_index.as_ptr() as u64;
        resource.read_index = queue.descriptor().read_index.as_ptr() as u64;
        driver.queues.push(queue);
        Ok(())
    }

    fn hsaKmtUpdateQueue(id: u64, percentage: u32, priority: i32) {
        let mut driver = DRIVER.lock();
        let queue = driver.queue(id)?;
        queue.priority = priority;
        // ROCr suspends a queue only after an error, and never resumes it.
        queue.stopped |= percentage == 0;
        Ok(())
    }

    fn hsaKmtSetQueueCUMask(id: u64, bits: u32, first_word: *const u32) {
        // SAFETY: ROCr passes whole words with `bits` bits.
        let mask = if bits == 0 { 0 } else { unsafe { *first_word } } & ((1 << COMPUTE_UNITS) - 1);
        if mask == 0 {
            return Err(Status::InvalidParameter.because("a queue's mask leaves it no compute unit"));
        }
        DRIVER.lock().queue(id)?.compute_units = mask;
        Ok(())
    }

    fn hsaKmtDestroyQueue(id: u64) {
        let driver = &mut *DRIVER.lock();
        driver.listen();
        let index = driver.queues.iter().position(|queue| queue.id == id).ok_or(Status::InvalidParameter)?;
        let queue = driver.queues.remove(index);
        // Its work has ended or never will, and the host knows that.
        driver.signals.announce(&queue.ended);
        driver.lanes.give_back(&queue.lanes);
        doorbell::wake();
        Ok(())
    }
}
