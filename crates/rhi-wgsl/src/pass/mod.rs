//! The analyses and transformations of a [`Program`]. None depends on the target.

mod bounds;
mod flow;
pub(crate) mod loops;
mod ranges;
pub(crate) mod strides;
pub(crate) mod uniformity;

use std::collections::HashMap;

use self::loops::Counted;
use crate::fault::Result;
use crate::ir::{Label, Program};

/// What the passes have proven of a program.
pub(crate) struct Proofs {
    /// The loops that are sure to end.
    pub(crate) loops: HashMap<Label, Counted>,
    /// Each register's largest value, read as a `u32`.
    pub(crate) largest: Vec<u32>,
}

/// Makes a program ready for an emitter.
pub(crate) fn finish(program: &mut Program) -> Result<Proofs> {
    flow::prune(program);
    flow::pin_racy_loads(program);
    flow::drop_tokens(program);
    let loops = loops::counted_loops(program);
    let largest = ranges::prove_indices(program, &loops);
    bounds::verify(program).map(|()| Proofs { loops, largest })
}
