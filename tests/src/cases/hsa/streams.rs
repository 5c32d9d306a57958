//! Hardware queues: their rings, their number, their priority and their compute units.

use std::thread;
use std::time::Duration;

use bytemuck::bytes_of;
use crossrhi::Access::ReadWrite;
use crossrhi::hsa::{self, KernelDesc};
use crossrhi::{Buffer, CommandList, Device, ErrorKind, Kernel, Memory, Priority, StreamDesc};
use sim_hsa_control::{INTERPOSED, Scope};

use super::{activity, emulator, gpu, native};
use crate::cases::gate::submit;
use crate::check::{eventually, fails, holds, refused};
use crate::{Case, Stop, Target, TestKernel, Verdict, cases, require};

const NEWER_GPU: &[(&str, &str)] = &[INTERPOSED[0], ("SIM_HSA_EXECUTABLE_ARGUMENTS", "1")];

pub(super) fn cases() -> Vec<Case> {
    cases!["hsa":
        device(a_full_ring_holds_the_caller_back_and_then_wraps),
        device(arguments_stay_until_their_kernel_has_run),
        device(a_long_list_of_copies_holds_the_caller_back),
        device(streams_wait_for_each_other_on_the_gpu),
        device(a_copy_may_follow_the_work_of_many_streams),
        device(a_gpu_that_needs_executable_arguments_gets_them)
            .environment(NEWER_GPU),
        device(many_streams_share_four_queues).alone(),
        device(more_streams_than_the_gpu_has_queues_work).environment(&[("SIM_HSA_QUEUES", "3")]),
        device(a_stream_has_its_priority_and_its_compute_units).alone(),
        device(a_bad_mask_is_refused).environment(&[("HSA_CU_MASK", "0-7:0-1")]),
    ]
}

/// A word, and a kernel that makes it `3 * word + n`, so that a lost or misplaced dispatch shows.
struct Chain {
    kernel: Kernel,
    word: Buffer,
    expected: u32,
}

impl Chain {
    fn new(target: &Target, device: &Device) -> Verdict<Self> {
        let word = device.buffer_from(&[0u32], Memory::Shared)?;
        Ok(Self { kernel: target.kernel(device, TestKernel::Affine)?, word, expected: 0 })
    }

    fn list(&mut self, links: u32) -> Verdict<CommandList> {
        let mut list = self.word.device().command_list();
        for n in 1..=links {
            list.dispatch(&self.kernel, &[self.word.slice(..)], bytes_of(&[3, n]), [1; 3])?;
            self.expected = self.expected.wrapping_mul(3).wrapping_add(n);
        }
        Ok(list)
    }

    #[track_caller]
    fn verify(&self) -> Verdict {
        assert_eq!(self.word.to_vec::<u32>()?, [self.expected]);
        Ok(())
    }
}

/// Submits `list` to a held GPU, and returns how many of `what` the GPU had when the caller was held back.
fn held_back(target: &Target, list: &CommandList, what: &str, at_least: u64) -> Verdict<u64> {
    let (emulator, gpu, stream) = (emulator()?, gpu(target), list.device().new_stream()?);
    let before = emulator.activity(gpu);
    let given = || emulator.activity(gpu).since(&before).get(what);
    thread::scope(|scope| {
        let held = emulator.hold(gpu);
        let caller = scope.spawn(|| stream.submit(list));
        eventually(format_args!("the GPU gets {at_least} {what}"), || given() >= at_least);
        thread::sleep(Duration::from_millis(100));
        let stalled_at = given();
        assert!(!caller.is_finished());
        drop(held);
        caller.join().map_err(|_| Stop::failed("the caller panicked"))??.wait()?;
        Ok(stalled_at)
    })
}

fn a_full_ring_holds_the_caller_back_and_then_wraps(target: &Target) -> Verdict {
    let mut chain = Chain::new(target, &target.open()?)?;
    assert_eq!(held_back(target, &chain.list(9000)?, "dispatches", 4096)?, 4096);
    chain.verify()
}

