//! Failed work, failed transfers and lost devices.

use crossrhi::{ErrorKind, Place};

use super::{LEN, labelled, on_host, reads, words};
use crate::cases::gate::poison;
use crate::check::{eventually, fails};
use crate::faulty::{self, Call, INJECTED};
use crate::{Case, Pair, Target, Verdict, assert_computed_eq, require};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["mirror":
        pair(a_failed_write_is_an_error_on_every_side_until_it_is_overwritten),
        device(a_failed_transfer_leaves_its_side_stale_and_is_tried_again),
        device(a_failed_allocation_changes_nothing),
        device(the_other_sides_survive_a_lost_device),
        device(lent_memory_comes_back_from_a_lost_device),
        device(a_source_that_refuses_gives_way_to_the_next),
    ]
}

fn a_failed_write_is_an_error_on_every_side_until_it_is_overwritten(pair: &Pair) -> Verdict {
    let ((a, b), (mut mirror, mut elements)) = (pair.open()?, on_host(1)?);
    let (loan, on_a) = (mirror.lend_host(elements.clone())?, mirror.read(&a)?);
    poison(on_a.slice(4..8))?;

    fails(mirror.read_host(), ErrorKind::Cancelled, &["\"field\""]);
    fails(mirror.read(&b)?.to_vec::<u32>(), ErrorKind::Cancelled, &[]);
    eventually("the side that the poison reached is stale", || mirror.valid_sides() == [(&a).into()]);
    let refusal = mirror.take_back_host(loan).expect_err("it cannot be brought up to date");
    assert_eq!(refusal.error().kind(), ErrorKind::Cancelled);

    on_a.upload(4, &[7u32])?;
    elements[1] = 7;
    reads(&mirror, &b, &elements)?;
    assert_computed_eq!(mirror.take_back_host(refusal.into_inner())?, elements);
    Ok(())
}

fn a_failed_transfer_leaves_its_side_stale_and_is_tried_again(target: &Target) -> Verdict {
    let ((a, at_a), (b, at_b)) = (faulty::open(target)?, faulty::open(target)?);
    let (mut mirror, elements) = (labelled()?, words(1, LEN));
    mirror.overwrite(&a)?.upload(0, &elements)?;
    a.wait_idle()?;

    for faults in [&at_a, &at_b] {
        faults.fail_all(Call::Submit, ErrorKind::Driver);
    }
    // A readback may need a submission of its own, which says nothing about the copy.
    let side = mirror.read(&b);
    [&a, &b].into_iter().for_each(|device| _ = device.wait_idle());
    require(at_a.heal() + at_b.heal() > 0, "the host makes this copy alone")?;
    fails(side.and_then(|side| side.to_vec::<u32>()), ErrorKind::Driver, &[INJECTED]);
    eventually("the side is stale", || mirror.needs_sync(&b));
    assert!(mirror.is_valid(&a));

    reads(&mirror, &b, &elements)?;
    assert!(mirror.is_valid(&a) && mirror.is_valid(&b));
    Ok(())
}

fn a_failed_allocation_changes_nothing(target: &Target) -> Verdict {
    let ((device, faults), (mut mirror, elements)) = (faulty::open(target)?, on_host(1)?);
    faults.fail_all(Call::Allocate, ErrorKind::OutOfMemory);
    fails(mirror.read(&device), ErrorKind::OutOfMemory, &["\"field\"", INJECTED]);
    fails(mirror.write(&device), ErrorKind::OutOfMemory, &[INJECTED]);
    fails(mirror.overwrite(&device), ErrorKind::OutOfMemory, &[INJECTED]);
    assert_eq!((mirror.valid_sides(), mirror.transfers()), (vec![Place::Host], 0));
    faults.heal();
    reads(&mirror, &device, &elements)
}

fn the_other_sides_survive_a_lost_device(target: &Target) -> Verdict {
    let ((lost, faults), [a, b]) = (faulty::open(target)?, [target.open()?, target.open()?]);
    let (mut mirror, elements) = (labelled()?, words(1, LEN));
    mirror.overwrite(&lost)?.upload(0, &elements)?;
    reads(&mirror, &a, &elements)?;
    faults.lose();
    fails(lost.new_stream(), ErrorKind::DeviceLost, &[]);

    assert_eq!(mirror.valid_sides(), [(&a).into()]);
    fails(mirror.write(&lost), ErrorKind::DeviceLost, &[]);
    fails(mirror.overwrite(&lost), ErrorKind::DeviceLost, &[]);
    reads(&mirror, &b, &elements)?;
    reads(&mirror, Place::Host, &elements)?;
    mirror.free(&lost)?;
    drop(lost);
    faults.expect_released("the side is released");
    Ok(())
}

fn lent_memory_comes_back_from_a_lost_device(target: &Target) -> Verdict {
    let ((lost, faults), other, mut mirror) = (faulty::open(target)?, target.open()?, labelled()?);
    let loan = mirror.lend_host(words(1, LEN))?;
    mirror.write(&lost)?;
    lost.wait_idle()?;
    faults.lose();
    fails(lost.new_stream(), ErrorKind::DeviceLost, &[]);

    fails(mirror.read(&other), ErrorKind::DeviceLost, &["\"field\""]);
    let refusal = mirror.take_back_host(loan).expect_err("the only valid side is gone");
    assert_eq!(refusal.error().kind(), ErrorKind::DeviceLost);
    mirror.clear();
    assert_eq!(refusal.into_inner().recover()?, words(1, LEN));
    Ok(())
}

fn a_source_that_refuses_gives_way_to_the_next(target: &Target) -> Verdict {
    let ((first, faults), second) = (faulty::open(target)?, target.open()?);
    let (mut mirror, elements) = (labelled()?, words(1, LEN));
    mirror.overwrite(&first)?.upload(0, &elements)?;
    reads(&mirror, &second, &elements)?;
    first.wait_idle().and(second.wait_idle())?;

    faults.fail_all(Call::Submit, ErrorKind::Driver);
    reads(&mirror, Place::Host, &elements)?;
    require(faults.heal() > 0, "the host reads this memory in place")
}
