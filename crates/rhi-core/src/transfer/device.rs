//! What a device has for as long as the application holds it, or anything that it has made.

use std::sync::Arc;

use super::chunks::staging_threads;
use super::workers::Workers;
use crate::base::{Annexes, Copier, Gauge, Occasion, Result, renew_exit_handler};
use crate::contract::{Adapter, AdapterInfo, NativeDevice};
use crate::engine::{Bounds, Importer, LiveMemory, Scheduler};
use crate::transfer::{Contexts, StagingBudget};

/// The limits of a [`DeviceDesc`](crate::DeviceDesc).
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeviceLimits {
    pub(crate) staging: u64,
    pub(crate) cache: u64,
    pub(crate) contexts: usize,
    pub(crate) bounds: Bounds,
}

/// Unfinished submissions keep only the [`Scheduler`] alive, and unfinished transfers all of this.
// Aligned for the same reason as the scheduler.
#[repr(align(128))]
pub(crate) struct OpenDevice {
    pub(crate) selector: String,
    pub(crate) adapter: Adapter,
    /// The adapter's, which every command is checked against.
    pub(crate) info: AdapterInfo,
    pub(super) workers: Workers,
    pub(crate) contexts: Contexts,
    pub(crate) staging: Arc<StagingBudget>,
    /// The ordinary memory that holds uploads which cannot start yet.
    pub(crate) spilled: Arc<Gauge>,
    pub(crate) importer: Arc<Importer>,
    /// For copies that the host makes alone.
    pub(crate) copier: Copier,
    /// For copies to and from staging, which leave cores for the device and the application.
    pub(super) staging_copier: Copier,
    pub(crate) annexes: Annexes,
    pub(crate) live: LiveMemory,
    pub(crate) scheduler: Arc<Scheduler>,
}

impl OpenDevice {
    pub(crate) fn new(
        adapter: Adapter,
        selector: String,
        native: Box<dyn NativeDevice>,
        limits: &DeviceLimits,
    ) -> Arc<Self> {
        let scheduler = Scheduler::new(native, adapter.info(), limits.bounds, limits.cache);
        let staging = StagingBudget::new(limits.staging);
        renew_exit_handler(Occasion::DeviceOpened);
        Arc::new(Self {
            selector,
            workers: Workers::default(),
            contexts: Contexts::new(&scheduler, &staging, limits.contexts),
            staging,
            spilled: Arc::default(),
            importer: Importer::new(&scheduler),
            copier: Copier::default(),
            staging_copier: Copier::new(staging_threads()),
            annexes: Annexes::default(),
            live: LiveMemory::default(),
            info: adapter.info().clone(),
            adapter,
            scheduler,
        })
    }

    pub(crate) fn check_alive(&self) -> Result<()> {
        self.scheduler.status.check_alive()
    }
}

impl Drop for OpenDevice {
    fn drop(&mut self) {
        self.contexts.flush();
        self.scheduler.heap.close();
        self.scheduler.status.close();
    }
}
