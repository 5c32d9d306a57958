//! Surfaces of real windows, checked by screenshots.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossrhi::{
    Attachment, BorrowedWindow, ColorSpace, Device, ErrorKind, Filter, Format, ImageDesc, PresentMode,
    RenderPassDesc, RenderPipelineDesc, Surface, SurfaceDesc,
};
use sim_vulkan_control::{Card, NO_MEMORY, Scope, UNKNOWN};

use super::system::Window;
use super::{SIZE, Screen, behaviour, desc, next, present};
use crate::cases::gate::{hold, submit};
use crate::check::{Releases, eventually, fails, same_bytes};
use crate::{Case, Stop, Target, Verdict, cases, require};

const OUT_OF_DATE: u32 = -1_000_001_004i32 as u32;
const TIMEOUT: u32 = 2;

pub(super) fn cases() -> Vec<Case> {
    let own = cases!["surface":
        device(a_window_shows_passes_and_blits_and_is_followed_unasked),
        device(a_window_is_let_go_after_its_last_work_and_takes_another_surface),
        device(a_destroyed_window_is_an_error_and_the_device_goes_on),
        device(a_frame_is_one_submission_with_no_wait_and_no_clear_of_its_own),
        device(a_window_takes_each_setting_that_it_offers),
        device(an_outdated_or_failing_swapchain_is_replaced),
    ];
    // The option changes nothing about presenting, and each case costs a device under the layer.
    [behaviour::cases!["in_a_window", open], own].concat().into_iter().map(Case::per_model).collect()
}

fn window_for(target: &Target) -> Verdict<(Device, Arc<Window>)> {
    let device = target.open()?;
    require(device.info().features.presentation, "the device shows no windows")?;
    Ok((device, Arc::new(Window::open(SIZE)?)))
}

/// A card may be unable to present to a virtual server.
fn or_not_run(surface: crossrhi::Result<Surface>) -> Verdict<Surface> {
    match surface {
        Err(error) if error.to_string().contains("cannot present to this window") => {
            Err(Stop::not_run(error))
        }
        surface => Ok(surface?),
    }
}

fn open(target: &Target) -> Verdict<(Surface, Arc<Window>)> {
    let (device, window) = window_for(target)?;
    Ok((or_not_run(device.new_surface(window.clone(), &desc()))?, window))
}

impl Screen for Arc<Window> {
    fn resize(&self, surface: &mut Surface, size: [u32; 2]) -> Verdict {
        self.set_size(size)?;
        Ok(surface.resize(size)?)
    }

