//! The application's own slice, at any address, as one end of transfers.

use std::ops::Range;
use std::sync::Arc;

use crossrhi::{Device, ErrorKind, Event, HostBuffer, Memory, Registered, Schedule};

use super::gate::poison;
use crate::check::{MEMORIES, MIB, Modelled, eventually, fails, holds, indices, noise, refused, same_bytes};
use crate::faulty::{self, Call, INJECTED};
use crate::{Case, Target, Verdict, assert_computed_eq, cases, require};

pub(crate) fn cases() -> Vec<Case> {
    cases!["registered":
        device(a_slice_may_start_and_end_anywhere),
        device(any_part_moves_and_the_rest_stays),
        device(the_host_and_the_device_take_turns_at_the_ends),
        device(a_vec_comes_back_where_it_was),
        device(neighbours_in_one_page_do_not_meet),
        device(the_whole_pages_are_never_staged),
        device(bad_transfers_are_refused),
        device(a_failed_readback_is_not_taken_for_data),
        device(a_refused_import_gives_the_owner_back),
        device(a_dropped_slice_outlives_its_transfers),
    ]
}

/// Some bytes of whole pages of noise, so that a case chooses the address and can see the bytes around.
#[derive(Debug)]
struct Window {
    pages: Vec<u8>,
    range: Range<usize>,
    alive: Arc<()>,
}

impl Window {
    /// `len` bytes that start `skew` bytes into a page.
    fn new(skew: u64, len: u64, seed: u64) -> Self {
        let pages = noise(seed, skew + len + 2 * page());
        let start = pages.as_ptr().align_offset(page() as usize) as u64 + skew;
        Self { pages, range: indices(start..start + len), alive: Arc::default() }
    }

    fn bytes(&self) -> Vec<u8> {
        self.pages[self.range.clone()].to_vec()
    }
}

impl AsMut<[u8]> for Window {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.pages[self.range.clone()]
    }
}

fn page() -> u64 {
    HostBuffer::page_size()
}

fn open(target: &Target) -> Verdict<Device> {
    let device = target.open()?;
    require(device.info().features.pinning, "the device cannot pin memory")?;
    Ok(device)
}

fn a_slice_may_start_and_end_anywhere(target: &Target) -> Verdict {
    let (device, page, now) = (open(target)?, page(), Schedule::new());
    for skew in [0, 1, 100, page - 1] {
        for len in [0, 1, 99, page - skew, page, page + 1, 2 * page - skew, 3 * page + 7] {
            let (window, what) = (Window::new(skew, len, 1), format!("{len} bytes at {skew}"));
            let (sent, mut expected) = (window.bytes(), window.pages.clone());
            let (there, back) =
                (device.allocate(len, Memory::Device)?, Modelled::noise(&device, len, Memory::Device, 2)?);
            expected[window.range.clone()].copy_from_slice(&back.bytes);

            let mut registered = Registered::new(window, &device)?;
            registered.upload(0, &there, &now)?;
            registered.readback(&back.buffer, 0, &now)?;
            same_bytes(&registered.unregister()?.pages, &expected, &what);
            holds(&there, &sent, what)?;
        }
    }
    Ok(())
}

fn any_part_moves_and_the_rest_stays(target: &Target) -> Verdict {
    let (device, page, now) = (open(target)?, page(), Schedule::new());
    let window = Window::new(page - 100, 2 * page + 150, 1);
    let (mut host, mut rng) = (window.bytes(), fastrand::Rng::with_seed(1));
    let mut registered = Registered::new(window, &device)?;
    let edges = [0, 1, 99, 100, 101, page, 2 * page + 99, 2 * page + 100, 2 * page + 101, 2 * page + 150];
    for (seed, memory) in (2..).zip(MEMORIES) {
        let mut model = Modelled::noise(&device, 4 * page, memory, seed)?;
        for _ in 0..40 {
            let [a, b] = [(); 2].map(|()| edges[rng.usize(..edges.len())]);
            let (here, at) = (a.min(b)..a.max(b), rng.u64(..page));
            let there = at..at + here.end - here.start;
            if rng.bool() {
                registered.upload(here.start, model.buffer.slice(there), &now)?;
                model.expect(at, &host[indices(here)]);
            } else {
                registered.readback(model.buffer.slice(there.clone()), here.start, &now)?;
                host[indices(here)].copy_from_slice(&model.bytes[indices(there)]);
            }
        }
        model.verify("the device's side")?;
        same_bytes(registered.get_mut()?, &host, "the host's side");
    }
    Ok(())
}

