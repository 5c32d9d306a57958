//! Each access makes the transfers that it must, and no others.

use std::thread;
use std::time::Duration;

use crossrhi::{BufferDesc, Device, ErrorKind, Memory, Mirror, MirrorDesc, Place, Route, plan};

use super::{LEN, SIZE, bytes, labelled, on_host, reads, words};
use crate::cases::gate::{hold, submit};
use crate::check::{MIB, eventually, fails, holds, refused};
use crate::{Case, Pair, Target, Verdict, assert_computed_eq, require};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["mirror":
        pair(ten_reads_after_one_write_make_one_transfer),
        pair(device_access_does_not_wait_for_held_work),
        device(the_source_is_the_valid_side_that_the_planner_finds_cheapest),
        device(write_access_syncs_and_overwrite_access_does_not),
        device(sides_are_allocated_at_first_use),
        device(reading_with_no_valid_side_is_refused),
        device(the_host_is_preferred_to_a_side_that_needs_two_steps),
        device(a_side_that_is_still_arriving_is_not_the_source),
        device(a_live_host_guard_keeps_its_elements),
        device(threads_that_read_at_once_share_the_transfers),
        device(a_blocked_host_read_holds_up_no_other_thread),
        device(a_mirror_may_be_empty_but_not_larger_than_memory),
    ]
}

fn ten_reads_after_one_write_make_one_transfer(pair: &Pair) -> Verdict {
    let ((a, b), mut mirror) = (pair.open()?, labelled()?);
    let places = [Place::Host, (&a).into(), (&b).into()];
    let traffic = || [&a, &b].map(|device| (device.counters().submissions, device.counters().staged_bytes));
    for (seed, written) in (0..).zip(&places) {
        let elements = words(seed, LEN);
        match written {
            Place::Device(device) => mirror.overwrite(device)?.upload(0, &elements)?,
            _ => mirror.overwrite_host()?.copy_from_slice(&elements),
        }
        assert_eq!(mirror.valid_sides(), std::slice::from_ref(written));
        for place in places.iter().filter(|place| *place != written) {
            let before = mirror.transfers();
            assert!(mirror.needs_sync(place.clone()));
            reads(&mirror, place.clone(), &elements)?;
            assert!(mirror.is_valid(place.clone()) && !mirror.needs_sync(place.clone()));

            // The devices' own counters show a transfer that the mirror does not own up to.
            let quiet = a.wait_idle().and(b.wait_idle()).map(|()| traffic())?;
            for _ in 1..10 {
                match place {
                    Place::Device(device) => drop(mirror.read(device)?),
                    _ => drop(mirror.read_host()?),
                }
            }
            a.wait_idle().and(b.wait_idle())?;
            assert_eq!((mirror.transfers() - before, traffic()), (1, quiet), "from {written} to {place}");
        }
        assert_eq!(mirror.valid_sides(), places);
    }
    Ok(())
}

fn device_access_does_not_wait_for_held_work(pair: &Pair) -> Verdict {
    let ((a, b), len) = (pair.open()?, MIB as usize / 2 + 1);
    let (mut mirror, mut elements) = (Mirror::new(len)?, words(1, len));
    let on_a = mirror.overwrite(&a)?;
    let (event, held) = hold(&a, |list| list.fill(&on_a, 7u32))?;

    let early = b.allocate(on_a.size(), Memory::Device)?;
    crossrhi::copy(&mirror.read(&b)?, &early)?;
    mirror.set_host(&elements)?;
    mirror.write(&a)?.upload(0, &[9u32])?;
    let on_b = mirror.read(&b)?;
    assert!(!held.is_done() && mirror.is_valid(&b));

    event.signal();
    elements[0] = 9;
    holds(&early, bytes(&vec![7; len]), "what was read before the host's write")?;
    holds(&on_b, bytes(&elements), "what was read after it")
}

