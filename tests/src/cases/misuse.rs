//! Safe code at its worst: odd types, panics, leaks, and calls from inside callbacks and destructors.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::{mem, thread};

use crossrhi::{
    Buffer, CopyDesc, Device, ErrorKind, Event, HostBuffer, Memory, Mirror, Pinned, Registered, Result,
    Route, Schedule, Ticket, UploadBatch, copy, copy_with, cpu,
};
use parking_lot::Mutex;

use super::gate::{hold, submit, submit_after};
use crate::check::{Aligned, KIB, MEMORIES, Modelled, fails, holds, noise, refused, same_bytes};
use crate::{Case, Target, Verdict, assert_computed, cases, require};

pub(crate) fn cases() -> Vec<Case> {
    cases!["misuse":
        device(elements_of_no_size_are_refused_or_move_nothing),
        device(elements_are_never_lent_misaligned),
        device(an_upload_closure_can_submit_copy_and_drop),
        device(the_destructor_of_an_upload_closure_cannot_wait_for_its_upload),
        device(the_destructor_of_a_lent_owner_cannot_wait_for_its_copy),
        device(the_destructor_of_a_kernel_cannot_wait_for_its_dispatch).only("cpu"),
        device(an_owner_that_panics_harms_no_work),
        device(a_ticket_can_be_polled_by_its_waker),
        device(a_mapping_of_one_buffer_can_be_lent_as_another).only("cpu"),
        device(forgetting_anything_only_leaks).leaks().per_model(),
    ]
}

const SIZE: u64 = 256 * KIB;

/// Reads a buffer back when it is dropped, and reports how that went.
struct Reader(Buffer, Sender<Result<Vec<u8>>>);

impl Reader {
    fn of(buffer: &Buffer) -> (Self, Receiver<Result<Vec<u8>>>) {
        let (sender, receiver) = mpsc::channel();
        (Self(buffer.clone(), sender), receiver)
    }

    /// For a closure to call, so that it owns all of the reader.
    fn mark(&self) -> u8 {
        1
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.1.send(self.0.to_vec());
    }
}

#[track_caller]
fn report<T>(receiver: &Receiver<T>) -> T {
    receiver.recv_timeout(Duration::from_secs(60)).expect("the callback neither hangs nor is lost")
}

/// Pages to lend, with something else that goes when they do.
struct Owner<T>(HostBuffer, T);

