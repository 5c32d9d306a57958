//! Draws a scene with Vello's shaders on each device that is named, from WGSL and from bundles, and compares the pictures.
//!
//! `cargo run --release -- FOLDER cpu vulkan` writes `FOLDER/cpu.png` and `FOLDER/vulkan.png`.

use std::env;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use vello_on_crossrhi::{Frame, Kernels, scene};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let (folder, selectors) =
        arguments.split_first().filter(|it| !it.1.is_empty()).context("usage: vello FOLDER SELECTOR...")?;
    let (encoding, mut first) = (scene::bay(1), None);
    for selector in selectors {
        let device = crossrhi::open(selector)?;
        for (origin, kernels) in [("WGSL", Kernels::compile(&device)?), ("bundles", Kernels::load(&device)?)]
        {
            let frame = Frame::new(&kernels, &encoding, scene::SIZE)?;
            frame.draw()?;
            let pixels = frame.pixels()?;
            save(&Path::new(folder).join(format!("{}.png", selector.replace(':', "-"))), &pixels)?;
            let first: &Vec<u8> = first.get_or_insert_with(|| pixels.clone());
            let most = first.iter().zip(&pixels).map(|(a, b)| a.abs_diff(*b)).max().unwrap_or_default();
            println!(
                "{selector} ({}), from {origin}: within {most}/255 of the first picture",
                device.info().name
            );
            ensure!(most <= 1, "the pictures differ");
        }
    }
    Ok(())
}

fn save(path: &Path, pixels: &[u8]) -> Result<()> {
    let file = File::create(path).with_context(|| format!("create {}", path.display()))?;
    let mut encoder = png::Encoder::new(file, scene::SIZE[0], scene::SIZE[1]);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    Ok(writer.finish()?)
}
