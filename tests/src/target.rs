//! What a case runs on.

use crossrhi::{Capabilities, Device, DeviceDesc, Kernel, Registry, Route};

use crate::{KernelLoader, Stop, TestKernel, Verdict, require};

/// A selector to open devices of. It holds no device, so a case decides when each is dropped.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) registry: Registry,
    pub(crate) selector: String,
    pub(crate) kernels: Option<KernelLoader>,
}

impl Target {
    /// The selector with all its options, such as `vulkan:0+staged+validate`.
    pub fn selector(&self) -> &str {
        &self.selector
    }

    /// The backend's name, such as `vulkan`.
    pub fn backend(&self) -> &str {
        backend_of(&self.selector)
    }

    /// Whether the selector has the option `name`, given without its `+`.
    pub fn has_option(&self, name: &str) -> bool {
        self.selector.split('+').skip(1).any(|option| option == name)
    }

    /// The same adapter with one more option, given without its `+`.
    #[must_use]
    pub fn with_option(&self, name: &str) -> Self {
        Self { selector: format!("{}+{name}", self.selector), ..self.clone() }
    }

    /// The backends under test.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Opens a new device.
    #[track_caller]
    pub fn open(&self) -> Verdict<Device> {
        self.open_with(&DeviceDesc::new())
    }

    /// Opens a new device with the given limits.
    #[track_caller]
    pub fn open_with(&self, desc: &DeviceDesc) -> Verdict<Device> {
        Ok(self.registry.open(&self.selector, desc)?)
    }

    /// Loads a test kernel on a device of this target. Unsupported if the backend has not supplied it.
    #[track_caller]
    pub fn kernel(&self, device: &Device, kernel: TestKernel) -> Verdict<Kernel> {
        match self.kernels.and_then(|load| load(device, kernel)) {
            Some(loaded) => Ok(loaded?),
            None => Err(Stop::unsupported(format_args!("{} has no test kernel {kernel:?}", self.backend()))),
        }
    }
}

/// The two ends of a copy between devices.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pair {
    /// Where the bytes come from.
    pub src: Target,
    /// Where they go.
    pub dst: Target,
}

impl Pair {
    /// Opens a new source and a new destination device, which are two even if the selectors are one.
    #[track_caller]
    pub fn open(&self) -> Verdict<(Device, Device)> {
        Ok((self.src.open()?, self.dst.open()?))
    }

    /// As [`open`](Self::open), but unsupported where the capability matrix closes `route`.
    #[track_caller]
    pub fn open_for(&self, route: Route) -> Verdict<(Device, Device)> {
        let (src, dst) = self.open()?;
        let capabilities = Capabilities::of(&src, &dst)?;
        require(capabilities.is_open(route), capabilities.reason(route))?;
        Ok((src, dst))
    }
}

pub(crate) fn backend_of(selector: &str) -> &str {
    selector.split([':', '+']).next().unwrap_or(selector)
}