impl<T> AsMut<[u8]> for Owner<T> {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

fn open_pinning(target: &Target) -> Verdict<Device> {
    let device = target.open()?;
    require(device.info().features.pinning, "the device cannot pin memory").map(|()| device)
}

fn elements_of_no_size_are_refused_or_move_nothing(target: &Target) -> Verdict {
    let device = target.open()?;
    let modelled = Modelled::noise(&device, 64, Memory::Shared, 1)?;
    let (buffer, mut nothing, now) = (&modelled.buffer, vec![(); usize::MAX], Schedule::new());
    buffer.upload(64, &nothing)?;
    buffer.readback(64, &mut nothing)?;
    submit(&device, |list| list.update(&nothing, buffer.slice(..0)))?.wait()?;
    assert_eq!(device.buffer_from(&nothing, Memory::Device)?.size(), 0);

    refused(buffer.map::<()>(), &["no size"]);
    refused(buffer.slice(..0).map_mut::<[u64; 0]>(), &["no size"]);
    refused(buffer.to_vec::<()>(), &["no size"]);
    refused(buffer.readback_async_with::<()>(&now), &["no size"]);
    refused(
        device.upload_with(UploadBatch::new().write_with(buffer, |_, _: &mut [()]| ()), &now),
        &["no size"],
    );

    let mut registered = Registered::new(nothing.clone(), &device)?;
    registered.readback(buffer.slice(..0), 0, &now)?;
    refused(registered.upload(0, buffer, &now), &["outside the registered 0"]);
    assert_eq!(registered.unregister()?.len(), usize::MAX);
    let mut mirror = Mirror::from(nothing);
    assert_eq!(mirror.write(&device)?.size(), 0);
    assert_eq!(mirror.read_host()?.len(), usize::MAX);
    modelled.verify("after moving nothing")
}

fn elements_are_never_lent_misaligned(target: &Target) -> Verdict {
    let (device, now) = (target.open()?, Schedule::new());
    for (memory, gated) in MEMORIES.into_iter().flat_map(|memory| [(memory, false), (memory, true)]) {
        let (buffer, gate) = (device.allocate(4096, memory)?, Event::new());
        let mut parts = Vec::new();
        let fill = |_, part: &mut [Aligned]| {
            parts.push(part.as_ptr().is_aligned());
            part.fill(Aligned([7; 256]));
        };
        let upload =
            UploadBatch::new().write(&[1u8], buffer.slice(..1)).write_with(buffer.slice(256..), fill);
        device.upload_with(upload, &if gated { now.clone().after(&gate.fence()) } else { now.clone() })?;
        gate.signal();
        assert_eq!(parts, [true]);
        assert_computed!(
            buffer
                .slice(256..)
                .readback_async_with::<Aligned>(&now)?
                .wait()?
                .iter()
                .all(|line| line.0[255] == 7)
        );

        let shifted = UploadBatch::new().write_with(buffer.slice(128..384), |_, _: &mut [Aligned]| ());
        refused(device.upload_with(shifted, &now), &["128", "256"]);
    }
    Ok(())
}

fn an_upload_closure_can_submit_copy_and_drop(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    let (stream, buffer) = (device.new_stream()?, device.allocate(SIZE, Memory::Device)?);
    let (near, far) = (device.allocate(SIZE, Memory::Device)?, other.allocate(SIZE, Memory::Device)?);
    let (mut list, schedule) = (device.command_list(), Schedule::new().on(&stream));
    list.copy(&buffer, &near)?;

    let (whole, mut held) = (buffer.clone(), Some((list, stream, buffer)));
    let upload = UploadBatch::new().write_with(&whole, |_, part: &mut [u8]| {
        if let Some((list, stream, buffer)) = held.take() {
            stream.submit(&list).unwrap();
            copy(&buffer, &far).unwrap();
            refused(buffer.upload(0, &[1u8]), &["closure"]);
        }
        part.fill(9);
    });
    drop(whole);
    device.upload_with(upload, &schedule)?;
    holds(&near, &[9; SIZE as usize], "a list that was submitted inside the upload")?;
    holds(&far, &[9; SIZE as usize], "a copy that was started inside the upload")
}

fn the_destructor_of_an_upload_closure_cannot_wait_for_its_upload(target: &Target) -> Verdict {
    let device = target.open()?;
    for gated in [false, true] {
        let (buffer, gate) = (device.allocate(SIZE, Memory::Device)?, Event::new());
        let (reader, outcome) = Reader::of(&buffer);
        let (device, whole) = (device.clone(), buffer.clone());
        let schedule = if gated { Schedule::new().after(&gate.fence()) } else { Schedule::new() };
        let uploader = thread::spawn(move || {
            let fill = move |_, part: &mut [u8]| part.fill(reader.mark());
            device.upload_with(UploadBatch::new().write_with(&whole, fill), &schedule)
        });
        refused(report(&outcome), &["may block"]);
        gate.signal();
        uploader.join().unwrap()?;
        holds(&buffer, &[1; SIZE as usize], "the upload")?;
    }
    Ok(())
}

fn the_destructor_of_a_lent_owner_cannot_wait_for_its_copy(target: &Target) -> Verdict {
    let (device, other) = (open_pinning(target)?, target.open()?);
    for route in [None, Some(Route::HostBounce)] {
        // With both ends in the host's reach, a worker thread does all of a bounce, and ends its fence.
        let (dst, gate) = (other.allocate(SIZE, Memory::Shared)?, Event::new());
        let ((reader, outcome), mut pages) = (Reader::of(&dst), HostBuffer::new(SIZE)?);
        pages.fill(5);
        let pinned = Pinned::new(Owner(pages, reader), &[&device])?;
        let desc = route.into_iter().fold(CopyDesc::new(), CopyDesc::route);
        copy_with(pinned.buffer(&device)?, &dst, &desc, &Schedule::new().after(&gate.fence()))?;
        drop(pinned);
        gate.signal();
        refused(report(&outcome), &["may block"]);
        holds(&dst, &[5; SIZE as usize], "the copy")?;
    }
    Ok(())
}

fn the_destructor_of_a_kernel_cannot_wait_for_its_dispatch(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.allocate(8, Memory::Device)?;
    let (reader, outcome) = Reader::of(&buffer);
    let kernel = cpu::kernel(&device, "mark", (cpu::chunks::<u64>(1),), move |_, (out,), _: &()| {
        out[0] = reader.mark().into();
    })?;
    let (gate, _) = hold(&device, |list| list.dispatch(&kernel, &[buffer.slice(..)], &[], [1; 3]))?;
    drop(kernel);
    gate.signal();
    refused(report(&outcome), &["may block"]);
    holds(&buffer, &1u64.to_ne_bytes(), "the dispatch")
}

fn an_owner_that_panics_harms_no_work(target: &Target) -> Verdict {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("an owner's destructor");
        }
    }
    struct Miser;
    impl AsMut<[u8]> for Miser {
        fn as_mut(&mut self) -> &mut [u8] {
            panic!("an owner's bytes");
        }
    }

    let device = open_pinning(target)?;
    assert!(catch_unwind(AssertUnwindSafe(|| Pinned::new(Miser, &[&device]))).is_err());
    let (dst, mut pages) = (device.allocate(SIZE, Memory::Device)?, HostBuffer::new(SIZE)?);
    pages.copy_from_slice(&noise(1, SIZE));
    let pinned = Pinned::new(Owner(pages, Bomb), &[&device])?;
    let (gate, copied) = hold(&device, |list| list.copy(pinned.buffer(&device)?, &dst))?;
    let after = submit_after(&device, &[copied], |list| list.zero(dst.slice(..0)))?;
    drop(pinned);
    gate.signal();
    after.wait()?;
    holds(&dst, &noise(1, SIZE), "the copy")
}

