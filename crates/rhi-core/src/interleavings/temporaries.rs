//! A new buffer in the memory of a dropped one that its stream still uses.

use super::{both, check, filling};
use crate::Memory;

#[test]
fn a_reserved_buffer_never_shows_the_old_bytes_whichever_use_comes_first() {
    check(|card| {
        let device = card.open()?;
        let stream = device.new_stream()?;
        stream.submit(&filling(&[&device.allocate(2, Memory::Shared)?], 7)?)?;
        let new = device.allocate(2, Memory::Shared)?;
        let (_, seen) = both(|| stream.submit(&filling(&[&new], 8)?), || new.to_vec::<u8>())?;
        assert!(seen == [0, 0] || seen == [8, 8], "{seen:?}");
        stream.wait_idle()?;
        assert_eq!(new.to_vec::<u8>()?, [8, 8]);
        Ok(())
    });
}

#[test]
fn two_new_buffers_never_get_the_same_memory() {
    check(|card| {
        let device = card.open()?;
        let stream = device.new_stream()?;
        let temporary = |value: u8| {
            let buffer = device.allocate(2, Memory::Shared)?;
            stream.submit(&filling(&[&buffer], value)?).map(|_| buffer)
        };
        drop(temporary(7)?);
        let (a, b) = both(|| temporary(8), || temporary(9))?;
        assert_eq!((a.to_vec::<u8>()?, b.to_vec::<u8>()?), (vec![8, 8], vec![9, 9]));
        Ok(())
    });
}
