//! Making buffers, and reaching them from the host.

use std::ops::Deref;

use rhi_core::{BufferDesc, HostBuffer, Memory, Pinned, ReadbackBatch, Registered, UploadBatch};

use super::input::Input;
use super::model::{Bytes, Effect, Place};
use super::{Step, World};

pub(super) const STEPS: &[Step] = &[
    allocate,
    allocate,
    allocate,
    pin,
    share,
    resize,
    release,
    upload,
    upload_many,
    read_back,
    map,
    register,
];

/// A mapping, whose bytes nothing may change while it lives.
pub(super) struct Guard(Box<dyn Deref<Target = [u8]>>, Place);

impl Drop for Guard {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.1.verify(&self.0);
        }
    }
}

/// Small, or now and then past the sizes at which a transfer takes another way, or more than any machine has.
fn size(input: &mut Input<'_>) -> u64 {
    match input.byte() {
        0..240 => 4096 - input.number(4096).min(4096),
        240..254 => 64 * 1024 + 4 * input.number(60_000).min(60_000),
        254.. => input.one_of([1 << 50, 1 << 63, u64::MAX]),
    }
}

fn allocate(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let memory = input.one_of([Memory::Device, Memory::Shared, Memory::Upload, Memory::Readback]);
    let desc = BufferDesc::new(size(input), memory).label(input.one_of(["", "a\0b", "é"]));
    let desc = if input.seldom() { desc.alignment(input.number(8192)) } else { desc };
    let desc = if input.seldom() { desc.exportable() } else { desc };
    let buffer = world.accepted(world.device(input).allocate_with(&desc))?;
    let bytes = Bytes::zeros(buffer.size());
    world.buffers.push((buffer, bytes));
    Some(())
}

fn pin(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (mut pages, devices) =
        (world.accepted(HostBuffer::new(size(input)))?, world.rigs.map(|rig| &rig.device));
    let data = input.data(pages.len() as u64);
    pages.copy_from_slice(&data);
    let (pinned, bytes) =
        (world.accepted(Pinned::new(pages, &devices).map_err(Into::into))?, Bytes::of(data));
    world.buffers.extend(devices.map(|device| (pinned.buffer(device).unwrap().clone(), bytes.clone())));
    Some(())
}

fn share(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (buffer, bytes) = input.pick(&world.buffers)?;
    let alias = world.accepted(buffer.share(world.device(input)))?;
    world.buffers.push((alias, bytes));
    Some(())
}

fn resize(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (buffer, old) = input.pick(&world.buffers)?;
    let resized = world.accepted(buffer.resized(size(input)))?;
    let (new, kept) = (Bytes::zeros(resized.size()), 0..resized.size().min(buffer.size()));
    Effect::Copy(old.at(kept.clone()), new.at(kept)).apply();
    world.buffers.push((resized, new));
    Some(())
}

fn release(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    match input.below(4) {
        0 => drop(world.buffers.pop()),
        1 => drop(world.images.pop()),
        2 => world.guards.clear(),
        _ => world.device(input).trim(),
    }
    Some(())
}

fn upload(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (buffer, bytes) = input.pick(&world.buffers)?;
    let range = input.range(buffer.size());
    let data = input.data(range.end.saturating_sub(range.start));
    world.accepted(buffer.upload(range.start, &data))?;
    let to = bytes.at(range.start..range.start + data.len() as u64);
    Effect::write(data, to).apply();
    Some(())
}

