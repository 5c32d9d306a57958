//! A list that is submitted again runs as a graph.

use crossrhi::{Buffer, CommandList, CopyLayout, Device, Memory};
use sim_cuda_control::Scope;

use super::{expect_calls, simulator};
use crate::check::{MEMORIES, Modelled, indices, noise};
use crate::{Case, Target, TestKernel, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(a_list_that_comes_again_is_one_graph_launch),
        device(a_changed_list_does_not_reuse_its_graph),
        device(a_graph_is_in_flight_on_many_streams_and_outlives_its_list),
        device(every_kind_of_command_runs_again),
        device(a_long_fill_of_eight_bytes_runs_again),
        device(a_graph_that_the_driver_refuses_runs_as_commands),
    ]
}

/// A list that adds 1 to a counter, and copies that to where the host can see it.
struct Counter {
    list: CommandList,
    count: Buffer,
    seen: Buffer,
}

impl Counter {
    fn new(target: &Target, device: &Device) -> Verdict<Self> {
        let (count, seen) =
            (device.buffer_from(&[0u32; 64], Memory::Device)?, device.allocate(256, Memory::Readback)?);
        let (kernel, mut list) = (target.kernel(device, TestKernel::Affine)?, device.command_list());
        list.zero(&seen)?;
        list.dispatch(&kernel, &[count.slice(..)], bytemuck::bytes_of(&[1u32, 1]), [1; 3])?;
        list.copy(&count, &seen)?;
        device.wait_idle()?;
        Ok(Self { list, count, seen })
    }

    #[track_caller]
    fn step(&self, expected: u32, calls: &[(&str, u64)]) -> Verdict {
        expect_calls(calls, || Ok(self.list.device().stream()?.submit(&self.list)?.wait()?))?;
        assert_eq!(*self.seen.map::<u32>()?, [expected; 64]);
        Ok(())
    }
}

const AS_COMMANDS: [(&str, u64); 2] = [("cuGraphLaunch", 0), ("cuLaunchKernel", 1)];
const BUILT: [(&str, u64); 2] = [("cuGraphLaunch", 1), ("cuGraphInstantiateWithFlags", 1)];
const REUSED: [(&str, u64); 5] = [
    ("cuGraphLaunch", 1),
    ("cuGraphCreate", 0),
    ("cuLaunchKernel", 0),
    ("cuMemsetD8Async", 0),
    ("cuMemcpyDtoHAsync_v2", 0),
];

fn a_list_that_comes_again_is_one_graph_launch(target: &Target) -> Verdict {
    let counter = Counter::new(target, &target.open()?)?;
    counter.step(1, &AS_COMMANDS)?;
    counter.step(2, &BUILT)?;
    (3..10).try_for_each(|expected| counter.step(expected, &REUSED))
}

fn a_changed_list_does_not_reuse_its_graph(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut counter = Counter::new(target, &device)?;
    (1..=3).try_for_each(|expected| counter.step(expected, &[]))?;
    counter.list.fill(&counter.count, 100u32)?;
    counter.step(4, &AS_COMMANDS)?;
    counter.step(101, &BUILT)?;
    counter.step(101, &REUSED)?;

    counter.list.clear();
    counter.list.fill(&counter.count, 7u32)?;
    counter.list.copy(&counter.count, &counter.seen)?;
    counter.step(7, &[("cuGraphLaunch", 0)])?;
    counter.step(7, &BUILT)
}

fn a_graph_is_in_flight_on_many_streams_and_outlives_its_list(target: &Target) -> Verdict {
    let device = target.open()?;
    let Counter { list, seen, .. } = Counter::new(target, &device)?;
    let streams = [device.new_stream()?, device.new_stream()?, device.new_stream()?];
    expect_calls(&[("cuGraphInstantiateWithFlags", 1), ("cuGraphLaunch", 29)], || {
        streams.iter().cycle().take(30).try_for_each(|stream| stream.submit(&list).map(drop))?;
        drop((list, streams));
        assert_eq!(*seen.map::<u32>()?, [30; 64]);
        Ok(())
    })
}

fn every_kind_of_command_runs_again(target: &Target) -> Verdict {
    let device = target.open()?;
    // Inside a card, the driver may refuse a graph with an odd pitch.
    for (memory, pitch) in
        [(Memory::Device, 512), (Memory::Device, 101), (Memory::Readback, 101), (Memory::Shared, 512)]
    {
        let (mut src, mut dst) =
            (Modelled::zeros(&device, 4096, Memory::Device)?, Modelled::zeros(&device, 4096, memory)?);
        let (mut list, layout) = (device.command_list(), CopyLayout::plane(pitch));
        list.copy_strided(&src.buffer, layout, &dst.buffer, layout, [50, 4, 1])?;
        list.fill(dst.buffer.slice(2001..2007), 0x0201u16)?;
        list.fill(dst.buffer.slice(2103..2143), 0x0807_0605_0403_0201u64)?;
        list.update(&[9u8; 5], dst.buffer.slice(2200..2205))?;
        list.copy(dst.buffer.slice(2000..2300), dst.buffer.slice(3000..3300))?;
        for round in 0..4 {
            src.upload(0, &noise(round, 4096))?;
            dst.upload(0, &noise(round + 10, 4096))?;
            device.stream()?.submit(&list)?;
            (0..4)
                .for_each(|row| dst.expect(row * pitch, &src.bytes[indices(row * pitch..row * pitch + 50)]));
            dst.expect(2001, &0x0201u16.to_ne_bytes().repeat(3));
            dst.expect(2103, &0x0807_0605_0403_0201u64.to_ne_bytes().repeat(5));
            dst.expect(2200, &[9; 5]);
            dst.bytes.copy_within(2000..2300, 3000);
            dst.verify(format_args!("round {round}, with a pitch of {pitch}"))?;
        }
    }
    Ok(())
}

fn a_long_fill_of_eight_bytes_runs_again(target: &Target) -> Verdict {
    let (device, pattern, repeats) = (target.open()?, 0x0807_0605_0403_0201u64, 20_001);
    for memory in MEMORIES {
        let (mut model, mut list) =
            (Modelled::zeros(&device, 8 * repeats + 10, memory)?, device.command_list());
        list.fill(model.buffer.slice(3..3 + 8 * repeats), pattern)?;
        list.fill(model.buffer.slice(..2), 9u8)?;
        for round in 0..3 {
            model.upload(0, &noise(round, 8 * repeats + 10))?;
            device.stream()?.submit(&list)?;
            model.expect(3, &pattern.to_ne_bytes().repeat(repeats as usize));
            model.expect(0, &[9; 2]);
            model.verify(format_args!("round {round}"))?;
        }
    }
    Ok(())
}

fn a_graph_that_the_driver_refuses_runs_as_commands(target: &Target) -> Verdict {
    const OUT_OF_MEMORY: u32 = 2;
    let (simulator, device) = (simulator()?, target.open()?);
    for name in ["cuGraphCreate", "cuGraphAddKernelNode_v2", "cuGraphInstantiateWithFlags"] {
        let counter = Counter::new(target, &device)?;
        simulator.fail(Scope::Process, Some(name), 1, OUT_OF_MEMORY);
        (1..=3).try_for_each(|expected| counter.step(expected, &AS_COMMANDS))?;
        assert_eq!(simulator.disarm(), 0, "{name} was never called");
    }
    Ok(())
}
