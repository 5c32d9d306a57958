//! A window that a surface cannot own.

use raw_window_handle::{
    DisplayHandle, HandleError, HasDisplayHandle, HasWindowHandle, RawDisplayHandle, RawWindowHandle,
    WindowHandle,
};

use crate::base::{Release, Result};

/// The handles of a window that is not `Send`, `Sync` and `'static`, as SDL's is not, for
/// [`Device::new_surface`](crate::Device::new_surface).
#[derive(Debug)]
pub struct BorrowedWindow {
    display: RawDisplayHandle,
    window: RawWindowHandle,
    _release: Release,
}

// SAFETY: the caller of `new` vouches that any thread may give the handles to a driver.
unsafe impl Send for BorrowedWindow {}
// SAFETY: as for `Send`.
unsafe impl Sync for BorrowedWindow {}

impl BorrowedWindow {
    /// Takes the handles of `window`.
    ///
    /// # Safety
    /// They stay valid, on any thread, until the result is dropped: see [`Surface`](crate::Surface) for when
    /// that is, or ask to be [told](Self::on_release).
    pub unsafe fn new(window: &(impl HasDisplayHandle + HasWindowHandle)) -> Result<Self> {
        let (display, window) = handles(window)?;
        Ok(Self { display, window, _release: Release::default() })
    }

    /// Has `callback` called once, on any thread, when the window is no longer needed. It must not block.
    #[must_use]
    pub fn on_release(self, callback: impl FnOnce() + Send + 'static) -> Self {
        Self { _release: Release::new(callback), ..self }
    }
}

pub(super) fn handles(
    window: &(impl HasDisplayHandle + HasWindowHandle),
) -> Result<(RawDisplayHandle, RawWindowHandle)> {
    let both =
        window.display_handle().and_then(|display| Ok((display.as_raw(), window.window_handle()?.as_raw())));
    both.map_err(|cause| error!(Unavailable, "the window gives no handle: {cause}"))
}

impl HasDisplayHandle for BorrowedWindow {
    fn display_handle(&self) -> Result<DisplayHandle<'_>, HandleError> {
        // SAFETY: the caller of `new` vouches for it while `self` lives.
        Ok(unsafe { DisplayHandle::borrow_raw(self.display) })
    }
}

impl HasWindowHandle for BorrowedWindow {
    fn window_handle(&self) -> Result<WindowHandle<'_>, HandleError> {
        // SAFETY: as for the display.
        Ok(unsafe { WindowHandle::borrow_raw(self.window) })
    }
}