    fn shows(&self, _: &Surface, pixels: &[u8], what: &str) -> Verdict {
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            let seen = self.screenshot().map_err(Stop::failed)?;
            if seen == pixels || Instant::now() > deadline {
                same_bytes(&seen, pixels, what);
                return Ok(());
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
}

/// The top left quarter of the target, in a linear colour whose sRGB bytes are 255, 188 and 0.
const QUARTER: &str = "
@vertex fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(array(vec2f(0, 0), vec2f(-3, 0), vec2f(0, 3))[index], 0, 1);
}
@fragment fn orange() -> @location(0) vec4f { return vec4f(1, 0.503, 0, 1); }";

fn a_window_shows_passes_and_blits_and_is_followed_unasked(target: &Target) -> Verdict {
    let (device, window) = window_for(target)?;
    let mut surface = or_not_run(device.new_surface(window.clone(), &SurfaceDesc::new(SIZE)))?;
    assert!(surface.format().is_srgb() && surface.screen().is_none());
    let (vertex, fragment) = (
        crossrhi::compile_shader(&device, QUARTER, "corner")?,
        crossrhi::compile_shader(&device, QUARTER, "orange")?,
    );
    let pipeline = device
        .new_render_pipeline(&RenderPipelineDesc::new(&vertex).fragment(&fragment).color(surface.format()))?;
    let green = device.new_image(&ImageDesc::d2(Format::Rgba8Unorm, [1, 1]))?;
    green.upload(&[0u8, 255, 0, 255])?;

    for [width, height] in [[40, 30], [200, 120], [16, 64]] {
        window.set_size([width, height])?;
        let frame = next(&mut surface)?;
        assert_eq!(frame.image().extent(), [width, height, 1]);
        let target = Attachment::new(frame.image()).clear([0.0, 0.0, 1.0, 1.0]);
        let mut pass = device.render_pass(&RenderPassDesc::new().color(target))?;
        pass.set_pipeline(&pipeline)?;
        pass.draw(0..3, 0..1)?;
        submit(&device, |list| list.render(pass))?;
        let bar = frame.image().region([0, height - 4, 0], [width, 4, 1]);
        submit(&device, |list| list.blit(&green, bar, Filter::Nearest))?;
        frame.present()?;

        let pixel = |index: u32| match (index % width, index / width) {
            (_, y) if y >= height - 4 => [0, 255, 0, 255],
            (x, y) if x < width / 2 && y < height / 2 => [0, 188, 255, 255],
            _ => [255, 0, 0, 255],
        };
        window.shows(&surface, &(0..width * height).flat_map(pixel).collect::<Vec<_>>(), "the scene")?;
    }
    Ok(())
}

fn a_window_is_let_go_after_its_last_work_and_takes_another_surface(target: &Target) -> Verdict {
    let ((device, window), releases) = (window_for(target)?, Releases::default());
    let create = |desc: SurfaceDesc<'_>| {
        // SAFETY: each round below waits for the release, and the window lives to the end.
        device.new_surface(unsafe { BorrowedWindow::new(&window) }?.on_release(releases.callback()), &desc)
    };
    let mut surface = or_not_run(create(desc()))?;
    let shown = present(&mut surface, 1)?;
    window.shows(&surface, &shown, "the first surface")?;
    drop(surface);
    eventually("the first surface lets go", || releases.count() == 1);

    fails(create(desc().format(Format::R8Uint)), ErrorKind::Unsupported, &["R8Uint", "Bgra8Unorm"]);
    assert_eq!(releases.count(), 2);

    let mut surface = create(desc())?;
    let frame = next(&mut surface)?;
    let (event, _) = hold(&device, |list| list.clear_image(frame.image(), [1.0; 4]))?;
    let presented = frame.present()?;
    drop(surface);
    assert_eq!(releases.count(), 2, "work is yet to use the window");
    event.signal();
    presented.wait()?;
    eventually("the work lets go", || releases.count() == 3);
    Ok(())
}

fn a_destroyed_window_is_an_error_and_the_device_goes_on(target: &Target) -> Verdict {
    let (mut surface, window) = open(target)?;
    let shown = present(&mut surface, 1)?;
    window.shows(&surface, &shown, "the window")?;
    window.destroy()?;
    for _ in 0..2 {
        fails(surface.acquire(), ErrorKind::Driver, &["view", "SURFACE_LOST"]);
    }
    let mut headless = surface.device().new_headless_surface(&desc())?;
    present(&mut headless, 2).map(drop)
}

