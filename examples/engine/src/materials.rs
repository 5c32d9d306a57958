//! The materials: a texture each, in one image table.

use anyhow::Result;
use crossrhi::{Device, Format, ImageDesc, ImageTable, ImageTableDesc};
use egui::ecolor::{Color32, Hsva};

/// Slot 0 is the floor's.
pub(crate) const COUNT: u32 = 61;
const SIDE: u32 = 64;

pub(crate) fn new_table(device: &Device) -> Result<ImageTable> {
    // The other slots stay empty, as they would until more is streamed in.
    let (table, mut list) =
        (device.new_image_table(&ImageTableDesc::new(1024).label("materials"))?, device.command_list());
    for slot in 0..COUNT {
        let image =
            device.new_image(&ImageDesc::d2(Format::Rgba8Srgb, [SIDE; 2]).all_mips().label("material"))?;
        image.mip(0).upload(&Vec::from_iter((0..SIDE * SIDE).map(|at| texel(slot, at % SIDE, at / SIDE))))?;
        list.generate_mips(&image)?;
        table.set(slot, &image)?;
    }
    device.stream()?.submit(&list)?;
    Ok(table)
}

fn texel(slot: u32, x: u32, y: u32) -> Color32 {
    if slot == 0 {
        return Color32::from_gray(if (x / 32 + y / 32).is_multiple_of(2) { 168 } else { 148 });
    }
    let is_marked = match slot % 4 {
        0 => (x / 16 + y / 16).is_multiple_of(2),
        1 => (x + y) % 32 < 10,
        2 => (x % 32).abs_diff(16).pow(2) + (y % 32).abs_diff(16).pow(2) < 70,
        _ => y % 16 < 2 || (x + y / 16 * 16) % 32 < 2,
    };
    Hsva::new((slot as f32 * 0.618).fract(), if is_marked { 0.25 } else { 0.92 }, 0.7, 1.0).into()
}
