//! What to compile.

use std::path::PathBuf;

/// A WGSL kernel or shader, and how to compile it.
///
/// ```
/// # use rhi_wgsl::{CompileDesc, KernelCache};
/// # let wgsl = "";
/// let desc = CompileDesc::new(wgsl).entry("blur").label("blur.wgsl").override_value("RADIUS", 4).cache(KernelCache::Off);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CompileDesc<'a> {
    pub(crate) wgsl: &'a str,
    pub(crate) entry: Option<&'a str>,
    pub(crate) label: Option<&'a str>,
    pub(crate) overrides: Vec<(&'a str, f64)>,
    pub(crate) cache: KernelCache,
}

/// Where compiled kernels are kept between runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KernelCache {
    /// The folder that the environment variable `RHI_CACHE` names, or else one in the user's cache folder.
    #[default]
    User,
    /// This folder, which is made if it is missing. It is not used if others can write to it.
    Folder(PathBuf),
    /// Nowhere.
    Off,
}

impl<'a> CompileDesc<'a> {
    /// The one kernel of `wgsl`, or its one shader.
    pub fn new(wgsl: &'a str) -> Self {
        Self { wgsl, entry: None, label: None, overrides: Vec::new(), cache: KernelCache::User }
    }

    /// Chooses among several entry points.
    pub fn entry(mut self, name: &'a str) -> Self {
        self.entry = Some(name);
        self
    }

    /// Names the kernel, and the source in errors. Without this, the kernel has its entry point's name.
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// Gives a value to the `override` with this name or `@id`, in place of any that it was given before.
    /// The value must fit the override's type; a `bool` takes 0 or 1.
    pub fn override_value(mut self, name: &'a str, value: impl Into<f64>) -> Self {
        self.overrides.push((name, value.into()));
        self
    }

    /// Chooses where the compiled kernel is kept.
    pub fn cache(mut self, cache: KernelCache) -> Self {
        self.cache = cache;
        self
    }
}
