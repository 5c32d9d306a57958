//! Measured costs of the ways from one device to another.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use rhi_core::interop::{Way, annex};
use rhi_core::{Buffer, BufferDesc, Device, ErrorKind, Memory, Result, Schedule};

use crate::copy::start;
use crate::way::{Ends, WAYS, check};

/// Where latency rules, where a copy is one chunk, and where it is a pipeline of many.
const SIZES: [u64; 3] = [4 << 10, 256 << 10, 16 << 20];
/// The quickest of this many copies counts, after one that pays for imports and staging memory.
const ROUNDS: usize = 3;

/// What has been measured from one device.
#[derive(Default)]
struct Measured(Mutex<Vec<Arc<Link>>>);

/// The times of the ways to one destination.
pub(crate) struct Link {
    /// The destination's selector and UUID: devices that agree in those cost the same.
    to: (String, Option<[u8; 16]>),
    ways: Vec<(Way, Curve)>,
}

/// Seconds at each of [`SIZES`], ascending.
#[derive(Clone, Copy)]
struct Curve([f64; SIZES.len()]);

/// Measures each way from `src` to `dst`, and has later plans between their [`Memory::Device`] use those
/// times in place of the devices' own estimates. The times are kept with `src`, for `dst` and devices
/// opened like it.
///
/// It blocks while it makes a few copies of up to 16 MiB on each way, so call it while both are idle.
pub fn calibrate(src: &Device, dst: &Device) -> Result<()> {
    let desc = BufferDesc::new(SIZES[SIZES.len() - 1], Memory::Device).label("calibration").exportable();
    let (from, to) = (src.allocate_with(&desc)?, dst.allocate_with(&desc)?);
    let (ends, mut ways) = (Ends { src: &from, dst: &to }, Vec::new());
    for way in WAYS.into_iter().filter(|&way| check(way, ends).is_ok()) {
        match Curve::measure(way, ends) {
            Ok(curve) => ways.push((way, curve)),
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                tracing::debug!("not calibrated: {error}")
            }
            Err(error) => {
                return Err(error.context(format_args!(
                    "calibrate {} to {}",
                    src.selector(),
                    dst.selector()
                )));
            }
        }
    }
    let measured = annex::<Measured>(src);
    let mut links = measured.0.lock();
    links.retain(|link| !link.leads_to(dst));
    links.push(Arc::new(Link { to: (dst.selector().into(), dst.info().uuid), ways }));
    Ok(())
}

/// What has been measured for such buffers, if anything has.
pub(crate) fn find(Ends { src, dst }: Ends<'_>) -> Option<Arc<Link>> {
    let is_measured = |buffer: &Buffer| buffer.memory() == Memory::Device;
    let measured = (is_measured(src) && is_measured(dst)).then(|| annex::<Measured>(src.device()))?;
    measured.0.lock().iter().find(|link| link.leads_to(dst.device())).cloned()
}

impl Link {
    /// The time of `len` bytes on `way`, unless a driver refused that.
    pub(crate) fn seconds(&self, way: Way, len: u64) -> Option<f64> {
        self.ways.iter().find(|(known, _)| *known == way).map(|(_, curve)| curve.at(len))
    }

    fn leads_to(&self, device: &Device) -> bool {
        (self.to.0.as_str(), self.to.1) == (device.selector(), device.info().uuid)
    }
}

impl Curve {
    fn measure(way: Way, ends: Ends<'_>) -> Result<Self> {
        let time = |len: u64| {
            let (src, dst, began) = (ends.src.slice(..len), ends.dst.slice(..len), Instant::now());
            // SAFETY: the way has been checked.
            let copied = unsafe { start(src, dst, vec![way], None, &Schedule::new()) };
            copied?.wait().map(|()| began.elapsed().as_secs_f64())
        };
        let (mut seconds, mut floor) = ([0.0; SIZES.len()], 0.0);
        for (slot, len) in seconds.iter_mut().zip(SIZES) {
            time(len)?;
            let best = (0..ROUNDS).try_fold(f64::MAX, |best, _| time(len).map(|taken| best.min(taken)))?;
            // Noise must not make more bytes look cheaper.
            floor = best.max(floor);
            *slot = floor;
        }
        Ok(Self(seconds))
    }

    /// Straight lines between the measured sizes, and the last one's rate beyond them.
    fn at(self, len: u64) -> f64 {
        match SIZES.iter().position(|&size| len <= size) {
            Some(0) => self.0[0],
            Some(next) => {
                let along = (len - SIZES[next - 1]) as f64 / (SIZES[next] - SIZES[next - 1]) as f64;
                self.0[next - 1] + along * (self.0[next] - self.0[next - 1])
            }
            None => self.0[SIZES.len() - 1] * len as f64 / SIZES[SIZES.len() - 1] as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_curve_passes_through_its_points_and_goes_on_at_the_last_rate() {
        let curve = Curve([1.0, 3.0, 100.0]);
        assert_eq!(
            [0, SIZES[0], SIZES[1], SIZES[2], 3 * SIZES[2]].map(|len| curve.at(len)),
            [1.0, 1.0, 3.0, 100.0, 300.0]
        );
        assert_eq!(curve.at((SIZES[0] + SIZES[1]) / 2), 2.0);
    }
}