fn a_ticket_can_be_polled_by_its_waker(target: &Target) -> Verdict {
    /// An executor with no thread of its own.
    struct Inline(Mutex<Ticket<u8>>, Sender<Result<Vec<u8>>>);
    impl Wake for Inline {
        fn wake(self: Arc<Self>) {
            let waker = Waker::from(self.clone());
            if let Poll::Ready(data) = Pin::new(&mut *self.0.lock()).poll(&mut Context::from_waker(&waker)) {
                let _ = self.1.send(data.map(|data| data.to_vec()));
            }
        }
    }

    let (modelled, gate) = (Modelled::noise(&target.open()?, SIZE, Memory::Device, 1)?, Event::new());
    let ticket = modelled.buffer.readback_async_with(&Schedule::new().after(&gate.fence()))?;
    let (sender, outcome) = mpsc::channel();
    Arc::new(Inline(Mutex::new(ticket), sender)).wake();
    gate.signal();
    same_bytes(&report(&outcome)?, &modelled.bytes, "the ticket");
    Ok(())
}

/// The two are not aliases, so only the guard keeps their uses apart.
fn a_mapping_of_one_buffer_can_be_lent_as_another(target: &Target) -> Verdict {
    struct Lent(crossrhi::MappedMut<u8>);
    impl AsMut<[u8]> for Lent {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0
        }
    }

    let device = target.open()?;
    let buffer = device.allocate(SIZE, Memory::Shared)?;
    let pinned = Pinned::new(Lent(buffer.map_mut()?), &[&device])?;
    refused(copy(&buffer, pinned.buffer(&device)?), &["mapped"]);
    let (gate, filled) = hold(&device, |list| list.fill(pinned.buffer(&device)?, 3u8))?;
    drop(pinned);
    refused(buffer.map::<u8>(), &["mapped"]);
    gate.signal();
    filled.wait().and_then(|()| device.wait_idle())?;
    holds(&buffer, &[3; SIZE as usize], "the buffer, once the work has let go of its guard")
}

fn forgetting_anything_only_leaks(target: &Target) -> Verdict {
    let (device, now) = (target.open()?, Schedule::new());
    let mut modelled = Modelled::noise(&device, SIZE, Memory::Device, 1)?;
    let (buffer, mut source) = (modelled.buffer.clone(), vec![1u8; 100]);
    mem::forget(buffer.readback_async_with::<u8>(&now)?);
    mem::forget(UploadBatch::new().write(&source, buffer.slice(..100)));
    mem::forget(crossrhi::ReadbackBatch::new().read(buffer.slice(..100), &mut source));
    drop(source);
    if device.info().features.pinning {
        let mut registered = Registered::new(vec![0u8; SIZE as usize], &device)?;
        registered.readback(&buffer, 0, &now)?;
        mem::forget(registered);
    }

    let mut mirror = Mirror::from(vec![2u8; 100]);
    mem::forget(mirror.read_host()?);
    mirror.write(&device)?.upload(0, &[3u8])?;
    refused(mirror.read_host(), &["still being read"]);

    let stuck = device.allocate(8, Memory::Device)?;
    let (gate, fence) = hold(&device, |list| list.fill(&stuck, 1u8))?;
    mem::forget(gate);
    fails(fence.wait_timeout(Duration::ZERO), ErrorKind::Timeout, &[]);
    modelled.upload(0, &[4; 100])?;
    modelled.verify("beside all that was forgotten")
}
