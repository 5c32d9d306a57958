//! Buffers that a kernel reaches by address.

use crossrhi::{
    Access, Buffer, CommandList, Device, Dispatch, ErrorKind, Event, Memory, ReadbackBatch, Schedule,
    SubmitDesc,
};

use super::gate::{hold, poison, submit};
use crate::check::{MEMORIES, eventually, fails, refused};
use crate::{
    Case, Target, TestKernel, Verdict, assert_computed, assert_computed_eq, cases, groups_for, require,
};

pub(crate) fn cases() -> Vec<Case> {
    cases!["address":
        device(a_table_of_ten_thousand_buffers_is_ordered),
        device(a_set_keeps_its_buffers_alive),
        device(a_set_is_ordered_against_commands_of_its_own_list),
        device(a_set_claims_only_its_slices),
        device(guards_and_poison_apply_to_a_set),
        device(bad_sets_are_refused),
    ]
}

fn open(target: &Target) -> Verdict<Device> {
    let device = target.open()?;
    require(device.info().features.buffer_addresses, "buffers have no addresses")?;
    Ok(device)
}

/// Records a dispatch that adds 1 to the second word of each buffer, and returns where it puts the old values.
fn follow(target: &Target, list: &mut CommandList, buffers: &[Buffer]) -> Verdict<Buffer> {
    let (device, count) = (list.device().clone(), buffers.len() as u64);
    let addresses: Vec<u64> =
        buffers.iter().map(|buffer| Ok(buffer.address()? + 4)).collect::<Verdict<_>>()?;
    let (table, seen) =
        (device.buffer_from(&addresses, Memory::Device)?, device.allocate(4 * count, Memory::Device)?);
    let set = device.new_buffer_set(buffers.iter().map(|buffer| (buffer.slice(4..8), Access::ReadWrite)))?;
    let kernel = target.kernel(&device, TestKernel::Follow)?;
    list.dispatch_with(
        &Dispatch::new(&kernel, groups_for(count))
            .buffer(&table)
            .buffer(&seen)
            .constants(&1u32)
            .reaching(&set),
    )?;
    Ok(seen)
}

fn a_table_of_ten_thousand_buffers_is_ordered(target: &Target) -> Verdict {
    let device = open(target)?;
    let buffers: Vec<_> =
        (0..10_000).map(|_| device.allocate(12, Memory::Device)).collect::<Result<_, _>>()?;
    let mut list = device.command_list();
    let seen = follow(target, &mut list, &buffers)?;
    // Every third buffer is left new, and the last has a held write.
    let mut words: Vec<u32> = (0..10_000).map(|n| if n % 3 == 0 { 0 } else { 10 * n }).collect();
    for (buffer, &word) in buffers.iter().zip(&words).filter(|(_, word)| **word != 0) {
        buffer.upload(4, &[word])?;
    }
    let (gate, _) = hold(&device, |list| list.fill(buffers[9999].slice(4..8), 7u32))?;
    words[9999] = 7;

    let first = device.new_stream()?.submit(&list)?;
    let first_seen = seen.readback_async::<u32>()?;
    buffers[5000].upload(4, &[500u32])?;
    device.new_stream()?.submit(&list)?;
    assert!(!first.is_done());
    gate.signal();

    let mut all = vec![[9u32; 3]; 10_000];
    let readback = buffers
        .iter()
        .zip(&mut all)
        .fold(ReadbackBatch::new(), |batch, (buffer, host)| batch.read(buffer, host));
    device.readback_with(readback, &Schedule::new())?;
    assert_computed!(*first_seen.wait()? == words, "the first dispatch saw other words");
    words[5000] = 499;
    for (index, (got, word)) in all.iter().zip(words).enumerate() {
        assert_computed_eq!(*got, [0, word + 2, 0], "buffer {index}");
    }
    Ok(())
}

fn a_set_keeps_its_buffers_alive(target: &Target) -> Verdict {
    let device = open(target)?;
    let make = |word: u32| {
        (0..100)
            .map(|n| device.buffer_from(&[word + n; 3], MEMORIES[n as usize % 4]))
            .collect::<Result<Vec<_>, _>>()
    };
    let (gate, mut list) = (Event::new(), device.command_list());
    let seen = follow(target, &mut list, &make(0)?)?;
    device.stream()?.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
    drop(list);
    // These would take the memory of the first hundred if it had been freed.
    let others = make(1000)?;
    gate.signal();
    assert_computed_eq!(seen.to_vec::<u32>()?, (0..100).collect::<Vec<_>>());
    assert_eq!(others[99].to_vec::<u32>()?, [1099; 3]);
    drop((others, seen));
    eventually("the set's buffers are freed", || device.memory_usage().buffers == 0);
    Ok(())
}

fn a_set_is_ordered_against_commands_of_its_own_list(target: &Target) -> Verdict {
    let device = open(target)?;
    let (buffers, mut list) = ([device.allocate(12, Memory::Device)?], device.command_list());
    list.fill(&buffers[0], 40u32)?;
    let first = follow(target, &mut list, &buffers)?;
    let second = follow(target, &mut list, &buffers)?;
    list.copy(buffers[0].slice(4..8), buffers[0].slice(8..))?;
    device.stream()?.submit(&list)?;
    assert_computed_eq!(
        [first.to_vec::<u32>()?, second.to_vec()?, buffers[0].to_vec()?].concat(),
        [40, 41, 40, 42, 42]
    );
    Ok(())
}

fn a_set_claims_only_its_slices(target: &Target) -> Verdict {
    let device = open(target)?;
    let (buffers, mut list) = ([device.buffer_from(&[1u32, 2, 3], Memory::Device)?], device.command_list());
    follow(target, &mut list, &buffers)?;
    let gate = Event::new();
    device.stream()?.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
    submit(&device, |list| list.copy(buffers[0].slice(..4), buffers[0].slice(8..)))?.wait()?;
    gate.signal();
    assert_computed_eq!(buffers[0].to_vec::<u32>()?, [1, 3, 1]);
    Ok(())
}

fn guards_and_poison_apply_to_a_set(target: &Target) -> Verdict {
    let device = open(target)?;
    let buffers = [device.allocate(12, Memory::Shared)?, device.allocate(12, Memory::Shared)?];
    let (stream, mut list) = (device.stream()?, device.command_list());
    let seen = follow(target, &mut list, &buffers)?;
    let guard = buffers[1].map::<u32>()?;
    refused(stream.submit(&list), &[]);
    drop(guard);
    let error = poison(buffers[1].slice(4..5))?;
    assert_eq!(stream.submit(&list).and_then(|fence| fence.wait()), Err(error));
    fails(seen.to_vec::<u32>(), ErrorKind::Cancelled, &[]);
    fails(buffers[0].to_vec::<u32>(), ErrorKind::Cancelled, &[]);
    Ok(())
}

fn bad_sets_are_refused(target: &Target) -> Verdict {
    let (device, other) = (open(target)?, open(target)?);
    let (ours, theirs) = (device.allocate(8, Memory::Device)?, other.allocate(8, Memory::Device)?);
    refused(device.new_buffer_set([(ours.slice(..9), Access::Read)]), &["9", "8"]);
    refused(device.new_buffer_set([(theirs.slice(..), Access::Read)]), &["device"]);
    let (foreign, kernel) = (
        other.new_buffer_set([(theirs.slice(..), Access::Read)])?,
        target.kernel(&device, TestKernel::Grid)?,
    );
    refused(
        device.command_list().dispatch_with(&Dispatch::new(&kernel, [1; 3]).buffer(&ours).reaching(&foreign)),
        &["device"],
    );
    Ok(())
}
