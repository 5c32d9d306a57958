//! A window on the X server that `DISPLAY` names.

use std::num::NonZero;
use std::ptr::NonNull;

use crossrhi::raw_window_handle::{
    DisplayHandle, HandleError, HasDisplayHandle, HasWindowHandle, WindowHandle, XcbDisplayHandle,
    XcbWindowHandle,
};
use x11rb::connection::Connection;
use x11rb::cookie::VoidCookie;
use x11rb::errors::{ConnectionError, ReplyError};
use x11rb::protocol::xproto::{
    BackingStore, ConfigureWindowAux, ConnectionExt, CreateWindowAux, ImageFormat, WindowClass,
};
use x11rb::xcb_ffi::XCBConnection;

use crate::{Stop, Verdict};

/// The server destroys it with the connection.
pub(super) struct Window {
    connection: XCBConnection,
    screen: usize,
    id: NonZero<u32>,
}

/// Waits until the server has done what was asked.
#[track_caller]
fn done(request: Result<VoidCookie<'_, XCBConnection>, ConnectionError>) -> Verdict {
    request.map_err(ReplyError::from).and_then(VoidCookie::check).map_err(Stop::failed)
}

impl Window {
    pub(super) fn open([width, height]: [u32; 2]) -> Verdict<Self> {
        if std::env::var_os("DISPLAY").is_none_or(|display| display.is_empty()) {
            return Err(Stop::not_run("there is no X server: DISPLAY is not set"));
        }
        let (connection, screen) = XCBConnection::connect(None)
            .map_err(|cause| Stop::not_run(format_args!("there is no X server: {cause}")))?;
        let (id, root) =
            (connection.generate_id().map_err(Stop::failed)?, connection.setup().roots[screen].root);
        // No window manager may change its size, and it keeps its pixels under the windows of other cases.
        let settings = CreateWindowAux::new().override_redirect(1).backing_store(BackingStore::ALWAYS);
        let (width, height, class) = (width as u16, height as u16, WindowClass::INPUT_OUTPUT);
        done(connection.create_window(0, id, root, 0, 0, width, height, 0, class, 0, &settings))?;
        done(connection.map_window(id))?;
        Ok(Self { connection, screen, id: NonZero::new(id).expect("no resource is 0") })
    }

    pub(super) fn set_size(&self, [width, height]: [u32; 2]) -> Verdict {
        done(
            self.connection
                .configure_window(self.id.get(), &ConfigureWindowAux::new().width(width).height(height)),
        )
    }

    pub(super) fn destroy(&self) -> Verdict {
        done(self.connection.destroy_window(self.id.get()))
    }

    /// Its pixels, as blue, green, red and 0xFF.
    pub(super) fn screenshot(&self) -> Result<Vec<u8>, ReplyError> {
        let (connection, id) = (&self.connection, self.id.get());
        let size = connection.get_geometry(id)?.reply()?;
        let mut pixels =
            connection.get_image(ImageFormat::Z_PIXMAP, id, 0, 0, size.width, size.height, !0)?.reply()?.data;
        pixels.iter_mut().skip(3).step_by(4).for_each(|unused| *unused = 0xFF);
        Ok(pixels)
    }
}

impl HasDisplayHandle for Window {
    fn display_handle(&self) -> Result<DisplayHandle<'_>, HandleError> {
        let handle =
            XcbDisplayHandle::new(NonNull::new(self.connection.get_raw_xcb_connection()), self.screen as i32);
        // SAFETY: the connection lives as long as `self`.
        Ok(unsafe { DisplayHandle::borrow_raw(handle.into()) })
    }
}

impl HasWindowHandle for Window {
    fn window_handle(&self) -> Result<WindowHandle<'_>, HandleError> {
        // SAFETY: the handle is a number, which the server checks.
        Ok(unsafe { WindowHandle::borrow_raw(XcbWindowHandle::new(self.id).into()) })
    }
}
