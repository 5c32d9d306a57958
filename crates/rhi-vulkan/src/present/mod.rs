//! Windows: a `VkSurfaceKHR`, and the swapchain that fits it now.

mod queue;
mod swapchain;

use std::ffi::CStr;
use std::sync::Arc;

use ash::{ext, khr, vk};
use rhi_core::backend::{
    NativeFrame, NativeSurface, SurfaceConfig, SurfaceSupport, SurfaceWindow, driver_call,
};
use rhi_core::{ColorSpace, Format, ImageInfo, PresentMode, Result, ensure, error};

pub(crate) use self::queue::PresentQueue;
pub(crate) use self::swapchain::RawSwapchain;
use self::swapchain::{Plan, Swapchain};
use crate::error::Outcome;
use crate::graphics::{create_info, raw_format};
use crate::raw::RawDevice;
use crate::stream::Timelines;

/// What windows need of an instance.
pub(crate) const INSTANCE_EXTENSIONS: [&CStr; 8] = [
    khr::surface::NAME,
    khr::android_surface::NAME,
    khr::wayland_surface::NAME,
    khr::win32_surface::NAME,
    khr::xcb_surface::NAME,
    khr::xlib_surface::NAME,
    ext::metal_surface::NAME,
    ext::swapchain_colorspace::NAME,
];

/// Those of [`INSTANCE_EXTENSIONS`] that a window of this process could need.
///
/// Workaround `quiet-wayland`: given that extension, Mesa's device-select layer tries to reach a compositor, and
/// libwayland prints an error where the environment has no way to one.
pub(crate) fn wanted_extensions(is_set: impl Fn(&str) -> bool) -> impl Iterator<Item = &'static CStr> {
    let has_wayland = ["WAYLAND_DISPLAY", "WAYLAND_SOCKET", "XDG_RUNTIME_DIR"].into_iter().any(is_set);
    INSTANCE_EXTENSIONS.into_iter().filter(move |&name| has_wayland || name != khr::wayland_surface::NAME)
}

const MODES: [(PresentMode, vk::PresentModeKHR); 3] = [
    (PresentMode::Latest, vk::PresentModeKHR::MAILBOX),
    (PresentMode::Immediate, vk::PresentModeKHR::IMMEDIATE),
    (PresentMode::AdaptiveVsync, vk::PresentModeKHR::FIFO_RELAXED),
];

/// All but the first need `VK_EXT_swapchain_colorspace`.
const COLOR_SPACES: [(ColorSpace, vk::ColorSpaceKHR); 3] = [
    (ColorSpace::Srgb, vk::ColorSpaceKHR::SRGB_NONLINEAR),
    (ColorSpace::ExtendedLinearSrgb, vk::ColorSpaceKHR::EXTENDED_SRGB_LINEAR_EXT),
    (ColorSpace::Hdr10, vk::ColorSpaceKHR::HDR10_ST2084_EXT),
];

/// A `VkSurfaceKHR`. Each of its swapchains holds it.
struct RawSurface {
    raw: vk::SurfaceKHR,
    calls: khr::surface::Instance,
    device: Arc<RawDevice>,
    timelines: Arc<Timelines>,
    _owner: Arc<dyn Send + Sync>,
}

impl RawSurface {
    fn capabilities(&self) -> Result<vk::SurfaceCapabilitiesKHR> {
        // SAFETY: the surface is alive, and the physical device can present to it.
        unsafe { self.calls.get_physical_device_surface_capabilities(self.device.adapter.raw, self.raw) }
            .of("vkGetPhysicalDeviceSurfaceCapabilitiesKHR")
    }

    fn support(&self) -> Result<SurfaceSupport> {
        let (Self { raw, calls, .. }, adapter) = (self, &self.device.adapter);
        let family = adapter.families.general.index;
        // SAFETY: the surface is alive, and the family is the physical device's.
        let presents = unsafe { calls.get_physical_device_surface_support(adapter.raw, family, *raw) };
        ensure!(
            presents.of("vkGetPhysicalDeviceSurfaceSupportKHR")?,
            Unsupported,
            "{} cannot present to this window from queue family {family}",
            adapter.info.name
        );
        // SAFETY: the physical device can present to the surface.
        let (formats, modes) = unsafe {
            (
                calls.get_physical_device_surface_formats(adapter.raw, *raw),
                calls.get_physical_device_surface_present_modes(adapter.raw, *raw),
            )
        };
        let (formats, modes) = (
            formats.of("vkGetPhysicalDeviceSurfaceFormatsKHR")?,
            modes.of("vkGetPhysicalDeviceSurfacePresentModesKHR")?,
        );
        let has_hdr = adapter.instance.surfaces.contains(&ext::swapchain_colorspace::NAME);
        let ours = |offered: vk::SurfaceFormatKHR| {
            let (space, _) = COLOR_SPACES.into_iter().find(|(_, raw)| *raw == offered.color_space)?;
            let format = Format::ALL.iter().copied().find(|&format| raw_format(format) == offered.format)?;
            (has_hdr || space == ColorSpace::Srgb).then_some((space, format))
        };
        let (mut support, offered) = (SurfaceSupport::default(), self.capabilities()?);
        support.formats = formats.into_iter().filter_map(ours).collect();
        support.present_modes =
            MODES.iter().filter(|(_, raw)| modes.contains(raw)).map(|(mode, _)| *mode).collect();
        support.storage = offered.supported_usage_flags.contains(vk::ImageUsageFlags::STORAGE);
        support.srgb_views = adapter.extensions.contains(&khr::swapchain_mutable_format::NAME);
        support.transparent = composite_alpha(offered.supported_composite_alpha, true).is_some();
        Ok(support)
    }
}

