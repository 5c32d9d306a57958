//! A `VkSwapchainKHR`, and the acquiring and presenting of its images.
//!
//! The host waits for no image, and presenting submits nothing. Each submission that uses a frame waits for one binary
//! semaphore and signals another, and leaves the frame in the layout for presenting. The first waits for the display, each
//! later one for the one before it, and the present for the last.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ash::{khr, vk};
use parking_lot::Mutex;
use rhi_core::backend::{NativeFrame, driver_call};
use rhi_core::{Error, ImageInfo, Result, error};

use super::RawSurface;
use crate::error::Outcome;
use crate::graphics::{Image, raw_format, view_formats};
use crate::queue::Queue;
use crate::raw::{Owned, RawDevice};
use crate::stream::Point;

/// The nanoseconds that the display gets to name an image. A hidden window's may never do so.
const ACQUIRE_TIMEOUT: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) info: ImageInfo,
    pub(super) usage: vk::ImageUsageFlags,
    pub(super) mode: vk::PresentModeKHR,
    pub(super) color_space: vk::ColorSpaceKHR,
    pub(super) alpha: vk::CompositeAlphaFlagsKHR,
    pub(super) offered: vk::SurfaceCapabilitiesKHR,
}

/// A `VkSwapchainKHR` and its semaphores. Its images and present commands keep it alive.
pub(crate) struct RawSwapchain {
    raw: vk::SwapchainKHR,
    calls: khr::swapchain::Device,
    /// For each image, what the work on it signals.
    drawn: Vec<Owned<vk::Semaphore>>,
    /// The display rotates the frames, and so calls every swapchain suboptimal.
    is_rotated: bool,
    state: Mutex<State>,
    window: Arc<RawSurface>,
}

#[derive(Default)]
struct State {
    /// The image that has been acquired and not presented.
    held: Option<Held>,
    /// Semaphores for acquiring, oldest first. Each is free once the work that has waited for it has ended.
    spare: VecDeque<(Owned<vk::Semaphore>, Option<Point>)>,
    is_outdated: bool,
    /// Of a present, whose fence stands for the frame's work and so cannot fail.
    failure: Option<Error>,
}

struct Held {
    index: u32,
    /// What the display signals when it has finished with the image.
    acquired: Owned<vk::Semaphore>,
    /// The end of the last work on the image.
    last: Option<Point>,
}

pub(super) struct Swapchain {
    images: Vec<Arc<Image>>,
    plan: Plan,
    chain: Arc<RawSwapchain>,
}

fn binary_semaphore(device: &Arc<RawDevice>) -> Result<Owned<vk::Semaphore>> {
    // SAFETY: the semaphore is new, and its swapchain waits for the queue before dropping it.
    Ok(unsafe { device.own(device.create_semaphore(&Default::default(), None).of("vkCreateSemaphore")?) })
}

