//! The problem: a plate that cools through its rim, which is held at 0. Nothing here uses a device.

use std::ops::Range;

use anyhow::{Result, ensure};

pub(crate) const WIDTH: usize = 128;
pub(crate) const HEIGHT: usize = 96;
pub(crate) const STEPS: usize = 20;
/// The share of a difference between neighbours that flows in one step. Above 0.25 the method is unstable.
pub(crate) const RATE: f32 = 0.2;

/// The rows of part `index`, when the plate is cut into `count` parts.
pub(crate) fn part(index: usize, count: usize) -> Range<usize> {
    HEIGHT * index / count..HEIGHT * (index + 1) / count
}

/// The temperatures of `rows` at the start: slanted stripes, so that heat crosses every cut.
pub(crate) fn start(rows: Range<usize>) -> Vec<f32> {
    rows.flat_map(|y| (0..WIDTH).map(move |x| ((x + 2 * y) / 24 % 2) as f32)).collect()
}

/// Compares the `cells` of `rows` with the host's own solution, and returns the largest difference.
pub(crate) fn check(rows: Range<usize>, cells: &[f32]) -> Result<f32> {
    let solution = (0..STEPS).fold(start(0..HEIGHT), |plate, _| step(&plate));
    let expected = &solution[rows.start * WIDTH..rows.end * WIDTH];
    ensure!(cells.len() == expected.len(), "rows {rows:?} have {} cells", cells.len());
    let error = cells.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap_or(0.0);
    // A GPU may fuse a product with a sum, which changes the last bits.
    ensure!(error < 1e-5, "rows {rows:?} differ from the host's by up to {error}");
    Ok(error)
}

fn step(plate: &[f32]) -> Vec<f32> {
    let at = |x, y| if x < WIDTH && y < HEIGHT { plate[y * WIDTH + x] } else { 0.0 };
    let next = |x: usize, y: usize| {
        let around = at(x.wrapping_sub(1), y) + at(x + 1, y) + at(x, y.wrapping_sub(1)) + at(x, y + 1);
        at(x, y) + RATE * (around - 4.0 * at(x, y))
    };
    (0..plate.len()).map(|cell| next(cell % WIDTH, cell / WIDTH)).collect()
}
