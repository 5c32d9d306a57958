//! Surfaces: headless ones on every backend, and windows on Windows and where there is an X server.

mod behaviour;
mod headless;
#[cfg(any(target_os = "linux", windows))]
#[cfg_attr(target_os = "linux", path = "x11.rs")]
#[cfg_attr(windows, path = "win32.rs")]
mod system;
#[cfg(any(target_os = "linux", windows))]
mod window;

use crossrhi::{Format, Frame, Image, Surface, SurfaceDesc};

use crate::check::noise;
use crate::{Case, Verdict};

const SIZE: [u32; 2] = [37, 21];

pub(crate) fn cases() -> Vec<Case> {
    [
        headless::cases(),
        #[cfg(any(target_os = "linux", windows))]
        window::cases(),
    ]
    .concat()
}

/// What a surface's frames are seen on.
trait Screen {
    fn resize(&self, surface: &mut Surface, size: [u32; 2]) -> Verdict;

    /// Asserts that it comes to show `pixels`.
    fn shows(&self, surface: &Surface, pixels: &[u8], what: &str) -> Verdict;
}

/// Its format is that of an X server's pixels, so that a screenshot needs no conversion.
fn desc() -> SurfaceDesc<'static> {
    SurfaceDesc::new(SIZE).format(Format::Bgra8Unorm).label("view")
}

/// The next frame, of a surface that has no reason to give none.
#[track_caller]
fn next(surface: &mut Surface) -> Verdict<Frame> {
    // A busy machine's display may take more than the second that one call waits.
    for _ in 0..30 {
        if let Some(frame) = surface.acquire()? {
            return Ok(frame);
        }
    }
    panic!("the surface gives no frame")
}

/// Opaque noise that fills `image`.
fn picture(image: &Image, seed: u64) -> Vec<u8> {
    let mut pixels = noise(seed, image.extent().into_iter().product::<u32>() as u64 * 4);
    pixels.iter_mut().skip(3).step_by(4).for_each(|alpha| *alpha = 0xFF);
    pixels
}

/// Presents a frame of noise, and returns its pixels.
#[track_caller]
fn present(surface: &mut Surface, seed: u64) -> Verdict<Vec<u8>> {
    let frame = next(surface)?;
    let pixels = picture(frame.image(), seed);
    frame.image().upload(&pixels)?;
    frame.present()?;
    Ok(pixels)
}