impl Drop for RawSurface {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        // SAFETY: every swapchain holds this, so none is left.
        unsafe { self.calls.destroy_surface(self.raw, None) };
    }
}

pub(crate) struct Surface {
    swapchain: Option<Swapchain>,
    window: Arc<RawSurface>,
}

impl Surface {
    /// # Safety
    /// The device has `VK_KHR_swapchain`, and the window's handles are valid while its owner lives.
    pub(crate) unsafe fn new(
        timelines: &Arc<Timelines>,
        window: SurfaceWindow,
    ) -> Result<(Self, SurfaceSupport)> {
        let device = &timelines.device;
        let (instance, SurfaceWindow { display, window, owner, .. }) = (&device.adapter.instance, window);
        let unknown = |_| error!(Unsupported, "Vulkan has no surfaces on {display:?}");
        for &name in ash_window::enumerate_required_extensions(display).map_err(unknown)? {
            // SAFETY: these are ash's constants.
            let name = unsafe { CStr::from_ptr(name) };
            ensure!(
                instance.surfaces.contains(&name),
                Unsupported,
                "the instance extension {name:?} is not on"
            );
        }
        let entry = instance.entry();
        // SAFETY: the window system's extension is on, and the surface is destroyed before the owner is dropped.
        let raw = unsafe { ash_window::create_surface(&entry, instance, display, window, None) };
        let (raw, calls) = (raw.of("making a VkSurfaceKHR")?, khr::surface::Instance::new(&entry, instance));
        let window = Arc::new(RawSurface {
            raw,
            calls,
            device: device.clone(),
            timelines: timelines.clone(),
            _owner: owner,
        });
        let support = window.support()?;
        Ok((Self { swapchain: None, window }, support))
    }

    /// The swapchain that the window needs now, or `None` if it has no area.
    ///
    /// This is asked for each frame, since a driver need not report a change of size.
    fn plan(
        &self,
        config: &SurfaceConfig,
        frame_info: &dyn Fn([u32; 2]) -> Result<ImageInfo>,
    ) -> Result<Option<Plan>> {
        let offered = self.window.capabilities()?;
        let Some(size) = frame_size(&offered, config.extent)? else { return Ok(None) };
        let info = frame_info(size)?;
        let usage = create_info(&self.window.device.adapter, &info)?.usage;
        let missing = usage & !offered.supported_usage_flags;
        ensure!(missing.is_empty(), Unsupported, "the window's images lack the usage {missing:?}");
        let mode = MODES.iter().find(|(mode, _)| *mode == config.present_mode);
        let mode = mode.map_or(vk::PresentModeKHR::FIFO, |(_, raw)| *raw);
        let color_space =
            COLOR_SPACES.iter().find(|(space, _)| *space == config.color_space).unwrap_or(&COLOR_SPACES[0]).1;
        let alpha = composite_alpha(offered.supported_composite_alpha, config.transparent);
        let alpha = alpha.ok_or_else(|| error!(Unsupported, "the window can no longer be transparent"))?;
        Ok(Some(Plan { info, usage, mode, color_space, alpha, offered }))
    }
}

/// How the window system is to take the frames' alpha, or `None` if it cannot make the window `transparent`.
fn composite_alpha(
    offered: vk::CompositeAlphaFlagsKHR,
    transparent: bool,
) -> Option<vk::CompositeAlphaFlagsKHR> {
    use vk::CompositeAlphaFlagsKHR as Alpha;
    // The lowest bit, which is OPAQUE wherever that is on offer.
    let first = Alpha::from_raw(offered.as_raw() & offered.as_raw().wrapping_neg());
    match transparent {
        false => Some(first),
        true if offered.contains(Alpha::PRE_MULTIPLIED) => Some(Alpha::PRE_MULTIPLIED),
        // Android offers only this, and takes the alpha as premultiplied.
        true => Some(first).filter(|&only| only == Alpha::INHERIT),
    }
}

