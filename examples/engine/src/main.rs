//! `cargo run --release -- [FILE.png | --frames COUNT]`
//!
//! With a file, it draws one picture to that. Otherwise it opens a window, and closes it after `COUNT` frames if that is given.

use std::fs::File;
use std::io::BufWriter;

use anyhow::{Context, Result, bail};
use engine::{EXTENT, Engine, run_in_window};

fn main() -> Result<()> {
    let (device, arguments) = (crossrhi::open("vulkan")?, Vec::from_iter(std::env::args().skip(1)));
    match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => run_in_window(device, None),
        ["--frames", count] => {
            run_in_window(device, Some(count.parse().context("read the count of frames")?))
        }
        [path] if !path.starts_with('-') => save(&Engine::headless(&device)?.picture()?, path),
        _ => bail!("usage: engine [FILE.png | --frames COUNT]"),
    }
}

fn save(pixels: &[[u8; 4]], path: &str) -> Result<()> {
    let file = File::create(path).with_context(|| format!("create {path}"))?;
    let mut encoder = png::Encoder::new(BufWriter::new(file), EXTENT[0], EXTENT[1]);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::High);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    Ok(writer.finish()?)
}
