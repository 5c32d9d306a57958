//! Why a module is refused, and why a launch stops.

/// A module that cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The PTX is malformed, or uses something that the interpreter does not know.
    #[error("PTX line {line}: {message}")]
    Ptx {
        /// The line at fault, counted from 1.
        line: usize,
        /// What is wrong with it.
        message: String,
    },
    /// The image is damaged, or holds no PTX that can be read.
    #[error("cannot get PTX from the image: {0}")]
    Image(String),
}

/// What stopped a launch. Writes made before it stay made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// An access fell outside the memory that the kernel may use.
    #[error("illegal address {0:#x}")]
    IllegalAddress(u64),
    /// An address was not a multiple of the size of the access.
    #[error("misaligned address {0:#x}")]
    Misaligned(u64),
    /// A thread ran `trap`.
    #[error("the kernel trapped")]
    Trap,
    /// Anything else, such as a divergent barrier or a parameter block of the wrong size.
    #[error("{0}")]
    Other(String),
}
