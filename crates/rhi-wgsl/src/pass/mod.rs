//! The analyses and transformations of a [`Program`](crate::ir::Program). None depends on the target.

pub(crate) mod bounds;
pub(crate) mod flow;
pub(crate) mod loops;
pub(crate) mod ranges;
pub(crate) mod uniformity;
