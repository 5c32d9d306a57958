//! Runs a grid: checks the launch, and picks the order of its blocks.

mod block;
mod meeting;
mod thread;

use block::Block;

use crate::{Fault, Kernel, Launch, Memory};

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
/// The most that any card gives one block.
const MAX_SHARED: usize = 227 << 10;

pub(crate) fn grid(kernel: &Kernel, launch: &Launch<'_>, memory: &mut dyn Memory) -> Result<u64, Fault> {
    check(kernel, launch).map_err(|why| Fault::Other(format!("cannot launch `{}`: {why}", kernel.name)))?;
    let mut rng = fastrand::Rng::with_seed(launch.seed);
    let mut block = Block::new(kernel, launch);
    let count = volume(launch.grid);
    // A stride that shares no factor with the count visits each block once, and needs no list of them.
    let mut stride = rng.u64(1..=count);
    while gcd(stride, count) != 1 {
        stride -= 1;
    }
    let (mut index, mut steps) = (rng.u64(..count), 0);
    for _ in 0..count {
        steps += volume(launch.block) + block.run(coordinates(index, launch.grid), memory, &mut rng)?;
        index = (index + stride) % count;
    }
    Ok(steps)
}

fn check(kernel: &Kernel, launch: &Launch<'_>) -> Result<(), String> {
    let Launch { grid, block, dynamic_shared, params, .. } = *launch;
    let fits =
        |sizes: [u32; 3], limits: [u32; 3]| (0..3).all(|axis| (1..=limits[axis]).contains(&sizes[axis]));
    let params_size = kernel.params.last().map_or(0, |last| last.offset + last.size);
    if !fits(grid, MAX_GRID) {
        Err(format!("the grid {grid:?} is empty or exceeds {MAX_GRID:?}"))
    } else if !fits(block, MAX_BLOCK) || volume(block) > kernel.max_threads().into() {
        Err(format!(
            "the block {block:?} is empty, or exceeds {MAX_BLOCK:?} or {} threads",
            kernel.max_threads()
        ))
    } else if let Some(required) = kernel.required_block.filter(|&required| required != block) {
        Err(format!("the block is {block:?}, and must be {required:?}"))
    } else if dynamic_shared.saturating_add(kernel.dynamic_shared_start) > MAX_SHARED {
        Err(format!("{dynamic_shared} bytes of dynamic shared memory are too many"))
    } else if params.len() < params_size {
        Err(format!("its parameters take {params_size} bytes, and {} were given", params.len()))
    } else {
        Ok(())
    }
}

fn volume(sizes: [u32; 3]) -> u64 {
    sizes.into_iter().map(u64::from).product()
}

/// Splits a linear index, in which x runs fastest.
fn coordinates(index: u64, sizes: [u32; 3]) -> [u64; 3] {
    let [width, height, _] = sizes.map(u64::from);
    [index % width, index / width % height, index / width / height]
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