fn an_outdated_or_failing_swapchain_is_replaced(target: &Target) -> Verdict {
    let (mut surface, window) = open(target)?;
    let card = Card::find().ok_or_else(|| Stop::not_run("only the simulated card fails on demand"))?;
    let built = || card.calls(Scope::Process).get("vkCreateSwapchainKHR");
    present(&mut surface, 0)?;
    for (seed, (call, code, is_reported, rebuilds)) in (1..).zip([
        ("vkAcquireNextImageKHR", OUT_OF_DATE, false, 1),
        ("vkAcquireNextImageKHR", TIMEOUT, false, 0),
        // The caches are trimmed, and it is tried again.
        ("vkAcquireNextImageKHR", NO_MEMORY, false, 0),
        ("vkQueuePresentKHR", OUT_OF_DATE, false, 1),
        ("vkQueuePresentKHR", NO_MEMORY, true, 1),
    ]) {
        surface.device().wait_idle()?;
        let before = built();
        card.fail(Scope::Process, Some(call), 1, code);
        present(&mut surface, 100)?;
        if is_reported {
            fails(surface.acquire(), ErrorKind::OutOfMemory, &["view", call]);
        }
        let shown = present(&mut surface, seed)?;
        window.shows(&surface, &shown, call)?;
        assert_eq!((card.disarm(), built() - before), (0, rebuilds), "{call} gave {}", code as i32);
    }
    // The layer calls `vkGetSwapchainImagesKHR` itself, and crashes if that fails.
    for (seed, call) in (10..).zip(["vkCreateSwapchainKHR", "vkCreateSemaphore"]) {
        window.resize(&mut surface, [seed as u32; 2])?;
        card.fail(Scope::Thread, Some(call), 1, UNKNOWN);
        fails(surface.acquire(), ErrorKind::Driver, &["view", call]);
        let shown = present(&mut surface, seed)?;
        window.shows(&surface, &shown, call)?;
    }
    Ok(())
}

fn a_frame_is_one_submission_with_no_wait_and_no_clear_of_its_own(target: &Target) -> Verdict {
    let ((mut surface, window), card) = (open(target)?, Card::find());
    let (device, mut list) = (surface.device().clone(), surface.device().command_list());
    for blue in 0..8u8 {
        let (before, calls) = (device.counters().submissions, card.map(|card| card.calls(Scope::Process)));
        let frame = next(&mut surface)?;
        // Every other frame's pass loads its target, which is zeros.
        let (kept, blue) = (Attachment::new(frame.image()), blue % 2 * blue);
        let color = if blue == 0 { kept } else { kept.clear([0.0, 0.0, f32::from(blue) / 255.0, 1.0]) };
        list.clear();
        list.render(device.render_pass(&RenderPassDesc::new().color(color))?)?;
        device.stream()?.submit(&list)?;
        frame.present()?;
        assert_eq!(device.counters().submissions - before, 1);
        if let Some((card, before)) = card.zip(calls) {
            let calls = card.calls(Scope::Process).since(&before);
            let names = [
                "vkQueueSubmit",
                "vkQueuePresentKHR",
                "vkCmdBeginRendering",
                "vkWaitForFences",
                "vkCmdClearColorImage",
            ];
            assert_eq!(names.map(|name| calls.get(name)), [1, 1, 1, 0, 0], "{calls:?}");
        }
        window.shows(&surface, &[blue, 0, 0, 255].repeat((SIZE[0] * SIZE[1]) as usize), "the frame")?;
    }
    Ok(())
}

fn a_window_takes_each_setting_that_it_offers(target: &Target) -> Verdict {
    let (device, window) = window_for(target)?;
    let surface = match device.new_surface(window.clone(), &desc().srgb_views()) {
        Err(error) if error.to_string().contains("only one format") => return Err(Stop::unsupported(error)),
        surface => or_not_run(surface),
    };
    let mut surface = surface?;
    surface.set_present_mode(PresentMode::AdaptiveVsync);
    assert!(matches!(surface.present_mode(), PresentMode::AdaptiveVsync | PresentMode::Vsync));
    if !surface.color_spaces().contains(&ColorSpace::Hdr10) {
        fails(surface.set_color_space(ColorSpace::Hdr10), ErrorKind::Unsupported, &["Hdr10", "Srgb"]);
    }
    let frame = next(&mut surface)?;
    let curved =
        Attachment::new(frame.image().slice().view_as(Format::Bgra8Srgb)).clear([1.0, 0.503, 0.0, 1.0]);
    let pass = device.render_pass(&RenderPassDesc::new().color(curved))?;
    submit(&device, |list| list.render(pass))?;
    frame.present()?;
    window.shows(&surface, &[0, 188, 255, 255].repeat((SIZE[0] * SIZE[1]) as usize), "the frame")
}
