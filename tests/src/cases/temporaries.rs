//! A buffer that is dropped while a stream still uses it gives its memory to that stream's next new buffer.
//!
//! The new buffer must have the same size, and its first use must be a submission to that stream which may write
//! all of it. Only the device's memory usage may show the reuse.

use crossrhi::{Buffer, CommandList, Device, ErrorKind, Event, Fence, Kernel, Memory, Stream, SubmitDesc};

use super::gate::{poison, submit};
use crate::check::{KIB, eventually, fails, holds, refused, same_bytes};
use crate::faulty::Call;
use crate::{Case, Target, TestKernel, Verdict, assert_computed_eq, cases, faulty, groups_for, require};

pub(crate) fn cases() -> Vec<Case> {
    cases!["temporaries":
        device(a_chain_of_kernels_runs_in_the_memory_of_a_few_buffers),
        device(a_chain_of_fills_runs_in_the_memory_of_a_few_buffers),
        device(any_other_first_use_sees_zeros_and_does_not_wait_for_the_stream),
        device(a_partly_bound_buffer_does_not_wait_for_the_stream),
        device(first_work_that_fails_leaves_poison_and_never_the_old_bytes),
        device(the_failure_of_a_dropped_buffers_work_does_not_reach_the_next),
        device(a_refused_submission_does_not_tie_a_buffer_to_the_stream),
        device(a_cancelled_kernel_still_clears_its_new_buffer),
        device(with_no_other_memory_a_use_is_refused_rather_than_wait_for_an_event),
    ]
}

const SIZE: u64 = 2 * KIB;
const WORDS: u64 = SIZE / 4;
const ZEROS: [u8; SIZE as usize] = [0; SIZE as usize];
const OPERATIONS: u64 = 200;
/// What a dropped buffer holds.
const OLD: u8 = 0xEE;

/// Records `word = 3 * word + 5` on all of `buffer`, which makes fives of zeros only.
fn fives(list: &mut CommandList, affine: &Kernel, buffer: &Buffer) -> crossrhi::Result<()> {
    list.dispatch(affine, &[buffer.slice(..)], bytemuck::bytes_of(&[3u32, 5]), groups_for(WORDS))
}

/// Records an operation, given its number, the last result and a new buffer.
type Record = Box<dyn Fn(&mut CommandList, u32, &Buffer, &Buffer) -> crossrhi::Result<()>>;

/// Submits a chain in which no operation ends until all are submitted: first behind an event, and then on a stalled
/// driver. It starts from a buffer of ones.
///
/// Returns, for each of the two chains, the first and last word of every result.
fn chains(target: &Target, recorder: impl Fn(&Device) -> Verdict<Record>) -> Verdict<[Vec<[u32; 2]>; 2]> {
    if target.backend() == "vulkan" {
        let device = target.with_option("staged").open()?;
        let cleared = device.allocate(SIZE, Memory::Device).map(|_| device.counters().submissions > 0)?;
        require(!cleared, "without robustBufferAccess2, each new buffer is cleared at once")?;
    }
    let [parked, stalled] = [false, true].map(|stalls| {
        let (device, faults) = faulty::open(target)?;
        let (record, stream) = (recorder(&device)?, device.new_stream()?);
        let log = device.buffer_from(&[[0u32; 2]; OPERATIONS as usize], Memory::Device)?;
        let held = || device.wait_idle().map(|()| device.memory_usage().buffers);
        let without = held()?;
        let mut last = device.buffer_from(&[1u32; WORDS as usize], Memory::Device)?;
        let (one, submissions) = (held()? - without, device.counters().submissions);

        let (gate, stall, mut list) = (Event::new(), stalls.then(|| faults.stall()), device.command_list());
        let desc = if stalls { SubmitDesc::new() } else { SubmitDesc::new().after(&gate.fence()) };
        for number in 0..OPERATIONS {
            let next = device.allocate(SIZE, Memory::Device)?;
            record(&mut list, number as u32, &last, &next)?;
            list.copy(next.slice(..4), log.slice(8 * number..).slice(..4))?;
            list.copy(next.slice(SIZE - 4..), log.slice(8 * number + 4..).slice(..4))?;
            assert!(!stream.submit_with(&list, &desc)?.is_done());
            list.clear();
            last = next;
            let bytes = device.memory_usage().buffers - without;
            assert!(bytes <= 4 * one, "after operation {number}, temporaries of {one} bytes hold {bytes}");
        }
        drop(stall);
        gate.signal();
        stream.wait_idle()?;
        assert_eq!(device.counters().submissions - submissions, OPERATIONS, "submissions");
        Verdict::Ok(log.to_vec()?)
    });
    Ok([parked?, stalled?])
}

/// The first half of each result counts the operations, and the second shows what the new buffer held.
fn a_chain_of_kernels_runs_in_the_memory_of_a_few_buffers(target: &Target) -> Verdict {
    let logs = chains(target, |device| {
        let (affine, add) =
            (target.kernel(device, TestKernel::Affine)?, target.kernel(device, TestKernel::Add)?);
        Ok(Box::new(move |list, _, last, next| {
            fives(list, &affine, next)?;
            list.dispatch(&add, &[last.slice(..), next.slice(..)], &1u32.to_ne_bytes(), groups_for(WORDS / 2))
        }))
    })?;
    let expected: Vec<_> = (0..OPERATIONS as u32).map(|number| [number + 2, 5]).collect();
    assert_computed_eq!(logs, [expected.clone(), expected]);
    Ok(())
}

