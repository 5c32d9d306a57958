//! The engine in a winit window.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use crossrhi::{Device, PresentMode, SurfaceDesc};
use egui_winit::winit::application::ApplicationHandler;
use egui_winit::winit::dpi::LogicalSize;
use egui_winit::winit::event::WindowEvent;
use egui_winit::winit::event_loop::{ActiveEventLoop, EventLoop};
use egui_winit::winit::window::{Window, WindowId};

use crate::{EXTENT, Engine};

/// Runs until the window is closed, or has shown this many `frames`.
pub fn run_in_window(device: Device, frames: Option<u32>) -> Result<()> {
    let mut app = App { device, frames_left: frames, start: Instant::now(), open: None, outcome: Ok(()) };
    EventLoop::new()?.run_app(&mut app)?;
    app.outcome
}

struct App {
    device: Device,
    frames_left: Option<u32>,
    start: Instant,
    open: Option<(Arc<Window>, egui_winit::State, Engine)>,
    outcome: Result<()>,
}

impl App {
    fn open(&mut self, events: &ActiveEventLoop) -> Result<()> {
        let attributes = Window::default_attributes().with_title("CrossRHI");
        let window =
            Arc::new(events.create_window(attributes.with_inner_size(LogicalSize::<u32>::from(EXTENT)))?);
        let desc = SurfaceDesc::new(window.inner_size().into()).present_mode(PresentMode::AdaptiveVsync);
        let engine = Engine::new(self.device.new_surface(window.clone(), &desc)?)?;
        let largest = Some(self.device.info().limits.max_image_extent_2d as usize);
        let input = egui_winit::State::new(
            engine.context.clone(),
            egui::ViewportId::ROOT,
            &window,
            None,
            None,
            largest,
        );
        self.open = Some((window, input, engine));
        Ok(())
    }

    fn handle(&mut self, events: &ActiveEventLoop, event: &WindowEvent) -> Result<()> {
        let Some((window, input, engine)) = self.open.as_mut().filter(|_| !events.exiting()) else {
            return Ok(());
        };
        _ = input.on_window_event(window, event);
        match *event {
            WindowEvent::CloseRequested => events.exit(),
            WindowEvent::Resized(size) => engine.surface.resize(size.into())?,
            WindowEvent::RedrawRequested => {
                if let Some(output) =
                    engine.frame(input.take_egui_input(window), self.start.elapsed().as_secs_f32())?
                {
                    input.handle_platform_output(window, output);
                    self.frames_left = self.frames_left.map(|count| count.saturating_sub(1));
                }
            }
            _ => {}
        }
        if self.frames_left == Some(0) {
            events.exit();
        } else if window.inner_size().width > 0 {
            window.request_redraw();
        }
        Ok(())
    }

    /// winit's handlers return nothing, so an error ends the loop and is kept.
    fn or_exit(&mut self, events: &ActiveEventLoop, work: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = work(self) {
            self.outcome = Err(error);
            events.exit();
        }
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        self.or_exit(events, |app| app.open(events));
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        self.or_exit(events, |app| app.handle(events, &event));
    }
}
