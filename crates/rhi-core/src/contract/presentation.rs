//! For backends that show frames in windows. Headless surfaces need nothing from here.

use std::fmt;
use std::sync::Arc;

use raw_window_handle::{RawDisplayHandle, RawWindowHandle};

use crate::base::Result;
use crate::contract::{Format, ImageInfo, NativeAllocation, NativeCommand};

/// A window's images. Core drops it on any thread, perhaps before the last of them.
///
/// # Safety
/// A frame's image is the device's, is as its info says, and stays valid while it or its command lives.
pub unsafe trait NativeSurface: Send + Sync {
    /// The next frame, or `None` if the window has no area, or gives no image within about a second. The backend
    /// rebuilds whatever the window or `config` has outdated. It may give an image that was not presented again.
    /// `frame_info` describes a frame of the extent that the window has, or says why the device can have none.
    ///
    /// # Safety
    /// The surface supports `config`, and `frame_info` has checked its answers against the surface's device. The last
    /// frame's command has been submitted, or never will be and all work on its image has ended.
    unsafe fn acquire(
        &mut self,
        config: &SurfaceConfig,
        frame_info: &dyn Fn([u32; 2]) -> Result<ImageInfo>,
    ) -> Result<Option<NativeFrame>>;

    /// Why the last frame was not shown, if that came out too late to fail its submission. Asked before each
    /// acquisition, which core may try twice.
    fn take_failure(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A window's handles, and what keeps them valid.
#[non_exhaustive]
pub struct SurfaceWindow {
    /// The connection to the window system.
    pub display: RawDisplayHandle,
    /// The window.
    pub window: RawWindowHandle,
    /// To be dropped after all that was made from the handles.
    pub owner: Arc<dyn Send + Sync>,
}

/// What a window offers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SurfaceSupport {
    /// Its formats in each of its colour spaces, the best first.
    pub formats: Vec<(ColorSpace, Format)>,
    /// Its modes. `Vsync` goes without saying.
    pub present_modes: Vec<PresentMode>,
    /// Its images can be storage images, if their format can.
    pub storage: bool,
    /// They can be seen both with and without sRGB's curve.
    pub srgb_views: bool,
    /// Their alpha can let the desktop show through.
    pub transparent: bool,
}

/// What is asked of a surface's frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SurfaceConfig {
    /// Their extent, unless the window dictates one. No side is 0.
    pub extent: [u32; 2],
    /// Their format.
    pub format: Format,
    /// What the display takes their values to mean.
    pub color_space: ColorSpace,
    /// When they reach the screen.
    pub present_mode: PresentMode,
    /// They are storage images too.
    pub storage: bool,
    /// They can be seen both with and without sRGB's curve.
    pub srgb_views: bool,
    /// Their colours are premultiplied by an alpha that lets the desktop show through.
    pub transparent: bool,
}

/// One of a window's images. The backend holds work on it back until the display has finished with it.
#[non_exhaustive]
pub struct NativeFrame {
    /// The image, whose texels may hold anything.
    pub image: Arc<dyn NativeAllocation>,
    /// What the image is.
    pub info: ImageInfo,
    /// Shows it. This is submitted at most once, as the only command of a program that writes all of the image, to a
    /// queue that [presents](super::QueueRequest::presents). Other work has used the image before.
    pub present: NativeCommand,
}

impl NativeFrame {
    /// A frame of these parts.
    pub fn new(image: Arc<dyn NativeAllocation>, info: ImageInfo, present: NativeCommand) -> Self {
        Self { image, info, present }
    }
}

impl fmt::Debug for SurfaceWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SurfaceWindow").field("window", &self.window).finish_non_exhaustive()
    }
}

impl fmt::Debug for NativeFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NativeFrame").field("info", &self.info).finish_non_exhaustive()
    }
}

/// When a presented frame reaches the screen. A window that lacks `Immediate` takes `Latest`, and one that lacks
/// any other mode takes `Vsync`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PresentMode {
    /// Each frame in turn, at a refresh of the display, which so paces the application. Every window has it.
    #[default]
    Vsync,
    /// The newest frame at each refresh. The application runs freely, and nothing tears.
    Latest,
    /// At once, which may tear.
    Immediate,
    /// As `Vsync`, but a frame that has missed its refresh is shown at once, which may tear.
    AdaptiveVsync,
}

/// What a display takes a frame's values to mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColorSpace {
    /// sRGB's primaries and curve, whether or not the format applies that curve.
    #[default]
    Srgb,
    /// scRGB, for HDR: sRGB's primaries and no curve, with values below 0 and above 1. Its format is floating-point.
    ExtendedLinearSrgb,
    /// HDR10: the primaries of BT.2020 and the PQ curve of ST 2084, which the shader applies.
    Hdr10,
}
