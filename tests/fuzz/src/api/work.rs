//! Commands on buffers, copies between devices, and what holds work back or ends it.

use rhi_core::{Device, Dispatch, Event, Kernel, ResourceSetDesc, Schedule, SubmitDesc};
use rhi_interop::{CopyBatch, CopyDesc, copy_with};

use super::input::Input;
use super::model::Effect;
use super::{Step, World};

pub(super) const STEPS: &[Step] = &[copy, copy_strided, fill, dispatch, scope, submit, submit, end_work];

const MOVER: &str = "
    @group(0) @binding(0) var<storage> source: array<u32>;
    @group(0) @binding(1) var<storage, read_write> destination: array<u32>;
    @compute @workgroup_size(1) fn main() { destination[0] = source[0]; }";

pub(super) fn mover(device: &Device) -> Kernel {
    let kernel = match device.info().backend {
        "cpu" => {
            let bindings = (rhi_cpu::read::<u32>(), rhi_cpu::chunks::<u32>(1));
            rhi_cpu::kernel(device, "mover", bindings, |_, (source, destination), _: &()| {
                destination.iter_mut().zip(source).for_each(|(to, from)| *to = *from);
            })
        }
        _ => rhi_wgsl::compile(device, MOVER, "main"),
    };
    kernel.unwrap()
}

impl World<'_> {
    pub(super) fn schedule(&mut self, input: &mut Input<'_>) -> Schedule {
        match input.below(8) {
            0..5 => Schedule::new(),
            5 => Schedule::new().on(&self.device(input).stream().unwrap()),
            6 => Schedule::new().after_all(input.pick(&self.fences).as_slice()),
            _ => Schedule::new().after(&self.events.push_mut(Event::new()).fence()),
        }
    }
}

fn copy(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let ((src, source), (dst, destination)) = (input.pick(&world.buffers)?, input.pick(&world.buffers)?);
    let from = input.range(src.size().min(dst.size()));
    let to = input.range_of(from.end.wrapping_sub(from.start), dst.size());
    let slices = (src.slice(from.clone()), dst.slice(to.clone()));
    let effects = || vec![Effect::Copy(source.at(from), destination.at(to))];
    let (station, scratch) = input.pick(&world.buffers)?;
    let (desc, through) = match input.below(8) {
        0..2 => {
            let list = world.list_of(src.device(), input);
            let recorded = world.lists[list].0.copy(slices.0, slices.1);
            return world.record(list, recorded, effects);
        }
        2 => (CopyDesc::new(), false),
        3..6 => (CopyDesc::new().route(input.route()), false),
        6 => (CopyDesc::new().staging(&station), true),
        _ => (CopyDesc::new().host_buffer(&station), true),
    };
    let (len, schedule) =
        (slices.0.range().map_or(0, |range| range.end - range.start), world.schedule(input));
    let blurred = through.then(|| Effect::Blur(scratch.at(0..station.size().min(len))));
    world.start(copy_with(slices.0, slices.1, &desc, &schedule), || {
        blurred.into_iter().chain(effects()).collect()
    })
}

fn copy_strided(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let ((src, source), (dst, destination)) = (input.pick(&world.buffers)?, input.pick(&world.buffers)?);
    let extent = [64, 8, 3].map(|limit| input.number(limit));
    let (from, to, within) = (input.pitches(extent), input.pitches(extent), input.range(dst.size()));
    let slice = dst.slice(within.clone());
    let effects = || {
        vec![Effect::Copy(source.boxed(0..src.size(), from, extent), destination.boxed(within, to, extent))]
    };
    if input.flag() {
        let batch = CopyBatch::new().copy_strided(&src, from.layout(), slice, to.layout(), extent);
        let batch = if input.flag() { batch.route(input.route()) } else { batch };
        let started = batch.submit_with(&world.schedule(input));
        return world.start(started, effects);
    }
    let list = world.list_of(src.device(), input);
    let recorded = world.lists[list].0.copy_strided(&src, from.layout(), slice, to.layout(), extent);
    world.record(list, recorded, effects)
}

