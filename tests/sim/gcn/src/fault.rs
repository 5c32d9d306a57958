//! Why a dispatch stops.

/// What stopped a dispatch. Writes made before it stay made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} (at {pc:#x}, in workgroup {workgroup:?})")]
pub struct Fault {
    /// The kind, from which a GPU's way to report it follows.
    pub kind: FaultKind,
    /// The address of the instruction, or of the kernel descriptor if no wave started.
    pub pc: u64,
    /// The workgroup that was running.
    pub workgroup: [u32; 3],
    /// What went wrong.
    pub message: String,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// [`Memory`](crate::Memory) refused an access, or an atomic one was misaligned.
    Memory {
        /// Where the refused access starts.
        address: u64,
        /// Whether it would have changed memory.
        write: bool,
    },
    /// The dispatch's sizes do not suit the GPU or the kernel, or the descriptor is not for gfx90a.
    Dispatch,
    /// A wave reached an instruction that the interpreter does not know.
    Instruction,
    /// An access fell outside group memory, private memory, a buffer resource or the registers.
    Bounds,
    /// A wave ran `s_trap`.
    Trap,
    /// A workgroup outlasted [`Dispatch::step_limit`](crate::Dispatch::step_limit).
    Runaway,
}

impl Fault {
    /// A fault whose place the callers fill in.
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Fault {
        Fault { kind, pc: 0, workgroup: [0; 3], message: message.into() }
    }

    pub(crate) fn memory(address: u64, write: bool, reason: &str) -> Fault {
        let verb = if write { "write" } else { "read" };
        Fault::new(FaultKind::Memory { address, write }, format!("cannot {verb} {address:#x}: {reason}"))
    }
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;