fn the_host_and_the_device_take_turns_at_the_ends(target: &Target) -> Verdict {
    let (device, len, now) = (open(target)?, 2 * page(), Schedule::new());
    let mut registered = Registered::new(Window::new(7, len, 1), &device)?;
    let (buffer, marks) =
        (device.allocate(len, Memory::Device)?, device.buffer_from(&[9u8; 3], Memory::Device)?);
    for round in 2..5 {
        let mut expected = noise(round, len);
        registered.get_mut()?.copy_from_slice(&expected);
        for offset in [1, len - 4] {
            registered.readback(&marks, offset, &now)?;
            expected[indices(offset..offset + 3)].fill(9);
        }
        registered.upload(0, &buffer, &now)?;
        holds(&buffer, &expected, "the device's side")?;
        same_bytes(registered.get_mut()?, &expected, "the host's side");
    }
    Ok(())
}

fn a_vec_comes_back_where_it_was(target: &Target) -> Verdict {
    let (device, mut numbers) = (open(target)?, vec![0u64; 10_001]);
    let address = numbers.as_ptr();
    // Pages that were not given back could not be registered again.
    for round in 0..3 {
        let expected: Vec<u64> = (round..).take(numbers.len()).collect();
        let mut registered = Registered::new(numbers, &device)?;
        registered.readback(&device.buffer_from(&expected, Memory::Device)?, 0, &Schedule::new())?;
        numbers = registered.unregister()?;
        assert_computed_eq!((numbers.as_ptr(), &numbers), (address, &expected));
    }
    Ok(())
}

fn neighbours_in_one_page_do_not_meet(target: &Target) -> Verdict {
    let (device, len) = (open(target)?, 2 * page() + 100);
    let (source, mut parts) = (Modelled::noise(&device, 2 * len, Memory::Device, 1)?, Vec::new());
    for (index, half) in (0..).zip(vec![0u8; 2 * len as usize].leak().chunks_mut(len as usize)) {
        let mut part = Registered::<u8, _>::new(half, &device)?;
        part.readback(source.buffer.slice(index * len..(index + 1) * len), 0, &Schedule::new())?;
        parts.push(part);
    }
    for (part, expected) in parts.into_iter().zip(source.bytes.chunks(len as usize)) {
        same_bytes(part.unregister()?, expected, "one half");
    }
    Ok(())
}

fn the_whole_pages_are_never_staged(target: &Target) -> Verdict {
    let (device, window, now) = (open(target)?, Window::new(100, MIB, 1), Schedule::new());
    let (sent, buffer, before) = (window.bytes(), device.allocate(MIB, Memory::Device)?, device.counters());
    let mut registered = Registered::new(window, &device)?;
    for _ in 0..3 {
        registered.upload(0, &buffer, &now)?;
        registered.get_mut()?.fill(0);
        registered.readback(&buffer, 0, &now)?;
    }
    same_bytes(registered.get_mut()?, &sent, "the round trips");
    let (after, ends) = (device.counters(), page());
    assert_eq!(after.imports - before.imports, 1);
    assert!(after.staged_bytes - before.staged_bytes <= 6 * ends, "{before:?}, and then {after:?}");
    Ok(())
}

