//! The engine's picture, beside the one in the README.

use std::io::Cursor;

use engine::{EXTENT, Engine};

/// The pixels outside the panel, whose times differ from run to run.
fn scene(pixels: &[[u8; 4]]) -> Vec<[u8; 4]> {
    (0..)
        .zip(pixels)
        .filter(|(at, _)| at % EXTENT[0] > 250 || at / EXTENT[0] > 260)
        .map(|(_, pixel)| *pixel)
        .collect()
}

/// The share of pixels that differ by more than drivers' rounding does.
fn difference(a: &[[u8; 4]], b: &[[u8; 4]]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).filter(|(a, b)| (0..4).any(|at| a[at].abs_diff(b[at]) > 8)).count() as f64
        / a.len() as f64
}

#[test]
fn the_picture_is_the_readmes_with_and_without_culling() -> anyhow::Result<()> {
    let mut reader =
        png::Decoder::new(Cursor::new(include_bytes!("../../../docs/engine.png"))).read_info()?;
    let mut expected = vec![[0; 4]; (EXTENT[0] * EXTENT[1]) as usize];
    reader.next_frame(expected.as_flattened_mut())?;

    let device = crossrhi::open("vulkan+validate")?;
    let mut engine = Engine::headless(&device)?;
    let culled = engine.picture()?;
    assert!(difference(&scene(&culled), &scene(&expected)) < 0.005);
    // The digits of the times are a small part of the panel.
    assert!(difference(&culled, &expected) < 0.01);
    let names = Vec::from_iter(engine.report.timings.iter().map(|timing| &*timing.name));
    assert_eq!(names, ["Culling", "Shadows", "Lighting", "Tone mapping", "Panel"]);
    assert!((1..engine.report.objects / 2).contains(&engine.report.drawn));

    engine.settings.culling = false;
    assert!(difference(&scene(&engine.picture()?), &scene(&culled)) < 0.0001);
    assert_eq!(engine.report.drawn, engine.report.objects);

    engine.settings.shadows = false;
    assert!(difference(&scene(&engine.picture()?), &scene(&culled)) > 0.05);
    Ok(())
}
