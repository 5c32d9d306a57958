//! AQL packets.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::runtime::pointer;
use crate::sys::{
    hsa_barrier_and_packet_t, hsa_fence_scope_t as Scope, hsa_kernel_dispatch_packet_t,
    hsa_packet_header_t as Field, hsa_packet_type_t as Type, hsa_signal_t,
};

pub(crate) const PACKET_SIZE: usize = 64;
pub(crate) const NO_SIGNAL: hsa_signal_t = hsa_signal_t { handle: 0 };
/// Signals that one barrier packet waits for.
pub(crate) const MAX_AWAITED: usize = 5;

pub(crate) struct Packet {
    body: Body,
    /// It starts once all earlier packets have ended.
    pub(crate) in_turn: bool,
    pub(crate) acquire: Scope,
    pub(crate) release: Scope,
    pub(crate) completion: hsa_signal_t,
}

enum Body {
    Dispatch(Launch),
    /// Holds back all later packets until these signals have fallen.
    Barrier([hsa_signal_t; MAX_AWAITED]),
}

pub(crate) struct Launch {
    pub(crate) code: u64,
    /// In invocations.
    pub(crate) grid: [u32; 3],
    pub(crate) workgroup: [u16; 3],
    pub(crate) dimensions: u16,
    pub(crate) group_memory: u32,
    pub(crate) private_memory: u32,
    /// Where its arguments start among those of its batch.
    pub(crate) arguments: u64,
}

impl Packet {
    /// A dispatch that sees, and is seen by, the GPU's other dispatches.
    pub(crate) fn dispatch(launch: Launch, in_turn: bool) -> Self {
        let scope = Scope::HSA_FENCE_SCOPE_AGENT;
        Self { body: Body::Dispatch(launch), in_turn, acquire: scope, release: scope, completion: NO_SIGNAL }
    }

    /// Ends after all earlier packets, and after `awaited`.
    pub(crate) fn barrier(awaited: impl IntoIterator<Item = hsa_signal_t>) -> Self {
        let (mut awaited, scope) = (awaited.into_iter(), Scope::HSA_FENCE_SCOPE_NONE);
        let body = Body::Barrier(std::array::from_fn(|_| awaited.next().unwrap_or(NO_SIGNAL)));
        Self { body, in_turn: true, acquire: scope, release: scope, completion: NO_SIGNAL }
    }

    fn header(&self, kind: Type) -> u32 {
        kind.0 << Field::HSA_PACKET_HEADER_TYPE.0
            | u32::from(self.in_turn) << Field::HSA_PACKET_HEADER_BARRIER.0
            | self.acquire.0 << Field::HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE.0
            | self.release.0 << Field::HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE.0
    }

    /// Writes the packet, given where the arguments of its batch start.
    ///
    /// # Safety
    /// `slot` is a queue's slot that the caller has reserved, and that the GPU is done with.
    pub(crate) unsafe fn write(&self, slot: *mut u8, arguments: u64) {
        match self.body {
            Body::Dispatch(ref launch) => {
                let mut packet = hsa_kernel_dispatch_packet_t::default();
                [packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z] =
                    launch.workgroup;
                [packet.grid_size_x, packet.grid_size_y, packet.grid_size_z] = launch.grid;
                (packet.group_segment_size, packet.private_segment_size) =
                    (launch.group_memory, launch.private_memory);
                (packet.kernel_object, packet.kernarg_address) =
                    (launch.code, pointer(arguments + launch.arguments));
                packet.completion_signal = self.completion;
                let first =
                    self.header(Type::HSA_PACKET_TYPE_KERNEL_DISPATCH) | u32::from(launch.dimensions) << 16;
                // SAFETY: the caller vouches for the slot.
                unsafe { store(slot, first, &packet) }
            }
            Body::Barrier(dep_signal) => {
                let packet = hsa_barrier_and_packet_t {
                    dep_signal,
                    completion_signal: self.completion,
                    ..Default::default()
                };
                // SAFETY: the caller vouches for the slot.
                unsafe { store(slot, self.header(Type::HSA_PACKET_TYPE_BARRIER_AND), &packet) }
            }
        }
    }
}

/// The GPU may take a packet as soon as its first word changes, so that is written last, and only once.
///
/// # Safety
/// As for [`Packet::write`].
unsafe fn store<T>(slot: *mut u8, first_word: u32, packet: &T) {
    const { assert!(size_of::<T>() == PACKET_SIZE) };
    // SAFETY: a slot is aligned, and as large as a packet.
    unsafe {
        slot.add(4).copy_from_nonoverlapping(std::ptr::from_ref(packet).cast::<u8>().add(4), PACKET_SIZE - 4);
        AtomicU32::from_ptr(slot.cast()).store(first_word, Ordering::Release);
    }
}