fn bad_transfers_are_refused(target: &Target) -> Verdict {
    let (device, other, window, now) =
        (open(target)?, target.open()?, Window::new(5, 10_000, 1), Schedule::new());
    let (bytes, own) = (window.bytes(), Modelled::noise(&device, 100, Memory::Shared, 2)?);
    let (mut registered, buffer) = (Registered::new(window, &device)?, &own.buffer);
    for offset in [9901, 10_001, u64::MAX] {
        refused(registered.upload(offset, buffer, &now), &[&offset.to_string(), "10000"]);
        refused(registered.readback(buffer, offset, &now), &[&offset.to_string(), "10000"]);
    }
    refused(registered.upload(0, buffer.slice(50..101), &now), &["50..101"]);
    refused(registered.readback(buffer.slice(50..101), 0, &now), &["50..101"]);
    refused(registered.upload(0, &other.allocate(100, Memory::Device)?, &now), &[]);
    refused(registered.upload(0, buffer, &Schedule::new().on(&other.stream()?)), &[]);
    let guard = buffer.map_mut::<u8>()?;
    refused(registered.readback(buffer, 0, &now), &["mapped"]);
    drop(guard);
    same_bytes(&registered.unregister()?.bytes(), &bytes, "the host's side");
    own.verify("the device's side")
}

fn a_failed_readback_is_not_taken_for_data(target: &Target) -> Verdict {
    let (device, page, now) = (open(target)?, page(), Schedule::new());
    let (good, bad) =
        (Modelled::noise(&device, 10, Memory::Device, 1)?, device.allocate(10, Memory::Device)?);
    poison(bad.slice(..))?;
    for offset in [0, page, 3 * page - 10] {
        let window = Window::new(100, 3 * page, 2);
        let (mut expected, mut registered) = (window.bytes(), Registered::new(window, &device)?);
        let fail = |registered: &mut Registered<u8, Window>| {
            let gate = Event::new();
            let fence = registered.readback(&good.buffer, offset, &Schedule::new().after(&gate.fence()))?;
            drop(gate);
            fails(fence.wait(), ErrorKind::Cancelled, &[]);
            fails(registered.get_mut(), ErrorKind::Cancelled, &[]);
            Verdict::Ok(())
        };
        fails(
            registered.readback(&bad, offset, &now).and_then(|fence| fence.wait()),
            ErrorKind::Cancelled,
            &[],
        );
        fail(&mut registered)?;
        registered.readback(&good.buffer, offset, &now)?;
        expected[indices(offset..offset + 10)].copy_from_slice(&good.bytes);
        same_bytes(registered.get_mut()?, &expected, "after a readback that worked");

        fail(&mut registered)?;
        let refusal = registered.unregister().expect_err("some bytes are in doubt");
        same_bytes(&refusal.into_inner().reclaim()?.bytes(), &expected, "the reclaimed bytes");
    }
    Ok(())
}

fn a_refused_import_gives_the_owner_back(target: &Target) -> Verdict {
    let ((device, faults), window) = (faulty::open(target)?, Window::new(1, 3 * page(), 1));
    require(device.info().features.pinning, "the device cannot pin memory")?;
    let bytes = window.bytes();
    faults.fail_all(Call::Import, ErrorKind::OutOfMemory);
    let refusal = Registered::new(window, &device).expect_err("the import fails");
    assert!(refusal.to_string().contains(INJECTED), "{refusal}");
    faults.heal();

    let buffer = device.allocate(3 * page(), Memory::Device)?;
    Registered::new(refusal.into_inner(), &device)?.upload(0, &buffer, &Schedule::new())?;
    holds(&buffer, &bytes, "the second try")
}

fn a_dropped_slice_outlives_its_transfers(target: &Target) -> Verdict {
    let (device, window, gate) = (open(target)?, Window::new(9, 3 * page(), 1), Event::new());
    let (bytes, alive) = (window.bytes(), window.alive.clone());
    let (buffer, mut registered) =
        (device.allocate(3 * page(), Memory::Device)?, Registered::new(window, &device)?);
    let fence = registered.upload(0, &buffer, &Schedule::new().after(&gate.fence()))?;
    drop(registered);
    assert!(!fence.is_done() && Arc::strong_count(&alive) == 2, "the owner was dropped under its transfer");
    gate.signal();
    holds(&buffer, &bytes, "the upload")?;
    eventually("the owner is dropped", || device.wait_idle().is_ok() && Arc::strong_count(&alive) == 1);
    Ok(())
}