/// The last word of each result is its own number, and the first is the last word of the result before.
fn a_chain_of_fills_runs_in_the_memory_of_a_few_buffers(target: &Target) -> Verdict {
    let logs = chains(target, |_| {
        Ok(Box::new(|list, number, last, next| {
            list.fill(next, number + 2)?;
            list.copy(last.slice(SIZE - 4..), next.slice(..4))
        }))
    })?;
    let expected: Vec<_> = (0..OPERATIONS as u32).map(|number| [number + 1, number + 2]).collect();
    assert_computed_eq!(logs, [expected.clone(), expected]);
    Ok(())
}

/// A stream whose parked work copies a dropped buffer of [`OLD`] bytes, and then writes to it.
struct Busy {
    stream: Stream,
    gate: Event,
    fence: Fence,
    copy: Buffer,
}

impl Busy {
    fn new(device: &Device, memory: Memory) -> Verdict<Self> {
        let (stream, gate, mut list) = (device.new_stream()?, Event::new(), device.command_list());
        let (old, copy) =
            (device.buffer_from(&[OLD; SIZE as usize], memory)?, device.buffer_from(&ZEROS, memory)?);
        device.wait_idle()?;
        list.copy(&old, &copy)?;
        list.fill(&old, !OLD)?;
        let fence = stream.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
        Ok(Self { stream, gate, fence, copy })
    }

    fn submit(&self, record: impl FnOnce(&mut CommandList) -> crossrhi::Result<()>) -> Verdict<Fence> {
        let mut list = self.stream.device().command_list();
        record(&mut list)?;
        Ok(self.stream.submit(&list)?)
    }

    /// Lets the work run, and checks that nothing has changed the dropped buffer before it.
    fn finish(self) -> Verdict {
        assert!(!self.fence.is_done());
        self.gate.signal();
        self.stream.wait_idle()?;
        holds(&self.copy, &[OLD; SIZE as usize], "the dropped buffer, as its own work read it")
    }
}

/// Uses a new buffer, and gives the bytes that it should then hold.
type FirstUse<'a> = &'a dyn Fn(&Buffer) -> Verdict<[u8; SIZE as usize]>;

