//! A window on the desktop of Windows.

use std::fs::File;
use std::num::NonZero;
use std::sync::mpsc;
use std::{env, io, mem, ptr, thread};

use crossrhi::raw_window_handle::{
    DisplayHandle, HandleError, HasDisplayHandle, HasWindowHandle, Win32WindowHandle, WindowHandle,
};
use windows_sys::Win32::Foundation::HWND;
use windows_sys::Win32::Graphics::Gdi::{
    BITMAPINFO, BitBlt, CreateCompatibleDC, CreateDIBSection, DIB_RGB_COLORS, DeleteDC, DeleteObject,
    GdiFlush, GetDC, ReleaseDC, SRCCOPY, SelectObject,
};
use windows_sys::Win32::System::LibraryLoader::GetModuleHandleW;
use windows_sys::Win32::UI::WindowsAndMessaging::{
    CreateWindowExW, DispatchMessageW, GWLP_HINSTANCE, GetClientRect, GetMessageW, GetWindowLongPtrW,
    IsWindow, SWP_NOMOVE, SWP_NOZORDER, SendMessageW, SetWindowPos, WM_CLOSE, WS_EX_TOOLWINDOW,
    WS_EX_TOPMOST, WS_POPUP, WS_VISIBLE,
};
use windows_sys::w;

use crate::{Stop, Verdict};

/// Where on the screen every window lies.
const CORNER: i32 = 64;

/// A thread of its own handles its messages, since a driver may send it some from any other.
pub(super) struct Window {
    handle: NonZero<isize>,
    /// A screenshot is of the screen, so the windows of other cases wait for this lock.
    _screen: File,
}

fn done(has_succeeded: bool) -> io::Result<()> {
    if has_succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}

impl Window {
    pub(super) fn open(size: [u32; 2]) -> Verdict<Self> {
        let screen = File::create(env::temp_dir().join("rhi-conformance-screen")).map_err(Stop::failed)?;
        screen.lock().map_err(Stop::failed)?;
        let ((sender, created), [width, height]) = (mpsc::channel(), size.map(|length| length as i32));
        // SAFETY: the class is the system's, and the message is a local.
        thread::spawn(move || unsafe {
            let (style, none) = ([WS_EX_TOPMOST | WS_EX_TOOLWINDOW, WS_POPUP | WS_VISIBLE], ptr::null_mut());
            let window = CreateWindowExW(
                style[0],
                w!("Static"),
                w!(""),
                style[1],
                CORNER,
                CORNER,
                width,
                height,
                none,
                none,
                GetModuleHandleW(ptr::null()),
                none,
            );
            let mut message = mem::zeroed();
            _ = sender.send(NonZero::new(window as isize));
            while IsWindow(window) != 0 && GetMessageW(&mut message, window, 0, 0) > 0 {
                DispatchMessageW(&message);
            }
        });
        let handle = created.recv().ok().flatten().ok_or_else(|| Stop::not_run("there is no desktop"))?;
        Ok(Self { handle, _screen: screen })
    }

    fn raw(&self) -> HWND {
        self.handle.get() as HWND
    }

    pub(super) fn set_size(&self, [width, height]: [u32; 2]) -> Verdict {
        // SAFETY: the system checks the handle.
        let status = unsafe {
            SetWindowPos(
                self.raw(),
                ptr::null_mut(),
                0,
                0,
                width as i32,
                height as i32,
                SWP_NOMOVE | SWP_NOZORDER,
            )
        };
        done(status != 0).map_err(Stop::failed)
    }

    pub(super) fn destroy(&self) -> Verdict {
        // SAFETY: the system checks the handle.
        let is_gone = unsafe {
            SendMessageW(self.raw(), WM_CLOSE, 0, 0);
            IsWindow(self.raw()) == 0
        };
        done(is_gone).map_err(Stop::failed)
    }

    /// Its pixels, as blue, green, red and 0xFF.
    pub(super) fn screenshot(&self) -> io::Result<Vec<u8>> {
        // SAFETY: the pointers are to locals, and the bitmap has the bytes that are read until it is deleted.
        let mut pixels = unsafe {
            let (mut size, mut info, mut bits) =
                (mem::zeroed(), mem::zeroed::<BITMAPINFO>(), ptr::null_mut());
            done(GetClientRect(self.raw(), &mut size) != 0)?;
            let (header, width, height) = (&mut info.bmiHeader, size.right, size.bottom);
            (header.biSize, header.biWidth, header.biHeight) = (size_of_val(header) as u32, width, -height);
            (header.biPlanes, header.biBitCount) = (1, 32);
            let bitmap =
                CreateDIBSection(ptr::null_mut(), &info, DIB_RGB_COLORS, &mut bits, ptr::null_mut(), 0);
            done(!bitmap.is_null())?;
            let screen = GetDC(ptr::null_mut());
            let memory = CreateCompatibleDC(screen);
            SelectObject(memory, bitmap);
            let copied = done(
                BitBlt(memory, 0, 0, width, height, screen, CORNER, CORNER, SRCCOPY) != 0 && GdiFlush() != 0,
            );
            let pixels =
                std::slice::from_raw_parts(bits.cast::<u8>(), (4 * width * height) as usize).to_vec();
            DeleteDC(memory);
            DeleteObject(bitmap);
            ReleaseDC(ptr::null_mut(), screen);
            copied.map(|()| pixels)?
        };
        pixels.iter_mut().skip(3).step_by(4).for_each(|unused| *unused = 0xFF);
        Ok(pixels)
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        drop(self.destroy());
    }
}

impl HasDisplayHandle for Window {
    fn display_handle(&self) -> Result<DisplayHandle<'_>, HandleError> {
        Ok(DisplayHandle::windows())
    }
}

impl HasWindowHandle for Window {
    fn window_handle(&self) -> Result<WindowHandle<'_>, HandleError> {
        let mut handle = Win32WindowHandle::new(self.handle);
        // SAFETY: the handles are numbers, which the system checks.
        unsafe {
            handle.hinstance = NonZero::new(GetWindowLongPtrW(self.raw(), GWLP_HINSTANCE));
            Ok(WindowHandle::borrow_raw(handle.into()))
        }
    }
}
