//! What to compile.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::mpsc::Sender;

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
    pub(crate) wgsl: Cow<'a, str>,
    pub(crate) entry: Option<Cow<'a, str>>,
    pub(crate) label: Option<Cow<'a, str>>,
    pub(crate) overrides: Vec<(Cow<'a, str>, f64)>,
    pub(crate) cache: KernelCache,
    pub(crate) is_checked: bool,
    pub(crate) output: Option<Sender<String>>,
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
        Self {
            wgsl: wgsl.into(),
            entry: None,
            label: None,
            overrides: Vec::new(),
            cache: KernelCache::User,
            is_checked: false,
            output: None,
        }
    }

    /// Chooses among several entry points.
    pub fn entry(mut self, name: &'a str) -> Self {
        self.entry = Some(name.into());
        self
    }

    /// Names the kernel, and the source in errors. Without this, the kernel has its entry point's name.
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label.into());
        self
    }

    /// Gives a value to the `override` with this name or `@id`, in place of any that it was given before.
    /// The value must fit the override's type; a `bool` takes 0 or 1.
    pub fn override_value(mut self, name: &'a str, value: impl Into<f64>) -> Self {
        self.overrides.push((name.into(), value.into()));
        self
    }

    /// Builds the kernel for debugging. Its submission then fails at the first access out of range, and on the CPU at the first race
    /// on workgroup memory. Its calls of `print` write to standard error. Such a kernel is several times slower.
    pub fn checked(mut self) -> Self {
        self.is_checked = true;
        self
    }

    /// Makes the kernel [checked](Self::checked), and sends the lines that it prints here instead.
    pub fn print_to(mut self, output: Sender<String>) -> Self {
        self.output = Some(output);
        self.checked()
    }

    /// Chooses where the compiled kernel is kept.
    pub fn cache(mut self, cache: KernelCache) -> Self {
        self.cache = cache;
        self
    }

    pub(crate) fn into_owned(self) -> CompileDesc<'static> {
        let own = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        let Self { wgsl, entry, label, overrides, cache, is_checked, output } = self;
        let overrides = overrides.into_iter().map(|(name, value)| (own(name), value)).collect();
        CompileDesc {
            wgsl: own(wgsl),
            entry: entry.map(own),
            label: label.map(own),
            overrides,
            cache,
            is_checked,
            output,
        }
    }
}
