//! A `VkSwapchainKHR`, and the acquiring and presenting of its images.
//!
//! The host waits for each image, on a fence. A wait in a queue would hold up every stream that shares the queue,
//! and the fence proves too that the image's last present has finished with its semaphore.

use std::sync::Arc;

use ash::{khr, vk};
use parking_lot::Mutex;
use rhi_core::backend::{NativeFrame, driver_call};
use rhi_core::{Error, ErrorKind, ImageInfo, Result};

use super::{COLOR_SPACE, RawSurface};
use crate::embed::{Native, Transition};
use crate::error::Outcome;
use crate::graphics::{Image, raw_format};
use crate::queue::Queue;
use crate::raw::Owned;

/// The nanoseconds that the display gets to give up an image. A hidden window's may never do so.
const ACQUIRE_TIMEOUT: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) info: ImageInfo,
    pub(super) usage: vk::ImageUsageFlags,
    pub(super) mode: vk::PresentModeKHR,
    pub(super) offered: vk::SurfaceCapabilitiesKHR,
}

/// A `VkSwapchainKHR` and its semaphores. Its images and present commands keep it alive.
struct RawSwapchain {
    raw: vk::SwapchainKHR,
    calls: khr::swapchain::Device,
    /// For each image, what its present waits for.
    drawn: Vec<Owned<vk::Semaphore>>,
    /// The display rotates the frames, and so calls every swapchain suboptimal.
    is_rotated: bool,
    state: Mutex<State>,
    window: Arc<RawSurface>,
}

#[derive(Default)]
struct State {
    /// The image that has been acquired and not presented.
    held: Option<u32>,
    /// Where the presents went.
    queue: Option<Arc<Queue>>,
    is_outdated: bool,
    /// Of a present, whose submission had started and so could not fail.
    failure: Option<Error>,
}

pub(super) struct Swapchain {
    images: Vec<Arc<Image>>,
    plan: Plan,
    /// Signalled when the display has finished with the held image.
    free: Option<Owned<vk::Fence>>,
    /// The fence has not been seen signalled and been reset.
    is_pending: bool,
    chain: Arc<RawSwapchain>,
}

impl Swapchain {
    /// Retires `old`, even if it fails.
    ///
    /// # Safety
    /// The window offers all of `plan`. `old` is the window's swapchain, if it has one, and none of its
    /// frames is yet to be presented.
    pub(super) unsafe fn new(window: &Arc<RawSurface>, plan: Plan, old: Option<Self>) -> Result<Self> {
        let (device, Plan { info, usage, mode, offered }) = (&window.device, plan);
        let (upright, alpha) =
            (vk::SurfaceTransformFlagsKHR::IDENTITY, offered.supported_composite_alpha.as_raw());
        let transform =
            if offered.supported_transforms.contains(upright) { upright } else { offered.current_transform };
        let most = if offered.max_image_count == 0 { u32::MAX } else { offered.max_image_count };
        let create = vk::SwapchainCreateInfoKHR::default()
            .surface(window.raw)
            .min_image_count((offered.min_image_count + 1).min(most))
            .image_format(raw_format(info.format))
            .image_color_space(COLOR_SPACE)
            .image_extent(vk::Extent2D { width: info.extent[0], height: info.extent[1] })
            .image_array_layers(1)
            .image_usage(usage)
            .pre_transform(transform)
            // The lowest bit, which is OPAQUE wherever that is on offer.
            .composite_alpha(vk::CompositeAlphaFlagsKHR::from_raw(alpha & alpha.wrapping_neg()))
            .present_mode(mode)
            // Or else the texels of a covered window would be undefined.
            .clipped(false)
            .old_swapchain(old.as_ref().map_or(vk::SwapchainKHR::null(), |old| old.chain.raw));
        let calls = khr::swapchain::Device::new(&device.adapter.instance, device);
        // SAFETY: the window offers all that is asked for, and no other thread uses the old swapchain.
        let raw = unsafe { calls.create_swapchain(&create, None) }.of("vkCreateSwapchainKHR")?;
        let (is_rotated, state) = (transform != offered.current_transform, Mutex::default());
        let mut chain =
            RawSwapchain { raw, calls, drawn: Vec::new(), is_rotated, state, window: window.clone() };

        // SAFETY: the swapchain is alive. The other objects are new, and their owners wait before dropping them.
        let (images, free) = unsafe {
            let images = chain.calls.get_swapchain_images(raw).of("vkGetSwapchainImagesKHR")?;
            for _ in &images {
                let semaphore = device.create_semaphore(&Default::default(), None).of("vkCreateSemaphore")?;
                chain.drawn.push(device.own(semaphore));
            }
            (images, device.own(device.create_fence(&Default::default(), None).of("vkCreateFence")?))
        };
        let chain = Arc::new(chain);
        // SAFETY: the swapchain made its images to `info`, and they live as long as it does.
        let around = |raw| Arc::new(unsafe { Image::around(device, raw, info, Box::new(chain.clone())) });
        Ok(Self {
            images: images.into_iter().map(around).collect(),
            plan,
            free: Some(free),
            is_pending: false,
            chain,
        })
    }

