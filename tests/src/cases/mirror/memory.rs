//! Setting a side by copying, adopting and lending.

use std::sync::Arc;

use crossrhi::{HostBuffer, Memory, Mirror, Pinned, Place};

use super::{LEN, SIZE, bytes, labelled, on_host, reads, words};
use crate::check::{MEMORIES, eventually, holds, refused};
use crate::{Case, Pair, Target, Verdict, assert_computed_eq, require};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["mirror":
        pair(lent_memory_comes_back_up_to_date),
        device(a_copied_source_stays_the_callers),
        device(adopted_memory_is_used_in_place),
        device(lent_memory_outlives_the_mirror),
        device(two_mirrors_can_borrow_one_buffer),
        device(a_refused_call_changes_nothing_and_gives_the_memory_back),
        device(two_sides_cannot_be_one_memory),
    ]
}

fn lent_memory_comes_back_up_to_date(pair: &Pair) -> Verdict {
    let ((a, b), mut mirror) = (pair.open()?, labelled()?);
    for memory in MEMORIES {
        let mut elements = words(1, LEN);
        let owner = elements.clone().into_boxed_slice();
        let (address, lent) = (owner.as_ptr(), b.allocate(SIZE, memory)?);
        mirror.lend(&lent)?;
        let loan = mirror.lend_host(owner)?;
        assert!(mirror.is_lent(Place::Host) && mirror.is_lent(&b) && !mirror.is_lent(&a));

        mirror.write(&a)?.upload(8, &[7u32])?;
        elements[2] = 7;
        holds(&mirror.take_back(&b)?, bytes(&elements), "the buffer that came back")?;
        holds(&lent, bytes(&elements), "the lender's own handle")?;
        let owner = mirror.take_back_host(loan)?;
        assert_computed_eq!((owner.as_ptr(), &*owner), (address, &*elements));

        lent.upload(0, &[9u32])?;
        assert!(!mirror.is_lent(Place::Host) && !mirror.is_lent(&b));
        assert_eq!(mirror.valid_sides(), [(&a).into()]);
        reads(&mirror, &b, &elements)?;
        reads(&mirror, Place::Host, &elements)?;
    }
    Ok(())
}

fn a_copied_source_stays_the_callers(target: &Target) -> Verdict {
    let (device, (mut mirror, _), elements) = (target.open()?, on_host(1)?, words(2, LEN + 2));
    let src = device.buffer_from(&elements, Memory::Upload)?;
    mirror.set(src.slice(4..4 + SIZE))?;
    src.upload(4, &[7u32])?;
    assert_eq!((mirror.valid_sides(), mirror.transfers()), (vec![(&device).into()], 0));
    reads(&mirror, Place::Host, &elements[1..=LEN])
}

fn adopted_memory_is_used_in_place(target: &Target) -> Verdict {
    let (device, first, second) = (target.open()?, words(1, LEN), words(2, LEN));
    let addresses = [first.as_ptr(), second.as_ptr()];
    let mut mirror = Mirror::from(first);
    assert_eq!(mirror.read_host()?.as_ptr(), addresses[0]);

    let buffer = device.buffer_from(&words(3, LEN), Memory::Readback)?;
    mirror.adopt(buffer)?;
    assert!(mirror.read(&device)?.memory() == Memory::Readback && !mirror.is_lent(&device));
    reads(&mirror, Place::Host, &words(3, LEN))?;

    mirror.adopt_host(second)?;
    assert_eq!(mirror.read_host()?.as_ptr(), addresses[1]);
    reads(&mirror, &device, &words(2, LEN))?;
    drop(mirror);
    eventually("the adopted buffer is freed", || device.memory_usage().buffers == 0);
    Ok(())
}