fn any_other_first_use_sees_zeros_and_does_not_wait_for_the_stream(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    let mut upload = ZEROS;
    upload[3] = 1;
    let uses: [(&str, FirstUse<'_>); 8] = [
        ("a partial upload", &|new| Ok(new.upload(3, &[1u8]).map(|()| upload)?)),
        ("a whole upload", &|new| Ok(new.upload(0, &upload).map(|()| upload)?)),
        ("a readback", &|new| holds(new, &ZEROS, "a readback").map(|()| ZEROS)),
        ("a ticket", &|new| {
            let ticket = new.readback_async::<u8>()?;
            eventually("the ticket arrives", || ticket.fence().is_done());
            same_bytes(&ticket.wait()?, &ZEROS, "a ticket");
            Ok(ZEROS)
        }),
        ("a mapping", &|new| {
            if new.memory() == Memory::Shared {
                same_bytes(&new.map_mut::<u8>()?, &ZEROS, "a mapping");
            }
            Ok(ZEROS)
        }),
        ("a fill on another stream", &|new| {
            let fence = submit(&device, |list| list.fill(new, 1u8))?;
            eventually("the other stream's fill ends", || fence.is_done());
            Ok([1; SIZE as usize])
        }),
        ("taking its address", &|new| {
            if device.info().features.buffer_addresses {
                new.address()?;
            }
            Ok(ZEROS)
        }),
        ("sharing", &|new| match new.share(&other) {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(ZEROS),
            alias => holds(&alias?, &ZEROS, "an alias").map(|()| ZEROS),
        }),
    ];
    for memory in [Memory::Device, Memory::Shared] {
        for (name, first_use) in uses {
            let (busy, new) = (Busy::new(&device, memory)?, device.allocate(SIZE, memory)?);
            let expected = first_use(&new)?;
            holds(&new, &expected, format_args!("{memory:?} memory after {name}"))?;
            busy.finish()?;
            holds(&new, &expected, format_args!("{memory:?} memory after {name} and the stream's work"))?;
        }
    }
    Ok(())
}

fn a_partly_bound_buffer_does_not_wait_for_the_stream(target: &Target) -> Verdict {
    const HALF: u64 = SIZE / 2;
    let device = target.open()?;
    let (affine, busy) = (target.kernel(&device, TestKernel::Affine)?, Busy::new(&device, Memory::Device)?);
    let (new, constants) = (device.allocate(SIZE, Memory::Device)?, bytemuck::bytes_of(&[3u32, 5]));
    busy.submit(|list| list.dispatch(&affine, &[new.slice(..HALF)], constants, groups_for(WORDS / 2)))?;
    let rest = new.slice(HALF..).readback_async::<u8>()?;
    eventually("the half that is not bound is read", || rest.fence().is_done());
    same_bytes(&rest.wait()?, &ZEROS[HALF as usize..], "the half that is not bound");
    busy.finish()?;
    assert_computed_eq!(new.to_vec::<u32>()?, [[5; WORDS as usize / 2], [0; WORDS as usize / 2]].concat());
    Ok(())
}

fn first_work_that_fails_leaves_poison_and_never_the_old_bytes(target: &Target) -> Verdict {
    let device = target.open()?;
    let (affine, bad) = (target.kernel(&device, TestKernel::Affine)?, device.allocate(8, Memory::Device)?);
    poison(bad.slice(..4))?;
    for (cancels, fills) in [(true, true), (true, false), (false, true), (false, false)] {
        let (busy, new) = (Busy::new(&device, Memory::Device)?, device.allocate(SIZE, Memory::Device)?);
        let first = busy.submit(|list| {
            if fills { list.fill(&new, 1u8) } else { fives(list, &affine, &new) }?;
            if cancels { Ok(()) } else { list.copy(bad.slice(..4), bad.slice(4..)) }
        })?;
        assert!(!cancels || first.cancel());
        // This must come after the dropped buffer's work, even where the first work has gone from between them.
        new.upload(8, &[2u8; 8])?;
        busy.finish()?;

        fails(first.wait(), ErrorKind::Cancelled, &[]);
        holds(new.slice(8..16), &[2; 8], "what has been overwritten since")?;
        for range in [0..SIZE, 0..8, 7..8, 16..17, SIZE - 1..SIZE] {
            fails(new.slice(range).to_vec::<u8>(), ErrorKind::Cancelled, &[]);
        }
        drop(new);
        holds(&device.allocate(SIZE, Memory::Device)?, &ZEROS, "the buffer after the poisoned one")?;
    }
    Ok(())
}

fn the_failure_of_a_dropped_buffers_work_does_not_reach_the_next(target: &Target) -> Verdict {
    let device = target.open()?;
    let (affine, busy) = (target.kernel(&device, TestKernel::Affine)?, Busy::new(&device, Memory::Device)?);
    let new = device.allocate(SIZE, Memory::Device)?;
    let first = busy.submit(|list| fives(list, &affine, &new))?;
    drop(busy.gate);
    fails(busy.fence.wait(), ErrorKind::Cancelled, &[]);
    first.wait()?;
    assert_computed_eq!(new.to_vec::<u32>()?, [5; WORDS as usize]);
    Ok(())
}

fn a_refused_submission_does_not_tie_a_buffer_to_the_stream(target: &Target) -> Verdict {
    let device = target.open()?;
    let mapped = device.allocate(4, Memory::Shared)?;
    let (busy, new, guard) =
        (Busy::new(&device, Memory::Device)?, device.allocate(SIZE, Memory::Device)?, mapped.map::<u8>()?);
    let mut list = device.command_list();
    list.fill(&new, 1u8)?;
    list.fill(&mapped, 1u8)?;
    refused(busy.stream.submit(&list), &["mapped"]);
    drop(guard);
    holds(&new, &ZEROS, "the new buffer, while the stream is held")?;
    busy.finish()
}

/// Poison hides the bytes from CrossRHI's own calls, but not from a native handle.
fn a_cancelled_kernel_still_clears_its_new_buffer(target: &Target) -> Verdict {
    let device = target.open()?;
    let affine = target.kernel(&device, TestKernel::Affine)?;
    let (busy, new) = (Busy::new(&device, Memory::Shared)?, device.allocate(SIZE, Memory::Shared)?);
    assert!(busy.submit(|list| fives(list, &affine, &new))?.cancel());
    busy.finish()?;
    // This waits until the cancelled work has ended, which `wait_idle` does not.
    fails(new.map::<u8>(), ErrorKind::Cancelled, &[]);
    let view = rhi_core::interop::host_view(&new).filter(|view| view.atom.is_none());
    require(view.is_some(), "the memory is not coherent")?;
    // SAFETY: the view covers the buffer, which no work uses any more.
    let bytes = view.map(|view| unsafe { view.start.cast::<[u8; SIZE as usize]>().read() });
    assert_computed_eq!(bytes, Some(ZEROS));
    Ok(())
}

fn with_no_other_memory_a_use_is_refused_rather_than_wait_for_an_event(target: &Target) -> Verdict {
    let (device, faults) = faulty::open(target)?;
    let (busy, new) = (Busy::new(&device, Memory::Device)?, device.allocate(SIZE, Memory::Device)?);
    // Memory that is not coherent is never reserved.
    require(device.memory_usage().buffers == 2 * SIZE, "the new buffer has memory of its own")?;
    faults.fail_all(Call::Allocate, ErrorKind::OutOfMemory);
    fails(new.to_vec::<u8>(), ErrorKind::OutOfMemory, &["event"]);
    faults.heal();
    busy.finish()?;
    holds(&new, &ZEROS, "the new buffer, once the event has been signalled")
}
