//! A set of backends, and the choice of a device among them.

use std::env::{self, VarError};
use std::fmt;
use std::sync::Arc;

use crate::api::{Device, DeviceDesc};
use crate::base::{Error, Result, check_process, in_driver};
use crate::contract::{Adapter, Backend, Card, Options, Selector, TrimScope, retry_after_trimming};
use crate::engine::trim_card;

/// The environment variable that overrides `auto`.
const OVERRIDE: &str = "RHI_DEVICE";

/// The backends that selectors can name.
#[derive(Clone, Default)]
pub struct Registry {
    pub(crate) backends: Vec<Arc<dyn Backend>>,
}

/// The adapters that can be used, and why the others cannot.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Discovery {
    /// The usable adapters, best first.
    pub adapters: Vec<Adapter>,
    /// The backends and adapters that cannot be used.
    pub missing: Vec<Missing>,
}

/// A backend, or one of its adapters, that cannot be used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Missing {
    /// The backend's name.
    pub backend: &'static str,
    /// The cause, and the remedy where there is one.
    pub reason: Error,
}

impl Registry {
    /// A registry with no backends.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a backend, in place of any that has its name. Of equally good adapters, `auto` takes the
    /// one whose backend was added first.
    #[must_use]
    pub fn with(mut self, backend: impl Backend) -> Self {
        self.backends.retain(|other| other.name() != backend.name());
        self.backends.push(Arc::new(backend));
        self
    }

    /// Asks every backend for its adapters.
    pub fn discover(&self) -> Discovery {
        let mut found = Discovery::default();
        for backend in &self.backends {
            found.add(backend.as_ref());
        }
        found.adapters.sort_by_key(|adapter| adapter.info().kind);
        found
    }

    /// Opens a device of its own on the adapter that `selector` names. Only that backend is loaded.
    pub fn open(&self, selector: &str, desc: &DeviceDesc) -> Result<Device> {
        check_process()?;
        match Selector::parse(selector)? {
            Selector::Named { backend, index, options } => {
                self.adapter(&backend, index)?.open(&options, desc)
            }
            Selector::Auto => match env::var(OVERRIDE) {
                Ok(chosen) if !matches!(chosen.trim().to_ascii_lowercase().as_str(), "" | "auto") => {
                    self.open(&chosen, desc).map_err(|error| error.context(OVERRIDE))
                }
                Err(VarError::NotUnicode(text)) => {
                    Err(error!(InvalidUsage, "{OVERRIDE}: {text:?} is not a selector"))
                }
                _ => self.open_best(desc),
            },
        }
    }

    fn open_best(&self, desc: &DeviceDesc) -> Result<Device> {
        desc.check()?;
        let found = self.discover();
        let mut reasons = found.reasons();
        let mut open = |adapter: &Adapter| {
            let opened = adapter.open(&Options::default(), desc);
            let note = |error: Error| {
                tracing::warn!("auto passes over an adapter: {error}");
                reasons.push(error.to_string());
            };
            opened.map_err(note).ok()
        };
        let mut adapters = found.adapters.iter();
        let Some(best) = adapters.find_map(&mut open) else {
            return Err(error!(Unavailable, "no adapter opens ({})", reasons.join("; ")));
        };

        let (card, backend) = (Card::of(best.info()), best.info().backend);
        let is_rival = |other: &&Adapter| {
            other.info().backend != backend && card.is(&Card::of(other.info())) != Some(false)
        };
        let mut rivals = adapters.filter(is_rival).peekable();
        // Looking for a compiler may load one, so that is only done where there is a choice.
        if rivals.peek().is_none() || builds_kernels(&best) {
            return Ok(best);
        }
        Ok(rivals.filter_map(open).find(builds_kernels).unwrap_or(best))
    }

    fn adapter(&self, name: &str, index: usize) -> Result<Adapter> {
        let Some(backend) = self.backends.iter().find(|backend| backend.name() == name) else {
            return Err(error!(
                InvalidUsage,
                "no backend is called {name:?} (there are: {})",
                self.names().join(", ")
            ));
        };
        let mut found = Discovery::default();
        found.add(backend.as_ref());
        found.adapters.get(index).cloned().ok_or_else(|| {
            let present = found
                .adapters
                .iter()
                .map(|adapter| format!("{} is {}", adapter.selector(), adapter.info().name));
            let facts: Vec<String> =
                present.chain(found.missing.iter().map(|m| m.reason.to_string())).collect();
            error!(Unavailable, "{name}:{index} is not available: {}", facts.join("; "))
        })
    }

    fn names(&self) -> Vec<&'static str> {
        self.backends.iter().map(|backend| backend.name()).collect()
    }
}

fn builds_kernels(device: &Device) -> bool {
    let identity = device.toolchain().and_then(|toolchain| toolchain.compiler()?.identity());
    identity.inspect_err(|error| tracing::debug!("{} builds no kernels: {error}", device.selector())).is_ok()
}

impl Discovery {
    fn add(&mut self, backend: &dyn Backend) {
        let name = backend.name();
        let mut candidates = in_driver(|| backend.adapters()).unwrap_or_else(|error| vec![Err(error)]);
        if candidates.is_empty() {
            candidates.push(Err(error!(Unavailable, "the driver reports no device")));
        }
        let mut index = 0;
        for candidate in candidates {
            match candidate {
                Ok(native) => {
                    self.adapters.push(Adapter::new(&format!("{name}:{index}"), native));
                    index += 1;
                }
                Err(reason) => self.missing.push(Missing { backend: name, reason }),
            }
        }
    }

    fn reasons(&self) -> Vec<String> {
        self.missing.iter().map(|missing| format!("{}: {}", missing.backend, missing.reason)).collect()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Registry").field(&self.names()).finish()
    }
}

impl Adapter {
    pub(crate) fn open(&self, options: &Options, desc: &DeviceDesc) -> Result<Device> {
        let known = &self.info().options;
        if let Some(option) = options.unknown(known) {
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            return Err(error!(
                InvalidUsage,
                "{} has no option +{option} (it has: {known})",
                self.selector()
            ));
        }
        desc.check()?;
        let selector = format!("{}{options}", self.selector());
        let native = retry_after_trimming(
            &[TrimScope::Card],
            |_| trim_card(&Card::of(self.info())),
            || in_driver(|| self.native.open(options)),
        )
        .map_err(|error| error.context(format_args!("open {selector}")))?;
        Ok(Device::new(self.clone(), selector, native, desc))
    }
}
