//! Counting the cache flushes and waits in AMD's command buffers, which are streams of PM4 packets.

use std::collections::BTreeMap;

use crate::buffers::Buffer;
use crate::call::{Call, Result};
use crate::kernel::Kernel;
use crate::pages;

const INDIRECT_BUFFER: u32 = 0x3f;
const EVENT_WRITE: u32 = 0x46;
const RELEASE_MEM: u32 = 0x49;
/// The no-op that is one word long, whatever its count says.
const PADDING: u32 = 0xffff_1000;
/// The GPU ignores an address's upper bits.
const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// The buffer that each of the GPU's addresses was last given to.
#[derive(Default)]
pub(crate) struct Mappings(BTreeMap<u64, u32>);

impl Mappings {
    pub(crate) fn add(&mut self, address: u64, handle: u32) {
        self.0.insert(address & ADDRESS_MASK, handle);
    }
}

/// Counts the events in the `len` words at `address`, and in the command buffers that they lead to.
pub(crate) fn count(kernel: &mut Kernel, call: Call, address: u64, len: u32) -> Result {
    for (opcode, body) in packets(&read(kernel, call, address & ADDRESS_MASK, len)?) {
        match (opcode, body) {
            (INDIRECT_BUFFER, &[low, high, control]) => {
                count(kernel, call, u64::from(high) << 32 | u64::from(low), control & 0xf_ffff)?;
            }
            (EVENT_WRITE | RELEASE_MEM, [event, ..]) => {
                event_name(event & 0x3f).into_iter().for_each(|name| kernel.count(name, 1));
            }
            _ => {}
        }
    }
    Ok(())
}

fn event_name(event: u32) -> Option<&'static str> {
    match event {
        0x07 => Some("waits for compute"),
        0x0f | 0x10 => Some("waits for graphics"),
        // Both caches together, and each one's data and metadata.
        0x14 | 0x16 | 0x2a..=0x2e => Some("colour and depth flushes"),
        _ => None,
    }
}

/// Each packet's opcode and body.
fn packets(mut words: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    std::iter::from_fn(move || {
        let header = *words.split_off_first()?;
        let has_body = header >> 30 == 3 && header != PADDING;
        let len = if has_body { (header >> 16 & 0x3fff) as usize + 1 } else { 0 };
        Some((header >> 8 & 0xff, words.split_off(..len)?))
    })
}

fn read(kernel: &Kernel, call: Call, address: u64, len: u32) -> Result<Vec<u32>> {
    // Addresses are reused, so a later start may be that of a buffer which has gone, inside this one.
    let holds = |(&start, &handle): (&u64, &u32)| {
        let Buffer { size, offset, .. } = kernel.buffers.get(call, handle).ok()?;
        (address + 4 * u64::from(len) <= start + size).then_some(offset + (address - start))
    };
    pages::read_words(kernel.mappings.0.range(..=address).rev().find_map(holds).ok_or(libc::EFAULT)?, len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packets_body_is_never_taken_for_a_header() {
        let event = 0xc000_0000 | EVENT_WRITE << 8;
        let words = [PADDING, 0xc001_1000, event, 0x2e, event, 0x07];
        let found: Vec<_> = packets(&words).filter(|(opcode, _)| *opcode == EVENT_WRITE).collect();
        assert_eq!(found, [(EVENT_WRITE, &[0x07][..])]);
    }
}
