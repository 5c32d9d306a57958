//! The parts of a simulated GPU that know nothing of CUDA.

pub(crate) mod dag;
pub(crate) mod inject;
pub(crate) mod pages;
pub(crate) mod poison;
pub(crate) mod race;
pub(crate) mod schedule;
pub(crate) mod space;
