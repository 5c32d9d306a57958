//! One WGSL kernel moves particles on any device, and Vulkan draws them in a window.
//!
//! `particles [SELECTOR] [--frames N]` computes on the device that the selector names. With `--frames`, it checks
//! that frame and ends.

mod galaxy;

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use crossrhi::{Device, Surface, SurfaceDesc};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

use crate::galaxy::Galaxy;

fn main() -> Result<()> {
    let (mut selector, mut frames, mut args) = ("auto".to_owned(), None, std::env::args().skip(1));
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--frames" => {
                frames = Some(args.next().and_then(|n| n.parse().ok()).context("--frames takes a count")?)
            }
            _ => selector = arg,
        }
    }
    ensure!(frames != Some(0), "--frames takes a count of at least 1");
    let mut app =
        App { computer: crossrhi::open(&selector)?, frames_left: frames, view: None, outcome: Ok(()) };
    EventLoop::new()?.run_app(&mut app)?;
    app.outcome
}

struct App {
    computer: Device,
    frames_left: Option<u64>,
    view: Option<View>,
    outcome: Result<()>,
}

struct View {
    window: Arc<Window>,
    surface: Surface,
    galaxy: Galaxy,
}

/// A surface on the first adapter that can show this window.
fn surface_of(window: &Arc<Window>) -> Result<Surface> {
    let (desc, mut reasons) = (SurfaceDesc::new(window.inner_size().into()), String::new());
    for adapter in crossrhi::adapters().iter().filter(|adapter| adapter.info().features.presentation) {
        match crossrhi::open(adapter.selector()).and_then(|device| device.new_surface(window.clone(), &desc))
        {
            Ok(surface) => return Ok(surface),
            Err(error) => reasons += &format!("\n{error}"),
        }
    }
    bail!("no Vulkan adapter can show the window{reasons}")
}

impl App {
    fn open(&mut self, events: &ActiveEventLoop) -> Result<()> {
        let attributes =
            Window::default_attributes().with_title("particles").with_inner_size(PhysicalSize::new(800, 600));
        let window = Arc::new(events.create_window(attributes)?);
        let surface = surface_of(&window)?;
        let galaxy = Galaxy::new(&self.computer, surface.device(), surface.format())?;
        let way =
            if galaxy.is_shared { "in shared memory, with no copy" } else { "from a copy at each frame" };
        println!("{} computes, and {} draws {way}", self.computer.selector(), surface.device().selector());
        window.request_redraw();
        self.view = Some(View { window, surface, galaxy });
        Ok(())
    }

    fn handle(&mut self, events: &ActiveEventLoop, event: WindowEvent) -> Result<()> {
        let Some(View { window, surface, galaxy }) = self.view.as_mut().filter(|_| !events.exiting()) else {
            return Ok(());
        };
        match event {
            WindowEvent::CloseRequested => events.exit(),
            WindowEvent::Resized(size) => {
                surface.resize(size.into())?;
                window.request_redraw();
            }
            WindowEvent::RedrawRequested => {
                // A minimised window is drawn again when it is resized.
                if window.inner_size().width > 0 {
                    window.request_redraw();
                }
                let Some(frame) = surface.acquire()? else { return Ok(()) };
                self.frames_left = self.frames_left.map(|left| left - 1);
                if self.frames_left == Some(0) {
                    galaxy.advance_draw_and_check(frame.image())?;
                    frame.present()?.wait()?;
                    println!("the last frame is right");
                    events.exit();
                } else {
                    galaxy.advance_and_draw(frame.image())?;
                    window.pre_present_notify();
                    frame.present()?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn stop_at_failure(&mut self, events: &ActiveEventLoop, outcome: Result<()>) {
        if outcome.is_err() {
            self.outcome = outcome;
            events.exit();
        }
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        let outcome = self.open(events);
        self.stop_at_failure(events, outcome);
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let outcome = self.handle(events, event);
        self.stop_at_failure(events, outcome);
    }

    fn suspended(&mut self, _: &ActiveEventLoop) {
        self.view = None;
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        self.view = None;
    }
}
