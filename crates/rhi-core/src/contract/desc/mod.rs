//! Descriptions of adapters, memory, images, bindings and pipelines, which applications and backends share.

pub(super) mod adapter;
pub(super) mod binding;
pub(super) mod buffer;
pub(super) mod external;
pub(super) mod extras;
pub(super) mod format;
pub(super) mod handle;
pub(super) mod image;
pub(super) mod kernel;
pub mod pitched;
pub(super) mod raster;
pub(super) mod sampler;
pub(super) mod scalar;
pub(super) mod texel;