/// Elements whose owner is seen to be dropped.
struct Counted(Vec<u32>, #[expect(dead_code, reason = "it is there to be counted")] Arc<()>);

impl AsRef<[u32]> for Counted {
    fn as_ref(&self) -> &[u32] {
        &self.0
    }
}

impl AsMut<[u32]> for Counted {
    fn as_mut(&mut self) -> &mut [u32] {
        &mut self.0
    }
}

fn lent_memory_outlives_the_mirror(target: &Target) -> Verdict {
    let (device, mut mirror, alive) = (target.open()?, labelled()?, Arc::new(()));
    let buffer = device.allocate(SIZE, Memory::Device)?;
    mirror.lend(&buffer)?;
    let loan = mirror.lend_host(Counted(words(1, LEN), alive.clone()))?;
    mirror.read(&device)?;
    let Err(refusal) = loan.recover() else { panic!("the owner came back from a mirror that uses it") };

    drop(mirror);
    assert_eq!(Arc::strong_count(&alive), 2);
    assert_eq!(refusal.into_inner().recover()?.0, words(1, LEN));
    assert_eq!(Arc::strong_count(&alive), 1);
    holds(&buffer, bytes(&words(1, LEN)), "the lent buffer")
}

fn two_mirrors_can_borrow_one_buffer(target: &Target) -> Verdict {
    let (device, (mut first, elements), mut second) = (target.open()?, on_host(1)?, labelled()?);
    second.lend(&first.read(&device)?)?;
    reads(&second, Place::Host, &elements)?;
    first.set_host(&[7; LEN])?;
    first.read(&device)?;
    reads(&second, Place::Host, &[7; LEN])
}

fn a_refused_call_changes_nothing_and_gives_the_memory_back(target: &Target) -> Verdict {
    let (device, (mut mirror, elements)) = (target.open()?, on_host(1)?);
    let (short, fitting) =
        (device.allocate(SIZE - 1, Memory::Device)?, device.allocate(SIZE, Memory::Device)?);
    let (counts, sizes) = (["\"field\"", "1000", "1001"], ["\"field\"", "4003", "4004"]);
    refused(mirror.set_host(&[0; LEN - 1]), &counts);
    refused(mirror.adopt_host(vec![0; LEN - 1]), &counts);
    refused(mirror.lend_host([0; LEN - 1]), &counts);
    refused(mirror.set(&short), &sizes);
    refused(mirror.set(short.slice(..SIZE)), &sizes);
    refused(mirror.lend(&short), &sizes);
    assert_eq!(mirror.adopt(short).expect_err("it is short").into_inner().size(), SIZE - 1);
    assert_eq!(mirror.adopt_host(vec![7]).expect_err("it is short").into_inner(), [7]);
    refused(mirror.take_back(&device), &["not lent"]);
    refused(mirror.free(Place::Host), &["only valid side"]);
    assert_eq!(mirror.valid_sides(), [Place::Host]);
    reads(&mirror, Place::Host, &elements)?;

    mirror.lend(&fitting)?;
    let (loan, mut other) = (mirror.lend_host(elements.clone())?, labelled()?);
    let lent = ["\"field\"", "take it back"];
    refused(mirror.lend(&fitting), &lent);
    refused(mirror.adopt(fitting), &lent);
    refused(mirror.free(&device), &lent);
    refused(mirror.adopt_host(vec![0; LEN]), &lent);
    refused(mirror.free(Place::Host), &lent);
    assert_eq!(mirror.lend_host([7; LEN]).expect_err("it is lent").into_inner(), [7; LEN]);
    refused(mirror.take_back_host(other.lend_host(vec![0; LEN])?), &["not the loan's"]);

    assert_eq!(mirror.take_back_host(loan)?, elements);
    refused(mirror.take_back(&device), &["no side is valid"]);
    assert!(mirror.is_lent(&device));
    Ok(())
}

fn two_sides_cannot_be_one_memory(target: &Target) -> Verdict {
    let ([a, b], size) = ([target.open()?, target.open()?], HostBuffer::page_size());
    require(a.info().features.pinning, "the device cannot pin memory")?;
    let (pinned, mut mirror) =
        (Pinned::new(HostBuffer::new(size)?, &[&a, &b])?, Mirror::<u8>::new(size as usize)?);
    mirror.lend(pinned.buffer(&a)?)?;
    refused(mirror.lend(pinned.buffer(&b)?), &["alias", a.selector()]);

    // A write through an alias is a write to the side.
    assert_eq!(mirror.read_host()?[0], 0);
    pinned.buffer(&b)?.upload(0, &[7u8])?;
    assert_eq!(mirror.read_host()?[0], 7);
    Ok(())
}
