//! The `unsafe` code of lists and programs, in forms that are small enough for Miri.

use crate::interleavings::Card;
use crate::{Memory, Result};

#[test]
fn a_list_that_changes_leaves_its_submitted_program_alone() -> Result<()> {
    let (device, [a, b]) = Card::default().with_buffers()?;
    let (stream, mut list, gate) = (device.new_stream()?, device.command_list(), crate::Event::new());
    list.copy(&a, &b)?;
    stream.submit_with(&list, &crate::SubmitDesc::new().after(&gate.fence()))?;
    list.fill(&a, 7u8)?;
    let c = device.allocate(1, Memory::Shared)?;
    list.clear();
    list.copy(&b, &c)?;
    stream.submit(&list)?;
    gate.signal();
    assert_eq!([a.to_vec::<u8>()?, b.to_vec()?, c.to_vec()?], [[1]; 3]);
    Ok(())
}

#[test]
fn programs_fences_and_buffers_are_reused_from_frame_to_frame() -> Result<()> {
    let (device, [mut last]) = Card::default().with_buffers()?;
    let stream = device.new_stream()?;
    for frame in 0..6 {
        let (next, mut list) = (device.allocate(1, Memory::Shared)?, device.command_list());
        list.update(&[9u8], &next)?;
        list.copy(&last, &next)?;
        let fence = stream.submit(&list)?;
        drop(list);
        last = next;
        if frame % 2 == 0 {
            fence.wait()?;
        }
    }
    assert_eq!(last.to_vec::<u8>()?, [1]);
    Ok(())
}
