//! The parts of HSA that other backends have no counterpart for.

use rhi_core::backend::{native_device, native_queue, observe};
use rhi_core::{Device, Result, Stream, StreamDesc, ensure, error};

use crate::device::HsaDevice;
use crate::pool::PoolKind;
use crate::stream::HsaQueue;

/// What ROCr says about a GPU, beyond its [`AdapterInfo`](rhi_core::AdapterInfo).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AgentInfo {
    /// The targets whose code it runs, the best first, as clang names them: `gfx90a:sramecc+:xnack-`.
    pub targets: Vec<String>,
    /// How many compute units it has.
    pub compute_units: u32,
    /// Invocations that run in step, unless a kernel is built for another number.
    pub wavefront_size: u32,
    /// The memory that it can reach.
    pub pools: Vec<PoolInfo>,
}

/// One of ROCr's memory pools, as a GPU sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PoolInfo {
    /// What it is for.
    pub kind: PoolKind,
    /// Whose it is.
    pub owner: PoolOwner,
    /// Its bytes.
    pub size: u64,
    /// Bytes a second that the link to it carries, unless it is the GPU's own.
    pub bandwidth: Option<f64>,
}

/// Whose memory a pool is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PoolOwner {
    /// The GPU's own.
    Own,
    /// The host's.
    Host,
    /// Another GPU's.
    Peer,
}

/// Describes `device`'s GPU.
pub fn agent_info(device: &Device) -> Result<AgentInfo> {
    let gpu = &native_device::<HsaDevice>(device)?.context.gpu;
    let pools = gpu.pools.iter().map(|&(pool, link)| PoolInfo {
        kind: pool.kind,
        owner: match link {
            None => PoolOwner::Own,
            Some(_) if pool.on_host => PoolOwner::Host,
            Some(_) => PoolOwner::Peer,
        },
        size: pool.size,
        bandwidth: link.map(|link| link.bandwidth),
    });
    let (compute_units, wavefront_size) = (gpu.compute_units, gpu.wavefront_size);
    Ok(AgentInfo { targets: gpu.targets.clone(), compute_units, wavefront_size, pools: pools.collect() })
}

/// Makes a stream whose kernels run only on the given compute units, counted from 0. It has a hardware
/// queue to itself, so this is `OutOfMemory` if the GPU has none left.
///
/// From gfx10 on, units work in pairs, so an even one and the next are either both named or both left out.
pub fn masked_stream(
    device: &Device,
    desc: &StreamDesc<'_>,
    units: impl IntoIterator<Item = u32>,
) -> Result<Stream> {
    let gpu = &native_device::<HsaDevice>(device)?.context.gpu;
    let make = || {
        let mask = unit_mask(&gpu.targets[0], gpu.compute_units, units)?;
        let stream = device.new_stream_with(desc)?;
        native_queue::<HsaQueue>(&stream)?.restrict(&mask).map(|()| stream)
    };
    observe(device, make()).map_err(|error| error.context("make a masked stream"))
}

/// A bit for each of `units`, on a GPU that runs `target` and has `count`.
fn unit_mask(target: &str, count: u32, units: impl IntoIterator<Item = u32>) -> Result<Vec<u32>> {
    let mut mask = vec![0u32; count.div_ceil(32) as usize];
    for unit in units {
        ensure!(unit < count, InvalidUsage, "the GPU has no compute unit {unit}, only {count} from 0 on");
        mask[unit as usize / 32] |= 1 << (unit % 32);
    }
    ensure!(mask.iter().any(|&word| word != 0), InvalidUsage, "no compute unit is named");
    // Older releases of ROCr do not check this, and newer ones do not say what is wrong.
    let has = |unit: u32| mask[unit as usize / 32] >> (unit % 32) & 1 == 1;
    match (0..count).find(|&unit| target.starts_with("gfx1") && has(unit) && !has(unit ^ 1)) {
        Some(unit) => {
            Err(error!(InvalidUsage, "on {target}, compute unit {unit} works only with {}", unit ^ 1))
        }
        None => Ok(mask),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_come_in_pairs_from_gfx10_on() {
        assert_eq!(unit_mask("gfx90a:xnack-", 40, [1, 2, 33]), Ok(vec![0b110, 0b10]));
        assert_eq!(unit_mask("gfx1100", 40, [0, 1, 33, 32]), Ok(vec![0b11, 0b11]));
        let error = unit_mask("gfx1030", 40, [0, 1, 33]).unwrap_err();
        assert!(error.to_string().contains("unit 33 works only with 32"), "{error}");
    }
}
