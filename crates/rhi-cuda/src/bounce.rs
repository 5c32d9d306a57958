//! Copies from host memory to host memory, by way of the card.
//!
//! The driver makes such a copy before its call returns, and so first waits for all earlier work of the stream.
//! A copy to the card and one from it are both asynchronous.

use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;
use rhi_core::Result;

use crate::context::Context;
use crate::driver::CUdeviceptr;
use crate::lower::{Copy, Endpoint};
use crate::memory::{Block, Kind};

/// The size of the scratch memory. The driver takes no less for an allocation of its own.
const PIECE: usize = 2 << 20;

/// One stream's scratch memory on the card, with the last submission that uses it.
#[derive(Default)]
pub(crate) struct Bounce(Mutex<Option<(Block, u64)>>);

impl Bounce {
    /// The scratch memory, which lives until the submission `value` has ended.
    pub(crate) fn lend(&self, context: &Arc<Context>, value: u64) -> Result<CUdeviceptr> {
        let mut scratch = self.0.lock();
        let block = match scratch.take() {
            Some((block, _)) => block,
            None => Block::new(context, Kind::Device, PIECE as u64)?,
        };
        Ok(scratch.insert((block, value)).0.address)
    }

    /// Frees the scratch memory, unless a submission after `reached` uses it.
    pub(crate) fn trim(&self, reached: u64) {
        // Freeing may block, so it happens outside the lock.
        let unused = self.0.lock().take_if(|(_, last_use)| *last_use <= reached);
        drop(unused);
    }
}

pub(crate) fn is_needed(copy: &Copy) -> bool {
    !copy.src.host.is_null() && !copy.dst.host.is_null()
}

/// The copies to and from `scratch` that make `copy`, if they run in order. Each takes whole rows, or a part of one.
pub(crate) fn steps(copy: Copy, scratch: CUdeviceptr) -> impl Iterator<Item = Copy> {
    let rows = (PIECE / copy.width).max(1);
    let corners =
        (0..copy.height).step_by(rows).flat_map(move |y| (0..copy.width).step_by(PIECE).map(move |x| (x, y)));
    corners.flat_map(move |(x, y)| {
        let (width, height) = (PIECE.min(copy.width - x), rows.min(copy.height - y));
        let [src, dst] = [copy.src, copy.dst].map(|end| end.after(y * end.pitch + x));
        let card = Endpoint { address: scratch, host: ptr::null_mut(), context: None, pitch: width };
        [Copy { src, dst: card, width, height }, Copy { src: card, dst, width, height }]
    })
}