/// The window's own size if it has one, and else the one that is `wanted`. `None` if that has no area.
fn frame_size(offered: &vk::SurfaceCapabilitiesKHR, wanted: [u32; 2]) -> Result<Option<[u32; 2]>> {
    let [current, least, most] = [offered.current_extent, offered.min_image_extent, offered.max_image_extent]
        .map(|extent| [extent.width, extent.height]);
    if current.contains(&0) || most.contains(&0) {
        return Ok(None);
    }
    if current != [u32::MAX; 2] {
        return Ok(Some(current));
    }
    ensure!(
        (0..2).all(|axis| (least[axis]..=most[axis]).contains(&wanted[axis])),
        InvalidUsage,
        "the size {wanted:?} is outside what the window takes, {least:?} to {most:?}"
    );
    Ok(Some(wanted))
}

// SAFETY: a swapchain's images are made to its plan's info, and each of them, and each command, holds it.
unsafe impl NativeSurface for Surface {
    unsafe fn acquire(
        &mut self,
        config: &SurfaceConfig,
        frame_info: &dyn Fn([u32; 2]) -> Result<ImageInfo>,
    ) -> Result<Option<NativeFrame>> {
        // A second swapchain that is out of date at once means that the window is still changing.
        for _ in 0..2 {
            let Some(plan) = self.plan(config, frame_info)? else { return Ok(None) };
            let swapchain = match self.swapchain.take() {
                Some(current) if current.fits(&plan) => current,
                // SAFETY: the plan has been checked, and the caller vouches that the old one presents no more.
                old => unsafe { Swapchain::new(&self.window, plan, old) }?,
            };
            let swapchain = self.swapchain.insert(swapchain);
            // SAFETY: the caller vouches for the last frame.
            let frame = unsafe { swapchain.acquire() }?;
            if frame.is_some() || swapchain.fits(&plan) {
                return Ok(frame);
            }
        }
        Ok(None)
    }

    fn take_failure(&mut self) -> Result<()> {
        self.swapchain.as_ref().map_or(Ok(()), Swapchain::take_failure)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(current: [u32; 2], most: [u32; 2], wanted: [u32; 2]) -> Result<Option<[u32; 2]>> {
        let [current_extent, min_image_extent, max_image_extent] =
            [current, [2, 2], most].map(|[width, height]| vk::Extent2D { width, height });
        let offered = vk::SurfaceCapabilitiesKHR {
            current_extent,
            min_image_extent,
            max_image_extent,
            ..Default::default()
        };
        frame_size(&offered, wanted)
    }

    #[test]
    fn a_window_is_transparent_only_where_its_alpha_is_taken_as_premultiplied() {
        use vk::CompositeAlphaFlagsKHR as Alpha;
        for (offered, opaque, transparent) in [
            (Alpha::OPAQUE | Alpha::INHERIT, Alpha::OPAQUE, None),
            (Alpha::OPAQUE | Alpha::PRE_MULTIPLIED, Alpha::OPAQUE, Some(Alpha::PRE_MULTIPLIED)),
            (Alpha::INHERIT, Alpha::INHERIT, Some(Alpha::INHERIT)),
        ] {
            assert_eq!(
                [false, true].map(|wanted| composite_alpha(offered, wanted)),
                [Some(opaque), transparent]
            );
        }
    }

    #[test]
    fn wayland_is_left_off_where_no_compositor_can_be_reached() {
        let wants = |set: &str, name| wanted_extensions(|asked| asked == set).any(|wanted| wanted == name);
        assert!(wants("DISPLAY", khr::xcb_surface::NAME) && !wants("DISPLAY", khr::wayland_surface::NAME));
        assert!(wants("XDG_RUNTIME_DIR", khr::wayland_surface::NAME));
    }

    #[test]
    fn a_window_has_its_own_size_or_none_or_the_one_that_is_asked_for() {
        assert_eq!(size([30, 20], [30, 20], [5, 5]), Ok(Some([30, 20])));
        assert_eq!(size([0, 0], [0, 0], [5, 5]), Ok(None));
        assert_eq!(size([30, 0], [30, 0], [5, 5]), Ok(None));
        assert_eq!(size([u32::MAX; 2], [9, 9], [2, 9]), Ok(Some([2, 9])));
        for wanted in [[1, 5], [5, 10]] {
            let error = size([u32::MAX; 2], [9, 9], wanted).unwrap_err();
            assert!(error.to_string().contains("[2, 2] to [9, 9]"), "{error}");
        }
    }
}