/// A transfer that is held up at its destination keeps its source busy, which shows the choice.
fn the_source_is_the_valid_side_that_the_planner_finds_cheapest(target: &Target) -> Verdict {
    let (others, dst) = ([crossrhi::open("cpu+staged")?, crossrhi::open("cpu+staged")?], target.open()?);
    for kinds in [[Memory::Device, Memory::Shared], [Memory::Shared, Memory::Device]] {
        let (mut mirror, elements) = (labelled()?, words(1, LEN));
        let (on_dst, spare) = (mirror.overwrite(&dst)?, dst.allocate(SIZE, Memory::Device)?);
        let sides = [others[0].allocate(SIZE, kinds[0])?, others[1].buffer_from(&elements, kinds[1])?];
        sides.iter().try_for_each(|side| mirror.lend(side))?;
        reads(&mirror, &others[0], &elements)?;
        others.iter().try_for_each(Device::wait_idle)?;

        let costs = [plan(&sides[0], &on_dst)?.estimate(), plan(&sides[1], &on_dst)?.estimate()];
        let (cheap, dear) = if costs[1] < costs[0] { (1, 0) } else { (0, 1) };
        require(costs[0] != costs[1], "the planner finds the sources equally cheap")?;
        let (event, _) = hold(&dst, |list| list.copy(&on_dst, &spare))?;
        mirror.read(&dst)?;
        let [blocked, free] =
            [cheap, dear].map(|index| submit(&others[index], |list| list.zero(&sides[index])));
        free?.wait_timeout(Duration::from_secs(30))?;
        assert!(!blocked?.is_done(), "the estimates were {costs:?}");
        event.signal();
        holds(&on_dst, bytes(&elements), "the destination")?;
    }
    Ok(())
}

fn the_host_is_preferred_to_a_side_that_needs_two_steps(target: &Target) -> Verdict {
    let ([a, b], (mirror, elements)) = ([target.open()?, target.open()?], on_host(1)?);
    let on_a = mirror.read(&a)?;
    let route = plan(&on_a, &b.allocate(SIZE, Memory::Device)?)?.route();
    require(route != Route::Direct, "these devices copy in one step")?;
    let before = a.wait_idle().map(|()| a.counters())?;
    reads(&mirror, &b, &elements)?;
    assert_eq!(a.counters(), before);
    Ok(())
}

fn write_access_syncs_and_overwrite_access_does_not(target: &Target) -> Verdict {
    let (device, (mut mirror, mut elements)) = (target.open()?, on_host(1)?);
    holds(&mirror.write(&device)?, bytes(&elements), "after write access")?;
    assert_eq!((mirror.valid_sides(), mirror.transfers()), (vec![(&device).into()], 1));

    let old = elements.clone();
    (mirror.write_host()?[3], elements[3]) = (5, 5);
    assert_eq!((mirror.valid_sides(), mirror.transfers()), (vec![Place::Host], 2));

    holds(&mirror.overwrite(&device)?, bytes(&old), "after overwrite access")?;
    assert_eq!(mirror.valid_sides(), [(&device).into()]);
    assert_computed_eq!(mirror.overwrite_host()?, elements);
    assert_eq!((mirror.valid_sides(), mirror.transfers()), (vec![Place::Host], 2));
    Ok(())
}

fn sides_are_allocated_at_first_use(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut mirror = Mirror::<u32>::new_with(&MirrorDesc::new(LEN).label("field").memory(Memory::Shared))?;
    assert_eq!(mirror.overwrite_host()?, [0; LEN]);
    assert!(mirror.needs_sync(&device) && !mirror.is_valid(&device) && !mirror.is_lent(&device));
    assert_eq!(device.memory_usage().buffers, 0);

    let side = mirror.overwrite(&device)?;
    assert_eq!((side.size(), side.memory(), side.label()), (SIZE, Memory::Shared, Some("field")));
    holds(&side, &[0; SIZE as usize], "a new side")?;
    let used = device.memory_usage().buffers;
    mirror.write_host()?;
    drop((mirror.read(&device)?, side));
    assert_eq!(device.memory_usage().buffers, used);

    mirror.free(&device)?;
    eventually("the side is freed", || device.memory_usage().buffers == 0);

    let side = Mirror::<u32>::new_with(&MirrorDesc::new(LEN).exportable())?.overwrite(&device)?;
    let exportable = device.allocate_with(&BufferDesc::new(SIZE, Memory::Device).exportable())?;
    assert_eq!(side.export_kinds(), exportable.export_kinds());
    Ok(())
}

