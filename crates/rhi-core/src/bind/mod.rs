//! Binding resources to kernels and shaders.
//!
//! A [`ResourceSet`] belongs to no pipeline. When it first meets a layout it is checked against that, and the
//! outcome, a [`BoundSet`], is kept. Equal layouts are one object, so meeting one again costs a comparison.

mod bound;
mod buffer;
mod layout;
mod sampler;
mod set;
mod sets;

pub use bound::{BoundSet, Descriptor};
pub use layout::{BindingLocation, ResourceKind, ResourceLayout, ViewKind, ViewLayout};
pub use sampler::{AddressMode, BorderColor, CompareOp, Filter, Sampler, SamplerDesc, SamplerState};
pub use set::{ResourceSet, ResourceSetDesc};
pub(crate) use sets::{MAX_SETS, SetLayout, SetLayouts};
