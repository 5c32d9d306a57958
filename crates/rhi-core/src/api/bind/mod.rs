//! Binding resources to kernels and shaders.
//!
//! A [`ResourceSet`] belongs to no pipeline. When it first meets a layout it is checked against that, and the
//! outcome, a [`BoundSet`], is kept. Equal layouts are one object, so meeting one again costs a comparison.

mod bound;
mod buffer;
pub(super) mod sampler;
pub(super) mod set;
mod sets;
pub(super) mod table;