fn reading_with_no_valid_side_is_refused(target: &Target) -> Verdict {
    let (device, mut mirror) = (target.open()?, labelled()?);
    for _ in ["new", "cleared"] {
        let words = ["\"field\"", "no side is valid"];
        refused(mirror.read(&device), &[words[0], words[1], device.selector()]);
        refused(mirror.write(&device), &words);
        refused(mirror.read_host(), &[words[0], words[1], "host"]);
        refused(mirror.write_host(), &words);
        assert!(mirror.valid_sides().is_empty() && !mirror.needs_sync(&device));
        assert_eq!((device.memory_usage().buffers, mirror.transfers()), (0, 0));
        mirror.set_host(&[1; LEN])?;
        mirror.clear();
    }
    Ok(())
}

fn a_side_that_is_still_arriving_is_not_the_source(target: &Target) -> Verdict {
    let ([a, b, c], mut mirror) = ([target.open()?, target.open()?, target.open()?], labelled()?);
    // The side on `a` comes first, and so would win a tie.
    let (on_a, spare) = (mirror.overwrite(&a)?, a.allocate(SIZE, Memory::Device)?);
    let (event, _) = hold(&a, |list| list.copy(&on_a, &spare))?;
    let elements = words(1, LEN);
    mirror.overwrite(&b)?.upload(0, &elements)?;
    mirror.read(&a)?;

    reads(&mirror, &c, &elements)?;
    reads(&mirror, Place::Host, &elements)?;
    event.signal();
    reads(&mirror, &a, &elements)
}

fn a_live_host_guard_keeps_its_elements(target: &Target) -> Verdict {
    let (device, (mirror, elements)) = (target.open()?, on_host(1)?);
    let (first, second) = (mirror.read_host()?, mirror.read_host()?);
    mirror.read(&device)?.upload(0, &[7u32; LEN])?;
    refused(mirror.read_host(), &["\"field\"", "guard"]);
    assert!(*first == elements && *second == elements);
    drop((first, second));
    reads(&mirror, Place::Host, &[7; LEN])
}

fn threads_that_read_at_once_share_the_transfers(target: &Target) -> Verdict {
    let ([a, b], mut mirror) = ([target.open()?, target.open()?], labelled()?);
    for round in 1..=10 {
        let elements = words(round, LEN);
        mirror.overwrite(&a)?.upload(0, &elements)?;
        thread::scope(|scope| {
            let places = [Place::Host, (&b).into(), Place::Host, (&b).into()];
            let threads = places.map(|place| scope.spawn(|| reads(&mirror, place, &elements)));
            threads.into_iter().try_for_each(|thread| thread.join().expect("the elements are right"))
        })?;
        assert_eq!(mirror.transfers(), 2 * round);
    }
    Ok(())
}

fn a_blocked_host_read_holds_up_no_other_thread(target: &Target) -> Verdict {
    let ([a, b], mut mirror) = ([target.open()?, target.open()?], labelled()?);
    let on_a = mirror.overwrite(&a)?;
    let (event, _) = hold(&a, |list| list.fill(&on_a, 7u32))?;
    thread::scope(|scope| {
        let reader = scope.spawn(|| reads(&mirror, Place::Host, &[7; LEN]));
        thread::sleep(Duration::from_millis(20));
        mirror.read(&b)?;
        assert!(mirror.needs_sync(Place::Host) && !mirror.is_lent(Place::Host));
        event.signal();
        reader.join().expect("the elements are right")
    })
}

fn a_mirror_may_be_empty_but_not_larger_than_memory(target: &Target) -> Verdict {
    let ([a, b], mut empty) = ([target.open()?, target.open()?], Mirror::from(Vec::<u32>::new()));
    reads(&empty, &a, &[])?;
    empty.set(&b.allocate(0, Memory::Device)?)?;
    assert!(empty.is_empty() && empty.valid_sides() == [(&b).into()]);
    reads(&empty, &a, &[])?;
    reads(&empty, Place::Host, &[])?;

    fails(Mirror::<u64>::new(usize::MAX / 8), ErrorKind::OutOfMemory, &["address space"]);
    let mut huge = Mirror::<u8>::new(isize::MAX as usize)?;
    fails(huge.overwrite(&a), ErrorKind::OutOfMemory, &["max_buffer_size"]);
    fails(huge.overwrite_host(), ErrorKind::OutOfMemory, &["host"]);
    assert!(huge.valid_sides().is_empty());
    Ok(())
}
