//! The analyses and transformations of a [`Program`]. None depends on the target.

mod bounds;
mod flow;
pub(crate) mod loops;
mod ranges;
pub(crate) mod uniformity;

use crate::fault::Result;
use crate::ir::Program;

/// Makes a program ready for an emitter. Returns each register's largest value, read as a `u32`.
pub(crate) fn finish(program: &mut Program) -> Result<Vec<u32>> {
    flow::prune(program);
    flow::pin_racy_loads(program);
    flow::drop_tokens(program);
    let largest = ranges::prove_indices(program);
    bounds::verify(program).map(|()| largest)
}