fn fill(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (buffer, bytes) = input.pick(&world.buffers)?;
    let (range, list) = (input.range(buffer.size()), world.list_of(buffer.device(), input));
    let (slice, len) = (buffer.slice(range.clone()), range.end.saturating_sub(range.start));
    let (commands, period) = (&mut world.lists[list].0, input.one_of([1, 2, 8, len]));
    let pattern = input.data(period);
    let recorded = match pattern[..] {
        [byte] => commands.fill(slice, byte),
        [low, high] => commands.fill(slice, u16::from_ne_bytes([low, high])),
        _ if let Ok(word) = pattern[..].try_into() => commands.fill(slice, u64::from_ne_bytes(word)),
        _ => commands.update(&pattern, slice),
    };
    let data = || pattern.repeat(len as usize / pattern.len().max(1));
    world.record(list, recorded, || vec![Effect::write(data(), bytes.at(range))])
}

fn dispatch(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let ((src, source), (dst, destination)) = (input.pick(&world.buffers)?, input.pick(&world.buffers)?);
    let (from, to, list) =
        (input.range(src.size()), input.range(dst.size()), world.list_of(src.device(), input));
    let (kernel, slices) = (&world.rigs[list].mover, [src.slice(from.clone()), dst.slice(to.clone())]);
    // A count that is within the limits, but vast, would only be slow.
    let groups = input.one_of([[1; 3], [1; 3], [1, 0, 1], [u32::MAX, 1, 1], [0, 1, u32::MAX]]);
    let set =
        ResourceSetDesc::new().buffer(0, slices[0]).buffer(input.one_of([1, 1, 1, 0, u32::MAX]), slices[1]);
    let set = input.flag().then(|| world.accepted(src.device().new_resource_set(&set))).flatten();
    let counts = input.seldom().then(|| src.device().buffer_from(&groups, rhi_core::Memory::Device).unwrap());
    let dispatch =
        counts.as_ref().map_or(Dispatch::new(kernel, groups), |counts| Dispatch::indirect(kernel, counts));
    let dispatch = match &set {
        Some(set) => dispatch.resources(0, set),
        None => dispatch.buffer(slices[0]).buffer(slices[1]),
    };
    let recorded = world.lists[list].0.dispatch_with(&dispatch);
    let moves = groups == [1; 3] && !from.is_empty() && !to.is_empty();
    let word = |start: u64| start..start + 4;
    let moved = || Effect::Copy(source.at(word(from.start)), destination.at(word(to.start)));
    world.record(list, recorded, || moves.then(moved).into_iter().collect())
}

fn scope(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (list, effects) = &mut world.lists[input.below(2)];
    match input.below(4) {
        0 => list.begin_scope("a\0scope"),
        1 => (list.clear(), effects.clear()).0,
        _ => drop(list.end_scope()),
    }
    Some(())
}

fn submit(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let list = input.below(2);
    let device = &world.rigs[list ^ usize::from(input.seldom())].device;
    let stream = if input.seldom() { device.new_stream() } else { device.stream() }.unwrap();
    let desc = match input.below(4) {
        0 | 1 => SubmitDesc::new(),
        2 => SubmitDesc::new().after_all(input.pick(&world.fences).as_slice()),
        _ => SubmitDesc::new().after(&world.events.push_mut(Event::new()).fence()),
    };
    let started = stream.submit_with(&world.lists[list].0, &desc);
    world.start(started, Vec::new).map(|()| world.lists[list].1.iter().for_each(Effect::apply))
}

fn end_work(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    match input.below(4) {
        0 => world.events.pop()?.signal(),
        1 => world.has_failed |= world.events.pop().is_some(),
        2 => world.has_failed |= input.pick(&world.fences)?.cancel(),
        _ => {
            world.open_gates();
            world.accepted(input.pick(&world.fences)?.wait())?;
        }
    }
    Some(())
}
