//! A set of backends, and the choice of a device among them.

use std::env::{self, VarError};
use std::fmt;
use std::sync::Arc;

use super::selector::{Options, Selector};
use crate::backend::Backend;
use crate::{Adapter, Device, DeviceDesc, Error, Result, error};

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
        for adapter in found.adapters {
            match adapter.open(&Options::default(), desc) {
                Ok(device) => return Ok(device),
                Err(error) => {
                    tracing::warn!("auto passes over an adapter: {error}");
                    reasons.push(error.to_string());
                }
            }
        }
        Err(error!(Unavailable, "no adapter opens ({})", reasons.join("; ")))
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

impl Discovery {
    fn add(&mut self, backend: &dyn Backend) {
        let name = backend.name();
        let mut candidates = backend.adapters().unwrap_or_else(|error| vec![Err(error)]);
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
