//! What the kernel keeps for the process.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use parking_lot::{Condvar, Mutex};

use crate::buffers::Buffers;
use crate::packets::Mappings;
use crate::sync::SyncObjects;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Driver {
    Amdgpu,
    I915,
    Nouveau,
    Msm,
    Asahi,
}

pub(crate) static DRIVER: LazyLock<Driver> =
    LazyLock::new(|| match std::env::var("SIM_DRM_DRIVER").as_deref() {
        Ok("amdgpu") => Driver::Amdgpu,
        Ok("i915") => Driver::I915,
        Ok("nouveau") => Driver::Nouveau,
        Ok("msm") => Driver::Msm,
        Ok("asahi") => Driver::Asahi,
        other => panic!("SIM_DRM_DRIVER names no kernel driver: {other:?}"),
    });

pub(crate) static KERNEL: LazyLock<Mutex<Kernel>> = LazyLock::new(Mutex::default);
/// Notified after each request.
pub(crate) static CHANGED: Condvar = Condvar::new();

#[derive(Default)]
pub(crate) struct Kernel {
    pub(crate) sync: SyncObjects,
    pub(crate) buffers: Buffers,
    pub(crate) mappings: Mappings,
    /// What has been asked for so far, by name.
    pub(crate) counts: BTreeMap<&'static str, u64>,
}

impl Kernel {
    pub(crate) fn count(&mut self, name: &'static str, amount: u64) {
        *self.counts.entry(name).or_default() += amount;
    }

    /// Takes a submission, whose end signals these sync objects at these points.
    pub(crate) fn submit(&mut self, signals: impl IntoIterator<Item = (u32, u64)>) -> crate::call::Result {
        self.count("submissions", 1);
        signals.into_iter().try_for_each(|(handle, point)| self.sync.signal_after_work(handle, point))
    }
}

pub(crate) fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| value == "1")
}
