//! A card's primary context or the application's own, and being inside it.

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use rhi_core::backend::Release;
use rhi_core::{Error, ErrorKind, HeapUsage, Result, error};

use crate::adapter::{Card, all_cards};
use crate::capture::Relaxed;
use crate::driver::{CUcontext, Driver, Handle, bad_handle, call};

/// One reference to a context. Every driver object keeps one alive.
pub(crate) struct Context {
    pub(crate) driver: &'static Driver,
    pub(crate) card: Arc<Card>,
    raw: Handle<CUcontext>,
    /// Set if the application has lent the context.
    loan: Option<Release>,
}

/// The context is current on this thread until this is dropped.
pub(crate) struct Current<'a> {
    driver: &'a Driver,
    relaxed: Option<Relaxed<'a>>,
    _same_thread: PhantomData<*const ()>,
}

impl Context {
    pub(crate) fn retain(card: &Arc<Card>) -> Result<Arc<Self>> {
        let (driver, _relaxed, mut raw) = (card.driver, Relaxed::new(card.driver), ptr::null_mut());
        // SAFETY: the pointer is to a local.
        unsafe { call!(driver, cuDevicePrimaryCtxRetain(&mut raw, card.device))? };
        Ok(Arc::new(Self { driver, card: card.clone(), raw: Handle(raw), loan: None }))
    }

    /// # Safety
    /// `raw` is a context, which lives until `loan` is dropped.
    pub(crate) unsafe fn adopt(raw: CUcontext, loan: Release) -> Result<Arc<Self>> {
        let ((driver, version), mut device) = (Driver::get()?, 0);
        // SAFETY: the caller vouches for the context.
        let current =
            unsafe { Current::push(driver, raw) }.map_err(|error| bad_handle(error, "a context"))?;
        // SAFETY: the pointer is to a local.
        unsafe { call!(driver, cuCtxGetDevice(&mut device))? };
        drop(current);
        let card = Arc::new(Card::query(driver, version, device, &all_cards(driver)?)?);
        Ok(Arc::new(Self { driver, card, raw: Handle(raw), loan: Some(loan) }))
    }

    pub(crate) fn raw(&self) -> CUcontext {
        self.raw.0
    }

    /// For any call, even while the application captures a stream.
    pub(crate) fn enter(&self) -> Result<Current<'_>> {
        let mut current = self.enter_to_enqueue()?;
        current.relaxed = Some(Relaxed::new(self.driver));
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

    /// A call that names a peer fails with the peer's sticky error too, which must not end this device.
    pub(crate) fn blame(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::DeviceLost && self.heap_usage().is_ok() {
            return error!(Driver, "another card is lost: {error}");
        }
        error
    }

    pub(crate) fn heap_usage(&self) -> Result<HeapUsage> {
        let (_current, mut free, mut total) = (self.enter()?, 0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(self.driver, cuMemGetInfo_v2(&mut free, &mut total))? };
        Ok(HeapUsage::new(total.saturating_sub(free) as u64, free as u64))
    }
}

fn log(result: Result<()>) {
    match result {
        Ok(()) => {}
        // The object goes with its context.
        Err(error) if error.kind() == ErrorKind::DeviceLost => tracing::debug!("{error}"),
        Err(error) => tracing::warn!("{error}"),
    }
}

impl<'a> Current<'a> {
    /// # Safety
    /// `context` is alive.
    unsafe fn push(driver: &'a Driver, context: CUcontext) -> Result<Self> {
        // SAFETY: the caller vouches for the context.
        unsafe { call!(driver, cuCtxPushCurrent_v2(context))? };
        Ok(Self { driver, relaxed: None, _same_thread: PhantomData })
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
        if self.loan.is_none() {
            let _relaxed = Relaxed::new(self.driver);
            // SAFETY: this gives back the reference that `retain` took.
            log(unsafe { call!(self.driver, cuDevicePrimaryCtxRelease_v2(self.card.device)) });
        }
    }
}