fn upload_many(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let ((first, boxed), (second, filled)) = (input.pick(&world.buffers)?, input.pick(&world.buffers)?);
    let (extent, data) = ([64, 4, 3].map(|limit| input.number(limit)), input.data(2048));
    let (from, to, range) = (input.pitches(extent), input.pitches(extent), input.range(second.size()));
    let fill = |first: u64, part: &mut [[u8; 3]]| {
        assert!(part.iter().all(|element| *element == [0; 3]));
        (first..).zip(part).for_each(|(index, element)| *element = [index as u8; 3]);
    };
    let range = range.start..range.end.wrapping_sub(range.end.wrapping_sub(range.start) % 3);
    let upload = UploadBatch::new()
        .write_strided(&data, from.layout(), &first, to.layout(), extent)
        .write_with(second.slice(range.clone()), fill);
    let started = first.device().upload_with(upload, &world.schedule(input));
    world.start(started, || {
        let source = Bytes::of(data).boxed(0..2048, from, extent);
        let elements = (0..range.end - range.start).map(|at| (at / 3) as u8).collect();
        vec![
            Effect::Copy(source, boxed.boxed(0..first.size(), to, extent)),
            Effect::write(elements, filled.at(range)),
        ]
    })
}

fn read_back(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (buffer, bytes) = input.pick(&world.buffers)?;
    let (range, schedule) = (input.range(buffer.size()), world.schedule(input));
    let slice = buffer.slice(range.clone());
    if input.flag() {
        let ticket = world.accepted(slice.readback_async_with::<u8>(&schedule))?;
        world.open_gates();
        bytes.at(range).verify(&world.accepted(ticket.wait())?);
        return Some(());
    }
    world.open_gates();
    let (extent, mut found) = ([64, 4, 3].map(|limit| input.number(limit)), vec![0u8; 2048]);
    let (from, to, expected) = (input.pitches(extent), input.pitches(extent), Bytes::zeros(2048));
    let readback = ReadbackBatch::new().read_strided(slice, from.layout(), &mut found, to.layout(), extent);
    if world.accepted(buffer.device().readback_with(readback, &schedule)).is_some() {
        Effect::Copy(bytes.boxed(range.clone(), from, extent), expected.boxed(0..2048, to, extent)).apply();
        expected.whole().verify(&found);
    }
    let found = world.accepted(slice.to_vec())?;
    bytes.at(range).verify(&found);
    Some(())
}

fn map(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (buffer, bytes) = input.pick(&world.buffers)?;
    let range = input.range(buffer.size());
    let slice = buffer.slice(range.clone());
    world.open_gates();
    let mapped: Box<dyn Deref<Target = [u8]>> = match input.below(3) {
        0 => Box::new(world.accepted(slice.map())?),
        1 => {
            let mut mapped = world.accepted(slice.map_mut())?;
            let data = input.data(mapped.len() as u64);
            bytes.at(range.clone()).verify(&mapped);
            mapped.copy_from_slice(&data);
            Effect::write(data, bytes.at(range.clone())).apply();
            Box::new(mapped)
        }
        _ => {
            let (mut mapped, index) = (world.accepted(slice.map_write::<u32>())?, input.number(8));
            world.accepted(mapped.write(index as usize, &[u32::MAX]))?;
            Effect::write(vec![255; 4], bytes.at(range.start + 4 * index..range.start + 4 * index + 4))
                .apply();
            return Some(());
        }
    };
    let guard = Guard(mapped, bytes.at(range));
    world.guards.extend(input.seldom().then_some(guard));
    Some(())
}

fn register(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let ((buffer, bytes), len) = (input.pick(&world.buffers)?, 3 * input.number(4096).min(4096));
    let data = input.data(len);
    let (host, registered) = (Bytes::of(data.clone()), Registered::new(data, buffer.device()));
    let mut registered = world.accepted(registered.map_err(Into::into))?;
    for _ in 0..2 {
        let there = input.range(buffer.size().min(len));
        let (here, schedule) =
            (input.range_of(there.end.wrapping_sub(there.start), len), world.schedule(input));
        let (slice, offset) = (buffer.slice(there.clone()), here.start);
        if input.flag() {
            let started = registered.upload(offset, slice, &schedule);
            world.start(started, || vec![Effect::Copy(host.at(here), bytes.at(there))]);
        } else {
            let started = registered.readback(slice, offset, &schedule);
            world.start(started, || vec![Effect::Copy(bytes.at(there), host.at(here))]);
        }
    }
    world.open_gates();
    host.whole().verify(&world.accepted(registered.unregister().map_err(Into::into))?);
    Some(())
}