    pub(super) fn fits(&self, plan: &Plan) -> bool {
        (self.plan.info, self.plan.mode) == (plan.info, plan.mode) && !self.chain.state.lock().is_outdated
    }

    pub(super) fn take_failure(&self) -> Result<()> {
        self.chain.state.lock().failure.take().map_or(Ok(()), Err)
    }

    /// `None` if the display gives no image in time, or the swapchain turns out to be outdated.
    ///
    /// # Safety
    /// The last frame has been presented, or never will be and all work on its image has ended.
    pub(super) unsafe fn acquire(&mut self) -> Result<Option<NativeFrame>> {
        let (chain, fence) = (&self.chain, self.free.as_ref().map_or(vk::Fence::null(), Owned::raw));
        let mut state = chain.state.lock();
        let index = match state.held {
            Some(index) => index,
            // SAFETY: the swapchain is locked, and with no image held the fence is unsignalled and idle.
            None => match unsafe {
                chain.calls.acquire_next_image(chain.raw, ACQUIRE_TIMEOUT, vk::Semaphore::null(), fence)
            } {
                Err(vk::Result::TIMEOUT | vk::Result::NOT_READY) => return Ok(None),
                Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => {
                    state.is_outdated = true;
                    return Ok(None);
                }
                outcome => {
                    let (index, is_suboptimal) = outcome.of("vkAcquireNextImageKHR")?;
                    state.is_outdated |= is_suboptimal && !chain.is_rotated;
                    self.is_pending = true;
                    // wgpu reports this of Intel's driver for Windows.
                    if index as usize >= self.images.len() {
                        state.is_outdated = true;
                        return Ok(None);
                    }
                    *state.held.insert(index)
                }
            },
        };
        drop(state);
        if !self.wait_for_display()? {
            return Ok(None);
        }
        let image = self.images[index as usize].clone();
        let transition = Transition::new(&image, vk::ImageLayout::PRESENT_SRC_KHR);
        let present = Present { chain: self.chain.clone(), index, transition };
        Ok(Some(NativeFrame::new(image, self.plan.info, Arc::new(Native::Present(present)))))
    }

    /// Returns whether the display has finished with the last image that was acquired.
    fn wait_for_display(&mut self) -> Result<bool> {
        let Some(free) = self.free.as_ref().filter(|_| self.is_pending) else { return Ok(true) };
        let (device, fences) = (free.device(), [free.raw()]);
        // SAFETY: the fence is alive, and only this thread has it. It is reset only once it is signalled.
        unsafe {
            match device.wait_for_fences(&fences, true, ACQUIRE_TIMEOUT) {
                Err(vk::Result::TIMEOUT) => return Ok(false),
                outcome => outcome.of("vkWaitForFences")?,
            }
            device.reset_fences(&fences).of("vkResetFences")?;
        }
        self.is_pending = false;
        Ok(true)
    }
}

impl Drop for Swapchain {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        let is_free = self.wait_for_display().unwrap_or_else(|error| error.kind() == ErrorKind::DeviceLost);
        if !is_free {
            tracing::warn!("the display has not given up an image, so its fence is leaked");
            std::mem::forget(self.free.take());
        }
    }
}

impl Drop for RawSwapchain {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        // Nothing else tells that a present has finished with its semaphore.
        self.state.get_mut().queue.iter().for_each(|queue| queue.drain(&self.window.device));
        // SAFETY: work holds the images that it uses, and those hold this, so none is left.
        unsafe { self.calls.destroy_swapchain(self.raw, None) };
    }
}

/// The command that shows an image.
pub(crate) struct Present {
    chain: Arc<RawSwapchain>,
    index: u32,
    pub(crate) transition: Transition,
}

impl Present {
    /// The binary semaphore that the command's submission signals.
    pub(crate) fn drawn(&self) -> vk::Semaphore {
        self.chain.drawn[self.index as usize].raw()
    }

    /// Gives the image to the display. A failure is kept for the next acquisition.
    ///
    /// # Safety
    /// The transition and the signal have just been submitted to `queue`, whose family can present.
    pub(crate) unsafe fn show(&self, queue: &Arc<Queue>) {
        let (chain, mut state) = (&self.chain, self.chain.state.lock());
        let (waits, swapchains, indices) = ([self.drawn()], [chain.raw], [self.index]);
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
        (state.held, state.queue) = (None, Some(queue.clone()));
        // After a failure the semaphore may stay signalled, so the swapchain is of no more use.
        state.is_outdated |= is_outdated != Ok(false);
        state.failure = is_outdated.err();
    }
}
