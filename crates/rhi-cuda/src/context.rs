//! A CUDA context, which is a card's primary one or the application's, and making it current.

use std::ptr;
use std::sync::Arc;

use rhi_core::backend::{DriverCall, Release, driver_call};
use rhi_core::{AdapterKind, Error, ErrorKind, HeapUsage, Result, error};
use sysinfo::{MemoryRefreshKind, System};

use crate::adapter::{Card, all_cards};
use crate::capture::RelaxedCapture;
use crate::driver::{CUcontext, Driver, Handle, bad_handle, call};

/// One reference to a context. Every driver object keeps one alive.
pub(crate) struct Context {
    pub(crate) driver: &'static Driver,
    pub(crate) card: Arc<Card>,
    raw: Handle<CUcontext>,
    /// Set if the application has lent the context.
    on_release: Option<Release>,
}

/// The context is current on this thread until this is dropped.
pub(crate) struct Current<'a> {
    driver: &'a Driver,
    relaxed: Option<RelaxedCapture<'a>>,
    /// It covers the calls that are made without `call!`.
    _call: DriverCall,
}

impl Context {
    pub(crate) fn retain(card: &Arc<Card>) -> Result<Arc<Self>> {
        let (driver, _relaxed, mut raw) = (card.driver, RelaxedCapture::new(card.driver), ptr::null_mut());
        // SAFETY: the pointer is to a local.
        unsafe { call!(driver, cuDevicePrimaryCtxRetain(&mut raw, card.device))? };
        Ok(Arc::new(Self { driver, card: card.clone(), raw: Handle(raw), on_release: None }))
    }

    /// # Safety
    /// `raw` is a context, which lives until `on_release` is dropped.
    pub(crate) unsafe fn adopt(raw: CUcontext, on_release: Release) -> Result<Arc<Self>> {
        let ((driver, version), mut device) = (Driver::get()?, 0);
        // SAFETY: the caller vouches for the context.
        let current =
            unsafe { Current::push(driver, raw) }.map_err(|error| bad_handle(error, "a context"))?;
        // SAFETY: the pointer is to a local.
        unsafe { call!(driver, cuCtxGetDevice(&mut device))? };
        drop(current);
        let card = Arc::new(Card::query(driver, version, device, &all_cards(driver)?)?);
        Ok(Arc::new(Self { driver, card, raw: Handle(raw), on_release: Some(on_release) }))
    }

    pub(crate) fn raw(&self) -> CUcontext {
        self.raw.0
    }

    /// For any call, even while the application captures a stream.
    pub(crate) fn enter(&self) -> Result<Current<'_>> {
        let mut current = self.enter_to_enqueue()?;
        current.relaxed = Some(RelaxedCapture::new(self.driver));
        Ok(current)
    }

    /// Two calls cheaper than [`enter`](Self::enter), and enough for giving a stream work and events.
    pub(crate) fn enter_to_enqueue(&self) -> Result<Current<'_>> {
        // SAFETY: the context is retained or lent.
        unsafe { Current::push(self.driver, self.raw()) }
    }

    /// Runs `destroy` inside the context, for a destructor, which can only log a failure.
    pub(crate) fn release(&self, destroy: impl FnOnce(&Driver) -> Result<()>) {
        // Not getting in would leak the object, so that gets a second try.
        log(self.enter().or_else(|_| self.enter()).and_then(|_current| destroy(self.driver)));
    }

    /// Turns `DeviceLost` into `Driver` if this context still works. A call that names a peer fails with the peer's
    /// sticky error too, which must not end this device.
    pub(crate) fn attribute_loss(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::DeviceLost && self.heap_usage().is_ok() {
            return error!(Driver, "another card is lost: {error}");
        }
        error
    }

    pub(crate) fn heap_usage(&self) -> Result<HeapUsage> {
        let (_current, mut free, mut total) = (self.enter()?, 0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(self.driver, cuMemGetInfo_v2(&mut free, &mut total))? };
        let (mut free, total) = (free as u64, total as u64);
        if self.card.info.kind == AdapterKind::Integrated
            && let Ok(mut system) = System::new()
        {
            // The driver counts the page cache as used, though the system gives that up on demand.
            system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
            free = free.max(system.available_memory().min(total));
        }
        Ok(HeapUsage::new(total.saturating_sub(free), free))
    }
}

/// Reports a failure to release an object.
pub(crate) fn log(result: Result<()>) {
    match result {
        Ok(()) => {}
        // The object goes with its context, or with the process.
        Err(error) if matches!(error.kind(), ErrorKind::DeviceLost | ErrorKind::Cancelled) => {
            tracing::debug!("{error}")
        }
        Err(error) => tracing::warn!("{error}"),
    }
}

impl<'a> Current<'a> {
    /// # Safety
    /// `context` is alive.
    unsafe fn push(driver: &'a Driver, context: CUcontext) -> Result<Self> {
        let _call = driver_call()?;
        // SAFETY: the caller vouches for the context.
        unsafe { call!(driver, cuCtxPushCurrent_v2(context))? };
        Ok(Self { driver, relaxed: None, _call })
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        let mut popped = ptr::null_mut();
        // SAFETY: the context was pushed on this thread, and the pointer is to a local.
        log(unsafe { call!(self.driver, cuCtxPopCurrent_v2(&mut popped)) });
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.on_release.is_none() {
            let _relaxed = RelaxedCapture::new(self.driver);
            // SAFETY: this gives back the reference that `retain` took.
            log(unsafe { call!(self.driver, cuDevicePrimaryCtxRelease_v2(self.card.device)) });
        }
    }
}