impl Swapchain {
    /// Retires `old`, even if it fails.
    ///
    /// # Safety
    /// The window offers all of `plan`. `old` is the window's swapchain, if it has one, and none of its
    /// frames is yet to be presented.
    pub(super) unsafe fn new(window: &Arc<RawSurface>, plan: Plan, old: Option<Self>) -> Result<Self> {
        let (device, Plan { info, usage, mode, color_space, alpha, offered }) = (&window.device, plan);
        let upright = vk::SurfaceTransformFlagsKHR::IDENTITY;
        let transform =
            if offered.supported_transforms.contains(upright) { upright } else { offered.current_transform };
        let most = if offered.max_image_count == 0 { u32::MAX } else { offered.max_image_count };
        let mut create = vk::SwapchainCreateInfoKHR::default()
            .surface(window.raw)
            .min_image_count((offered.min_image_count + 1).min(most))
            .image_format(raw_format(info.format))
            .image_color_space(color_space)
            .image_extent(vk::Extent2D { width: info.extent[0], height: info.extent[1] })
            .image_array_layers(1)
            .image_usage(usage)
            .pre_transform(transform)
            .composite_alpha(alpha)
            .present_mode(mode)
            // Or else the texels of a covered window would be undefined.
            .clipped(false)
            .old_swapchain(old.as_ref().map_or(vk::SwapchainKHR::null(), |old| old.chain.raw));
        let formats = view_formats(&info);
        let mut formats = vk::ImageFormatListCreateInfo::default().view_formats(&formats);
        if info.srgb_views {
            create = create.flags(vk::SwapchainCreateFlagsKHR::MUTABLE_FORMAT).push_next(&mut formats);
        }
        let calls = khr::swapchain::Device::new(&device.adapter.instance, device);
        // SAFETY: the window offers all that is asked for, and no other thread uses the old swapchain.
        let raw = unsafe { calls.create_swapchain(&create, None) }.of("vkCreateSwapchainKHR")?;
        let (is_rotated, state) = (transform != offered.current_transform, Mutex::default());
        let mut chain =
            RawSwapchain { raw, calls, drawn: Vec::new(), is_rotated, state, window: window.clone() };

        // SAFETY: the swapchain is alive.
        let images = unsafe { chain.calls.get_swapchain_images(raw) }.of("vkGetSwapchainImagesKHR")?;
        chain.drawn = images.iter().map(|_| binary_semaphore(device)).collect::<Result<_>>()?;
        let chain = Arc::new(chain);
        let around = |raw| {
            // SAFETY: the swapchain made its images to `info`, and they live as long as it does.
            let mut image = unsafe { Image::around(device, raw, info, Box::new(chain.clone())) };
            image.swapchain = Some(chain.clone());
            Arc::new(image)
        };
        Ok(Self { images: images.into_iter().map(around).collect(), plan, chain })
    }

    pub(super) fn fits(&self, plan: &Plan) -> bool {
        let settings = |plan: &Plan| (plan.info, plan.mode, plan.color_space, plan.alpha);
        settings(&self.plan) == settings(plan) && !self.chain.state.lock().is_outdated
    }

    pub(super) fn take_failure(&self) -> Result<()> {
        self.chain.state.lock().failure.take().map_or(Ok(()), Err)
    }

    /// `None` if the display names no image in time, or the swapchain turns out to be outdated.
    ///
    /// # Safety
    /// The last frame has been presented, or never will be and all work on its image has ended.
    pub(super) unsafe fn acquire(&mut self) -> Result<Option<NativeFrame>> {
        let (chain, mut state) = (&self.chain, self.chain.state.lock());
        if state.held.is_none() {
            let semaphore = chain.free_semaphore(&mut state)?;
            // SAFETY: the swapchain is locked, and the semaphore is unsignalled and idle.
            match unsafe {
                chain.calls.acquire_next_image(chain.raw, ACQUIRE_TIMEOUT, semaphore, vk::Fence::null())
            } {
                Err(vk::Result::TIMEOUT | vk::Result::NOT_READY) => {}
                Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => state.is_outdated = true,
                outcome => {
                    let (index, is_suboptimal) = outcome.of("vkAcquireNextImageKHR")?;
                    // wgpu reports an index out of range of Intel's driver for Windows.
                    state.is_outdated |=
                        (is_suboptimal && !chain.is_rotated) || index as usize >= self.images.len();
                    state.held =
                        state.spare.pop_front().map(|(acquired, _)| Held { index, acquired, last: None });
                }
            }
        }
        let image = state.held.as_ref().and_then(|held| self.images.get(held.index as usize));
        Ok(image
            .map(|image| NativeFrame::new(image.clone(), self.plan.info, Arc::new(Present(chain.clone())))))
    }
}

