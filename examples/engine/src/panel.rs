//! The panel: what the user sets, and what the renderer reports.

use crossrhi::Timing;

pub struct Settings {
    pub culling: bool,
    pub shadows: bool,
    pub exposure: f32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { culling: true, shadows: true, exposure: 0.8 }
    }
}

/// What one frame came to.
#[derive(Default)]
pub struct Report {
    pub timings: Vec<Timing>,
    /// The objects that were drawn for the camera.
    pub drawn: u32,
    pub objects: u32,
}

pub(crate) fn show(ui: &egui::Ui, settings: &mut Settings, report: &Report) {
    egui::Window::new("Frame").default_pos([10.0, 10.0]).default_width(190.0).resizable(false).show(
        ui.ctx(),
        |ui| {
            egui::Grid::new("times").min_col_width(85.0).show(ui, |ui| {
                for timing in &report.timings {
                    ui.label(&*timing.name);
                    ui.monospace(format!("{:7.2} ms", timing.duration().as_secs_f64() * 1e3));
                    ui.end_row();
                }
            });
            ui.label(format!("{} of {} objects drawn", report.drawn, report.objects));
            ui.horizontal(|ui| {
                ui.checkbox(&mut settings.culling, "Culling");
                ui.checkbox(&mut settings.shadows, "Shadows");
            });
            ui.add(egui::Slider::new(&mut settings.exposure, 0.1..=4.0).show_value(false).text("Exposure"));
        },
    );
}
