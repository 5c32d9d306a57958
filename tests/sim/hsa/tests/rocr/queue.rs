//! An AQL queue, and packets for it.

use std::ffi::CString;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use crate::rig::*;

// Bits of a header.
pub(crate) const BARRIER: u32 = 1 << 8;
pub(crate) const ACQUIRE_AGENT: u32 = 1 << 9;
pub(crate) const ACQUIRE_SYSTEM: u32 = 2 << 9;
pub(crate) const RELEASE_AGENT: u32 = 1 << 11;
pub(crate) const RELEASE_SYSTEM: u32 = 2 << 11;
pub(crate) const FENCED: u32 = ACQUIRE_SYSTEM | RELEASE_SYSTEM;
pub(crate) const ORDERED: u32 = BARRIER | FENCED;

pub(crate) const SIZE: u64 = 64;

#[derive(Clone, Copy)]
pub(crate) struct Packet(pub(crate) [u32; 16]);

impl Packet {
    pub(crate) fn barrier_and(header: u32, signals: &[u64]) -> Self {
        let packet = Self([0; 16]).with(0, (3 | header).into());
        signals.iter().zip((2..).step_by(2)).fold(packet, |packet, (&signal, word)| packet.with(word, signal))
    }

    /// Sets the 64-bit field that begins at a word.
    pub(crate) fn with(mut self, word: usize, value: u64) -> Self {
        self.0[word..word + 2].copy_from_slice(&[value as u32, (value >> 32) as u32]);
        self
    }

    pub(crate) fn signalling(self, signal: u64) -> Self {
        self.with(14, signal)
    }
}

pub(crate) struct Queue<'a> {
    rig: &'a Rig,
    agent: u64,
    pub(crate) handle: u64,
    executable: u64,
    error: Box<AtomicU32>,
}

extern "C" fn on_error(status: u32, _queue: u64, error: &AtomicU32) {
    error.store(status, SeqCst);
}

impl<'a> Queue<'a> {
    /// A queue, with the test kernels loaded on its GPU.
    pub(crate) fn new(rig: &'a Rig, gpu: usize) -> Self {
        let (agent, error) = (rig.gpus[gpu], Box::new(AtomicU32::new(0)));
        let handle =
            get!(hsa_queue_create(agent, SIZE, 0, on_error as *const (), at(&*error), u32::MAX, u32::MAX));
        let executable = get!(hsa_executable_create_alt(0, 0, 0));
        let files: [&[u8]; 3] = [
            include_bytes!("../../../../kernels/machine.hsaco"),
            include_bytes!("../../../../kernels/suite.hsaco"),
            include_bytes!("../../../../kernels/native-v4.hsaco"),
        ];
        for file in files {
            let reader = get!(hsa_code_object_reader_create_from_memory(at(file), file.len()));
            ok!(hsa_executable_load_agent_code_object(executable, agent, reader, 0, 0));
        }
        ok!(hsa_executable_freeze(executable, 0));
        Self { rig, agent, handle, executable, error }
    }

    /// A dispatch of one workgroup of 64.
    pub(crate) fn dispatch(&self, header: u32, name: &str, arguments: &[u64]) -> Packet {
        let name = CString::new(format!("{name}.kd")).unwrap();
        let symbol = get!(hsa_executable_get_symbol_by_name(self.executable, name.as_ptr(), at(&self.agent)));
        let [object, group, private] =
            [22, 13, 14].map(|what| get!(hsa_executable_symbol_get_info(symbol, what)));
        let kernarg = self.rig.allocate(self.rig.cpu, KERNARG, 4096);
        self.rig.allow(&[self.agent], kernarg);
        let packed: Vec<u8> = arguments.iter().flat_map(|word| word.to_le_bytes()).collect();
        bytes(kernarg, packed.len()).copy_from_slice(&packed);
        let mut packet = Packet([0; 16]);
        packet.0[..8].copy_from_slice(&[
            2 | header | 1 << 16,
            64 | 1 << 16,
            1,
            64,
            1,
            1,
            private as u32,
            group as u32,
        ]);
        packet.with(8, object).with(10, kernarg)
    }

    /// A dispatch that sets each of 64 words to that of `from` plus `amount`.
    pub(crate) fn add(&self, header: u32, from: u64, to: u64, amount: u64) -> Packet {
        self.dispatch(header, "add", &[from, 256, to, 256, amount])
    }

    /// The field of `hsa_queue_t` at a 64-bit word.
    fn field(&self, word: u64) -> u64 {
        u64::from_le_bytes(bytes(self.handle + 8 * word, 8).try_into().unwrap())
    }

    /// Takes the next index.
    pub(crate) fn reserve(&self) -> u64 {
        status!(hsa_queue_add_write_index_scacq_screl(self.handle, 1)).into()
    }

    pub(crate) fn read_index(&self) -> u64 {
        status!(hsa_queue_load_read_index_scacquire(self.handle)).into()
    }

    pub(crate) fn write(&self, index: u64, packet: Packet) {
        // SAFETY: the slot lies in the ring.
        let slot = unsafe { &*((self.field(1) + index % SIZE * 64) as *const [AtomicU32; 16]) };
        slot.iter().zip(packet.0).rev().for_each(|(word, value)| word.store(value, SeqCst));
    }

    pub(crate) fn ring(&self, index: u64) {
        store(self.field(2), index as i64);
    }

    /// Publishes packets, and rings once.
    pub(crate) fn submit(&self, packets: &[Packet]) {
        let publish = |&packet: &Packet| {
            let index = self.reserve();
            eventually(|| index < self.read_index() + SIZE);
            self.write(index, packet);
            index
        };
        self.ring(packets.iter().map(publish).max().unwrap());
    }

    /// Submits packets, and waits for them all.
    pub(crate) fn run(&self, packets: &[Packet]) {
        let done = signal(1);
        self.submit(&[packets, &[Packet::barrier_and(ORDERED, &[]).signalling(done)]].concat());
        wait(done);
    }

    /// Waits for the queue's callback, and returns its status.
    pub(crate) fn error(&self) -> u32 {
        eventually(|| self.error.load(SeqCst) != 0);
        self.error.load(SeqCst)
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        status!(hsa_queue_destroy(self.handle));
        status!(hsa_executable_destroy(self.executable));
    }
}

/// The bytes of 64 equal words.
pub(crate) fn words(value: u32) -> Vec<u8> {
    value.to_le_bytes().repeat(64)
}