fn arguments_stay_until_their_kernel_has_run(target: &Target) -> Verdict {
    const COUNT: u64 = 14_000;
    let device = target.open()?;
    // SAFETY: it copies one word, the number of groups along x.
    let kernel =
        unsafe { native(&device, &KernelDesc::new("hidden", [1; 3]).pointer(ReadWrite).value::<u32>())? };
    let (out, mut list) =
        (device.buffer_from(&[[0u32; 4]; COUNT as usize], Memory::Shared)?, device.command_list());
    let groups = |index: u64| 1 + index as u32 % 3;
    for index in 0..COUNT {
        list.dispatch(
            &kernel,
            &[out.slice(16 * index..16 * index + 4)],
            bytes_of(&1u32),
            [groups(index), 1, 1],
        )?;
    }
    // Each takes 320 bytes, so together they go twice round the ring.
    device.stream()?.submit(&list)?;
    assert!(out.to_vec::<[u32; 4]>()?.into_iter().eq((0..COUNT).map(|index| [groups(index), 0, 0, 0])));
    Ok(())
}

fn a_long_list_of_copies_holds_the_caller_back(target: &Target) -> Verdict {
    let device = target.with_option("dma").open()?;
    let (buffer, mut list) = (device.buffer_from(&[0u16; 5000], Memory::Shared)?, device.command_list());
    (0..5000).try_for_each(|index| list.fill(buffer.slice(2 * index..2 * index + 2), index as u16))?;
    assert_eq!(held_back(target, &list, "linear copies", 2048)?, 2048);
    assert!(buffer.to_vec::<u16>()?.into_iter().eq(0..5000));
    Ok(())
}

fn streams_wait_for_each_other_on_the_gpu(target: &Target) -> Verdict {
    let (emulator, device) = (emulator()?, target.open()?);
    let mut chain = Chain::new(target, &device)?;
    let (streams, copied) =
        ([device.new_stream()?, device.new_stream()?], device.allocate(4, Memory::Shared)?);
    let held = emulator.hold(gpu(target));
    let counts = activity(target, || {
        streams.iter().try_for_each(|stream| Verdict::Ok(stream.submit(&chain.list(2)?).map(drop)?))?;
        Ok(crossrhi::copy(&chain.word, &copied).map(drop)?)
    })?;
    assert_eq!(["dispatches", "barriers", "linear copies"].map(|name| counts.get(name)), [4, 1, 1]);
    drop(held);
    assert_eq!(copied.to_vec::<u32>()?, [chain.expected]);
    Ok(())
}

fn a_copy_may_follow_the_work_of_many_streams(target: &Target) -> Verdict {
    let device = target.open()?;
    let (kernel, new) =
        (target.kernel(&device, TestKernel::Add)?, device.buffer_from(&[9u32; 4], Memory::Shared)?);
    let shared = device.allocate(16, Memory::Device)?;
    // The first timed copy waits for one more signal than the rest.
    for (readers, is_timed) in [(5, true), (6, false), (16, false), (16, true)] {
        shared.upload(0, &[1u32; 4])?;
        let outs = (0..readers).map(|_| device.buffer_from(&[0u32; 4], Memory::Shared));
        let outs = outs.collect::<Result<Vec<_>, _>>()?;
        device.wait_idle()?;
        let held = emulator().ok().map(|emulator| emulator.hold(gpu(target)));
        for (amount, out) in (0u32..).zip(&outs) {
            submit(&device, |list| {
                list.dispatch(&kernel, &[shared.slice(..), out.slice(..)], bytes_of(&amount), [1; 3])
            })?;
        }
        let overwritten = submit(&device, |list| {
            if is_timed {
                list.begin_scope("overwrite");
            }
            list.copy(&new, &shared)?;
            if is_timed { list.end_scope() } else { Ok(()) }
        })?;
        drop(held);
        overwritten.wait()?;
        assert_eq!(overwritten.timings().map_or(0, <[_]>::len), usize::from(is_timed));
        for (amount, out) in (0u32..).zip(&outs) {
            holds(out, bytes_of(&[1 + amount; 4]), "what a reader saw")?;
        }
        holds(&shared, bytes_of(&[9u32; 4]), "the copy")?;
    }
    Ok(())
}

