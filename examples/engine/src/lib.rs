//! A small renderer: a lit scene with shadows, GPU culling, bindless materials, MSAA and tone mapping, under an egui panel.

mod materials;
mod meshes;
mod painter;
mod panel;
mod renderer;
mod window;
mod world;

use anyhow::{Context, Result};
use crossrhi::{Device, Surface, SurfaceDesc};

use self::painter::Painter;
pub use self::panel::{Report, Settings};
use self::renderer::Renderer;
pub use self::window::run_in_window;

/// The size of the picture, and the first size of the window.
pub const EXTENT: [u32; 2] = [800, 450];

/// The renderer and its panel, on one surface.
pub struct Engine {
    pub settings: Settings,
    /// That of the newest frame which has ended.
    pub report: Report,
    surface: Surface,
    renderer: Renderer,
    painter: Painter,
    context: egui::Context,
}

impl Engine {
    fn new(mut surface: Surface) -> Result<Self> {
        // egui blends sRGB-encoded colours, so the frames apply no curve, and the tone mapping does.
        surface.set_format(surface.format().linear())?;
        let (device, format) = (surface.device(), surface.format());
        let (renderer, painter) = (Renderer::new(device, format)?, Painter::new(device, format)?);
        let (settings, report, context) = Default::default();
        Ok(Self { settings, report, surface, renderer, painter, context })
    }

    /// An engine with no window.
    pub fn headless(device: &Device) -> Result<Self> {
        Self::new(device.new_headless_surface(&SurfaceDesc::new(EXTENT))?)
    }

    /// Draws and presents one frame, if the surface has one.
    fn frame(&mut self, input: egui::RawInput, seconds: f32) -> Result<Option<egui::PlatformOutput>> {
        let Some(frame) = self.surface.acquire()? else { return Ok(None) };
        if let Some(report) = self.renderer.take_report()? {
            self.report = report;
        }
        let mut output = self.context.run_ui(input, |ui| panel::show(ui, &mut self.settings, &self.report));
        let primitives = self.context.tessellate(std::mem::take(&mut output.shapes), output.pixels_per_point);
        let freed = self.painter.update_textures(&mut output.textures_delta)?;
        self.renderer.draw(frame.image(), &self.settings, seconds, |pass| {
            self.painter.paint(pass, &primitives, output.pixels_per_point)
        })?;
        self.painter.free_textures(freed);
        frame.present()?;
        Ok(Some(output.platform_output))
    }

    /// The RGBA pixels of the scene at its start, from an engine that is [headless](Self::headless).
    pub fn picture(&mut self) -> Result<Vec<[u8; 4]>> {
        let screen = egui::Rect::from_min_size(egui::Pos2::ZERO, EXTENT.map(|side| side as f32).into());
        // The panel takes a few frames to find its size, and shows the times of an earlier one.
        for _ in 0..4 {
            let time = Some(self.context.input(|input| input.time) + 1.0);
            self.frame(egui::RawInput { screen_rect: Some(screen), time, ..Default::default() }, 0.0)?;
            self.surface.device().wait_idle()?;
        }
        Ok(self.surface.screen().context("the engine has a window")?.to_vec()?)
    }
}
