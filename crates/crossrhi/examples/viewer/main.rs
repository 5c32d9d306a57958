//! A renderer with its own frame loop: a turning cube, in a window that can be resized.
//!
//! `cargo run --example viewer -- [--check | --headless]`
//!
//! `--check` draws until it has seen a resize, compares each frame with a ray cast on the host,
//! and exits. `--headless` does the same with no window.

mod cube;
mod renderer;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use crossrhi::{Device, SurfaceDesc};
use renderer::Renderer;
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

const FIRST_EXTENT: [u32; 2] = [480, 360];
/// What a check resizes to.
const SECOND_EXTENT: [u32; 2] = [301, 203];

fn main() -> Result<()> {
    let device = crossrhi::open("vulkan")?;
    match std::env::args().nth(1).as_deref() {
        None => in_window(device, false),
        Some("--check") => in_window(device, true),
        Some("--headless") => headless(&device),
        Some(other) => bail!("{other:?} is neither `--check` nor `--headless`"),
    }
}

fn headless(device: &Device) -> Result<()> {
    let mut renderer = Renderer::new(device.new_headless_surface(&SurfaceDesc::new(FIRST_EXTENT))?)?;
    for (second, extent) in (0u8..6).zip([FIRST_EXTENT, SECOND_EXTENT].into_iter().cycle()) {
        renderer.surface.resize(extent)?;
        ensure!(renderer.draw(second.into(), true)? == Some(extent), "no frame of {extent:?} came");
    }
    println!("the frames match a ray cast, before and after each resize");
    Ok(())
}

fn in_window(device: Device, check: bool) -> Result<()> {
    let mut app = App { device, check, start: Instant::now(), open: None, outcome: Ok(()) };
    EventLoop::new()?.run_app(&mut app)?;
    app.outcome
}

struct App {
    device: Device,
    check: bool,
    start: Instant,
    open: Option<(Arc<Window>, Renderer)>,
    outcome: Result<()>,
}

impl App {
    fn open(&mut self, events: &ActiveEventLoop) -> Result<()> {
        let size = PhysicalSize::<u32>::from(FIRST_EXTENT);
        let window = Arc::new(events.create_window(Window::default_attributes().with_inner_size(size))?);
        let surface =
            self.device.new_surface(window.clone(), &SurfaceDesc::new(window.inner_size().into()))?;
        self.open = Some((window, Renderer::new(surface)?));
        Ok(())
    }

    fn handle(&mut self, events: &ActiveEventLoop, event: WindowEvent) -> Result<()> {
        let Some((window, renderer)) = self.open.as_mut().filter(|_| !events.exiting()) else {
            return Ok(());
        };
        match event {
            WindowEvent::CloseRequested => events.exit(),
            WindowEvent::Resized(size) => {
                renderer.surface.resize(size.into())?;
                window.request_redraw();
            }
            WindowEvent::RedrawRequested => {
                let drawn = renderer.draw(self.start.elapsed().as_secs_f32(), self.check)?;
                // A window with no area has no frames until its next resize.
                if window.inner_size().width > 0 {
                    window.request_redraw();
                }
                if self.check && drawn == Some(SECOND_EXTENT) {
                    println!("the frames match a ray cast, before and after the resize");
                    events.exit();
                } else if self.check {
                    ensure!(self.start.elapsed() < Duration::from_secs(60), "the window was never resized");
                    _ = window.request_inner_size(PhysicalSize::<u32>::from(SECOND_EXTENT));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// winit's handlers return nothing, so an error ends the loop and is kept for `main`.
    fn stop_on_error(&mut self, events: &ActiveEventLoop, outcome: Result<()>) {
        if outcome.is_err() {
            self.outcome = outcome;
            events.exit();
        }
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        let outcome = self.open(events);
        self.stop_on_error(events, outcome);
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let outcome = self.handle(events, event);
        self.stop_on_error(events, outcome);
    }
}