fn a_gpu_that_needs_executable_arguments_gets_them(target: &Target) -> Verdict {
    let (emulator, device) = (emulator()?, target.open()?);
    let is_interposed = emulator.calls(Scope::Process).get("hsa_iterate_agents") > 0;
    require(is_interposed, "only ROCr 6.1 can be made to take the flag of later releases")?;
    let mut chain = Chain::new(target, &device)?;
    device.stream()?.submit(&chain.list(2)?)?;
    chain.verify()
}

/// Chains work through 30 streams, and returns how many hardware queues they take.
fn queues_of_many_streams(target: &Target) -> Verdict<usize> {
    let (emulator, device) = (emulator()?, target.open()?);
    let mut chain = Chain::new(target, &device)?;
    let streams: Vec<_> = (0..30).map(|_| device.new_stream()).collect::<Result<_, _>>()?;
    let held = emulator.hold(gpu(target));
    for stream in streams.iter().chain(streams.iter().rev()) {
        stream.submit(&chain.list(2)?)?;
    }
    drop(held);
    chain.verify().map(|()| emulator.queues(gpu(target)).len())
}

fn many_streams_share_four_queues(target: &Target) -> Verdict {
    assert_eq!(queues_of_many_streams(target)?, 4);
    Ok(())
}

fn more_streams_than_the_gpu_has_queues_work(target: &Target) -> Verdict {
    // ROCr takes the third.
    assert_eq!(queues_of_many_streams(target)?, 2);
    let (device, desc) = (target.open()?, StreamDesc::new());
    let _both = [hsa::masked_stream(&device, &desc, [0])?, hsa::masked_stream(&device, &desc, [1])?];
    fails(hsa::masked_stream(&device, &desc, [2]), ErrorKind::OutOfMemory, &["hsa_queue_create"]);
    Ok(())
}

fn a_stream_has_its_priority_and_its_compute_units(target: &Target) -> Verdict {
    let device = target.open()?;
    let (mut chain, high) = (Chain::new(target, &device)?, StreamDesc::new().priority(Priority::High));
    let streams = [
        hsa::masked_stream(&device, &high, [2, 3, 0, 1, 2])?,
        device.new_stream()?,
        device.new_stream_with(&high)?,
    ];
    for stream in &streams {
        stream.submit(&chain.list(1)?)?;
    }
    chain.verify()?;
    let Ok(emulator) = emulator() else { return Ok(()) };
    let queues =
        || emulator.queues(gpu(target)).into_iter().map(|queue| (queue.priority, queue.compute_units));
    assert_eq!(queues().collect::<Vec<_>>(), [(3, 0x0f), (0, 0xff), (3, 0xff)]);
    drop(streams);
    eventually("the masked queue is as new", || queues().next() == Some((0, 0xff)));
    let mut next = Chain::new(target, &target.open()?)?;
    next.word.device().stream()?.submit(&next.list(1)?)?;
    next.verify()?;
    assert_eq!(queues().count(), 3, "another device has taken the spare queue");
    Ok(())
}

fn a_bad_mask_is_refused(target: &Target) -> Verdict {
    let (device, desc) = (target.open()?, StreamDesc::new());
    let count = hsa::agent_info(&device)?.compute_units;
    refused(hsa::masked_stream(&device, &desc, []), &["no compute unit"]);
    refused(hsa::masked_stream(&device, &desc, [0, count]), &[&count.to_string()]);
    fails(hsa::masked_stream(&device, &desc, 0..4), ErrorKind::Unsupported, &["HSA_CU_MASK"]);
    Ok(hsa::masked_stream(&device, &desc, 0..2).map(drop)?)
}