impl RawSwapchain {
    /// A semaphore for the next acquisition, which is then the first of the spare ones.
    fn free_semaphore(&self, state: &mut State) -> Result<vk::Semaphore> {
        let is_free = match state.spare.front() {
            Some(&(_, Some(point))) => self.window.timelines.wait(point, Duration::ZERO)? >= point.1,
            first => first.is_some(),
        };
        if !is_free {
            state.spare.push_front((binary_semaphore(&self.window.device)?, None));
        }
        Ok(state.spare[0].0.raw())
    }

    /// What the next submission on the held image waits for, and what it signals.
    pub(crate) fn semaphores(&self) -> Result<[vk::Semaphore; 2]> {
        let state = self.state.lock();
        let held = state.held.as_ref().ok_or_else(|| error!(InvalidUsage, "the frame has been presented"))?;
        let drawn = self.drawn[held.index as usize].raw();
        Ok([if held.last.is_some() { drawn } else { held.acquired.raw() }, drawn])
    }

    /// Says that work with the [`semaphores`](Self::semaphores) has been submitted, and will reach `end`.
    pub(crate) fn note_submitted(&self, end: Point) {
        self.state.lock().held.iter_mut().for_each(|held| held.last = Some(end));
    }
}

impl Drop for RawSwapchain {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        let (device, queue) = (&self.window.device, self.window.timelines.queues.main());
        if let Some(unused) = self.state.get_mut().held.take_if(|held| held.last.is_none()) {
            // Only a wait tells that the display has finished with the semaphore.
            let (waits, stages) = ([unused.acquired.raw()], [vk::PipelineStageFlags::TRANSFER]);
            let info = vk::SubmitInfo::default().wait_semaphores(&waits).wait_dst_stage_mask(&stages);
            // SAFETY: the queue is locked, and the semaphore's signal is pending.
            match queue.locked(|queue| unsafe { device.queue_submit(queue, &[info], vk::Fence::null()) }) {
                Ok(Ok(()) | Err(vk::Result::ERROR_DEVICE_LOST)) => self.state.get_mut().held = Some(unused),
                failure => {
                    tracing::warn!("a frame's semaphore cannot be waited for, and is leaked: {failure:?}");
                    std::mem::forget(unused);
                }
            }
        }
        // Nothing else tells that a present has finished with its semaphore.
        queue.drain(device);
        // SAFETY: work holds the images that it uses, and those hold this, so none is left.
        unsafe { self.calls.destroy_swapchain(self.raw, None) };
    }
}

/// The command that shows a swapchain's held image.
pub(super) struct Present(Arc<RawSwapchain>);

impl Present {
    /// Gives the image to the display, and returns the end of the work on it. A failure is kept for the next acquisition.
    ///
    /// # Safety
    /// All work on the image has been submitted to `queue`, whose family can present.
    pub(super) unsafe fn show(&self, queue: &Queue) -> Result<Point> {
        let (chain, mut state) = (&self.0, self.0.state.lock());
        let Some(Held { index, acquired, last: Some(end) }) = state.held.take_if(|held| held.last.is_some())
        else {
            return Err(error!(Driver, "the frame could not be cleared"));
        };
        state.spare.push_back((acquired, Some(end)));
        let (waits, swapchains, indices) = ([chain.drawn[index as usize].raw()], [chain.raw], [index]);
        let info = vk::PresentInfoKHR::default()
            .wait_semaphores(&waits)
            .swapchains(&swapchains)
            .image_indices(&indices);
        // SAFETY: the caller vouches for the image and the signal, and the queue and the swapchain are locked.
        let outcome = queue.locked(|queue| unsafe { chain.calls.queue_present(queue, &info) });
        let is_outdated = outcome.and_then(|outcome| match outcome {
            Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => Ok(true),
            outcome => {
                outcome.of("vkQueuePresentKHR").map(|is_suboptimal| is_suboptimal && !chain.is_rotated)
            }
        });
        // After a failure the semaphore may stay signalled, so the swapchain is of no more use.
        state.is_outdated |= is_outdated != Ok(false);
        state.failure = is_outdated.err();
        Ok(end)
    }
}
