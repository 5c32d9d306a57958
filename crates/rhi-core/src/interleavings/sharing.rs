//! Two devices on one card, which import each other's memory and share timelines.

use super::{Card, both, check_on, filling, let_go};
use crate::{Buffer, Fence, Memory, Result};

/// Has the device of `src` copy it to a new buffer, on a stream of its own.
fn read_on_stream(src: &Buffer) -> Result<(Fence, Buffer)> {
    let (dst, mut list) = (src.device().allocate(1, Memory::Shared)?, src.device().command_list());
    list.copy(src, &dst)?;
    Ok((src.device().new_stream()?.submit(&list)?, dst))
}

#[test]
fn threads_that_share_one_buffer_import_it_once() {
    check_on(Card::shared, |card| {
        let ((_, [a]), other) = (card.with_buffers()?, card.open()?);
        let (first, second) = both(|| a.share(&other), || a.share(&other))?;
        assert_eq!((card.imports(), first.to_vec::<u8>()?, second.to_vec::<u8>()?), (1, vec![1], vec![1]));
        Ok(())
    });
}

#[test]
fn an_import_goes_before_its_memory_whichever_side_is_dropped_first() {
    check_on(Card::shared, |card| {
        let ((owner, [a]), other) = (card.with_buffers()?, card.open()?);
        let fence = other.stream()?.submit(&filling(&[&a.share(&other)?], 7)?)?;
        both(move || let_go((a, owner)), move || let_go(other))?;
        fence.wait()?;
        assert_eq!(card.written(), [7]);
        Ok(())
    });
}

#[test]
fn two_waiters_on_a_shared_timeline_both_see_the_write() {
    check_on(Card::shared, |card| {
        let ((owner, [a]), other) = (card.with_buffers()?, card.open()?);
        let alias = a.share(&other)?;
        let written = owner.stream()?.submit(&filling(&[&a], 7)?)?;
        let ((_, first), (_, second)) = both(|| read_on_stream(&alias), || read_on_stream(&alias))?;
        assert!(written.has_ended() || card.semaphores() > 0, "the host waited in place of the driver");
        assert_eq!((first.to_vec::<u8>()?, second.to_vec::<u8>()?), (vec![7], vec![7]));
        Ok(())
    });
}

#[test]
fn devices_that_wait_for_each_other_at_once_do_not_deadlock() {
    check_on(Card::shared, |card| {
        let ((first, [a]), (second, [b])) = (card.with_buffers()?, card.with_buffers()?);
        let pass = |own: &Buffer, other, value| {
            own.device().stream()?.submit(&filling(&[own], value)?)?;
            read_on_stream(&own.share(other)?)?.1.to_vec::<u8>()
        };
        assert_eq!(both(|| pass(&a, &second, 7), || pass(&b, &first, 8))?, (vec![7], vec![8]));
        Ok(())
    });
}

#[test]
fn work_on_a_shared_timeline_ends_when_the_card_is_lost() {
    check_on(Card::shared, |card| {
        let ((owner, [a]), other) = (card.with_buffers()?, card.open()?);
        let alias = a.share(&other)?;
        owner.stream()?.submit(&filling(&[&a], 7)?)?;
        let lose = || {
            card.lose();
            Ok(())
        };
        let (outcome, ()) = both(|| Ok(read_on_stream(&alias).and_then(|(fence, _)| fence.wait())), lose)?;
        assert!(outcome.is_err() || card.written() == [7, 7], "it ended well with no run");
        Ok(())
    });
}
