//! Bytes that show whether a copy has arrived.

use anyhow::{Result, bail};
use crossrhi::Buffer;
use fastrand::Rng;

/// The host holds this much of the data at a time, whatever the size of the copy.
const PIECE: u64 = 1 << 20;

/// `size` bytes that `seed` determines, as pieces with their offsets. No byte is zero, so even a copy
/// of one byte differs from fresh memory.
pub(crate) fn noise(size: u64, seed: u64) -> impl Iterator<Item = (u64, Vec<u8>)> {
    let mut rng = Rng::with_seed(seed);
    (0..size).step_by(PIECE as usize).map(move |offset| {
        let mut piece = vec![0; PIECE.min(size - offset) as usize];
        rng.fill(&mut piece);
        piece.iter_mut().for_each(|byte| *byte = (*byte).max(1));
        (offset, piece)
    })
}

pub(crate) fn write_noise(buffer: &Buffer, seed: u64) -> crossrhi::Result<()> {
    noise(buffer.size(), seed).try_for_each(|(offset, piece)| buffer.upload(offset, &piece))
}

/// Returns how many bytes were compared.
pub(crate) fn check_noise(buffer: &Buffer, seed: u64) -> Result<u64> {
    let (mut found, mut compared) = (Vec::new(), 0);
    for (offset, sent) in noise(buffer.size(), seed) {
        found.resize(sent.len(), 0u8);
        buffer.readback(offset, &mut found)?;
        if found != sent {
            let at = found.iter().zip(&sent).take_while(|(a, b)| a == b).count();
            bail!(
                "byte {} arrived as {:#04x}, but {:#04x} was sent",
                offset + at as u64,
                found[at],
                sent[at]
            );
        }
        compared += sent.len() as u64;
    }
    Ok(compared)
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_byte_is_found_and_named() {
        let size = 2 * PIECE + 3;
        let buffer = crossrhi::open("cpu").unwrap().allocate(size, crossrhi::Memory::Device).unwrap();
        for at in [0, PIECE, size - 1] {
            write_noise(&buffer, 7).unwrap();
            assert_eq!(check_noise(&buffer, 7).unwrap(), size);
            buffer.upload(at, &[0u8]).unwrap();
            let error = check_noise(&buffer, 7).unwrap_err().to_string();
            assert!(error.starts_with(&format!("byte {at} arrived as 0x00")), "{error}");
        }
    }
}
