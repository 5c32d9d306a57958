//! `share`, and the copies that shared memory opens.

use crossrhi::{Buffer, BufferDesc, Device, ErrorKind, Memory, Route, copy, copy_via, plan};
use rhi_core::interop::{descriptor_between, is_same_card, profile};

use super::exportable;
use crate::cases::gate::{hold, submit};
use crate::check::{KIB, MEMORIES, MIB, Modelled, fails, holds, refused};
use crate::{Case, Pair, Stop, TestKernel, Verdict, groups_for, require};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["sharing":
        pair(an_alias_is_the_same_bytes_or_is_refused_with_a_reason),
        pair(kernels_take_turns_on_an_alias_with_no_wait).per_model(),
        pair(an_alias_waits_for_held_work_and_inherits_its_failure).per_model(),
        pair(an_alias_outlives_its_origin_and_that_device).per_model(),
        pair(exportable_buffers_copy_directly_and_are_imported_once),
        pair(plain_buffers_on_one_card_are_staged_on_that_card),
        pair(devices_on_one_card_wait_for_each_other_without_the_host).per_model(),
    ]
}

/// A buffer and its alias, in the first kind of memory that the two devices share.
fn shared(a: &Device, b: &Device, size: u64) -> Verdict<(Modelled, Buffer)> {
    let mut reason = String::new();
    for memory in [Memory::Device, Memory::Readback] {
        let origin = exportable(a, size, memory, size)?;
        match origin.buffer.share(b) {
            Err(error) if error.kind() == ErrorKind::Unsupported => reason = error.to_string(),
            alias => return Ok((origin, alias?)),
        }
    }
    Err(Stop::unsupported(reason))
}

fn an_alias_is_the_same_bytes_or_is_refused_with_a_reason(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    for memory in MEMORIES {
        let origin = a.allocate_with(&BufferDesc::new(64 * KIB + 3, memory).exportable().label("lent"))?;
        origin.upload(5, &[7u8; 3])?;
        let alias = match origin.share(&b) {
            Err(error) => {
                fails(Err::<(), _>(error), ErrorKind::Unsupported, &["lent", b.selector()]);
                continue;
            }
            Ok(alias) => alias,
        };
        assert_eq!((alias.device(), alias.size(), alias.memory()), (&b, origin.size(), memory));
        let mut bytes = vec![0; origin.size() as usize];
        bytes[5..8].fill(7);
        holds(&alias, &bytes, format_args!("the pending upload and clear of {memory:?} memory"))?;

        submit(&b, |list| list.fill(alias.slice(101..), 0x5Au8))?;
        submit(&a, |list| list.copy(origin.slice(99..104), origin.slice(..5)))?;
        bytes[101..].fill(0x5A);
        bytes.copy_within(99..104, 0);
        holds(&alias, &bytes, format_args!("the alias of {memory:?} memory"))?;
        holds(&alias.share(&a)?, &bytes, "the alias, shared back")?;
        refused(copy(origin.slice(..10), alias.slice(9..19)), &["overlap"]);
        let imports = b.counters().imports;
        origin.share(&b)?;
        assert_eq!(b.counters().imports, imports, "a second alias was imported anew");
    }
    Ok(())
}

fn kernels_take_turns_on_an_alias_with_no_wait(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let (mut origin, alias) = shared(&a, &b, 4 * KIB)?;
    let kernels = [pair.src.kernel(&a, TestKernel::Affine)?, pair.dst.kernel(&b, TestKernel::Affine)?];
    let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(&origin.bytes);
    for turn in 0..10u32 {
        let (buffer, kernel) = ([&origin.buffer, &alias][turn as usize % 2], &kernels[turn as usize % 2]);
        let (mut list, constants) = (buffer.device().command_list(), [2 * turn + 3, turn]);
        list.dispatch(kernel, &[buffer.slice(..)], bytemuck::bytes_of(&constants), groups_for(1024))?;
        buffer.device().stream()?.submit(&list)?;
        words.iter_mut().for_each(|word| *word = word.wrapping_mul(constants[0]).wrapping_add(turn));
    }
    origin.expect(0, bytemuck::cast_slice(&words));
    origin.verify("after ten turns")
}

fn an_alias_waits_for_held_work_and_inherits_its_failure(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let (origin, alias) = shared(&a, &b, 8 * KIB)?;
    let result = b.allocate(4 * KIB, Memory::Device)?;
    let (event, _) = hold(&a, |list| list.fill(origin.buffer.slice(..4 * KIB), 1u8))?;
    let follower = submit(&b, |list| list.copy(alias.slice(..4 * KIB), &result))?;
    holds(alias.slice(4 * KIB..), &origin.bytes[4096..], "the half that is not held")?;
    assert!(!follower.is_done());
    event.signal();
    holds(&result, &[1; 4096], "what the held write gave")?;

    drop(hold(&b, |list| list.fill(alias.slice(..1), 2u8))?);
    fails(origin.buffer.to_vec::<u8>(), ErrorKind::Cancelled, &[]);
    Ok(())
}

fn an_alias_outlives_its_origin_and_that_device(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let (Modelled { buffer, bytes }, alias) = shared(&a, &b, MIB)?;
    drop((buffer, a));
    let copied = b.allocate(MIB, Memory::Device)?;
    submit(&b, |list| list.copy(&alias, &copied))?;
    drop(alias);
    holds(&copied, &bytes, "a copy from the alias")
}

fn exportable_buffers_copy_directly_and_are_imported_once(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    descriptor_between(&a, &b).or(descriptor_between(&b, &a)).map_err(Stop::unsupported)?;
    let (src, mut dst) =
        (exportable(&a, MIB + 5, Memory::Device, 1)?, exportable(&b, MIB + 9, Memory::Device, 2)?);
    let before = [a.counters().staged_bytes, b.counters().staged_bytes];
    let direct = || copy_via(src.buffer.slice(1..), dst.buffer.slice(3..MIB + 7), Route::Direct)?.wait();
    direct()?;
    assert_eq!(plan(&src.buffer, dst.buffer.slice(4..))?.route(), Route::Direct);
    let imports = a.counters().imports + b.counters().imports;
    (0..5).try_for_each(|_| direct())?;
    assert_eq!(a.counters().imports + b.counters().imports, imports);
    assert_eq!([a.counters().staged_bytes, b.counters().staged_bytes], before);
    dst.expect(3, &src.bytes[1..]);
    dst.verify("a direct copy")
}

fn plain_buffers_on_one_card_are_staged_on_that_card(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    descriptor_between(&a, &b).or(descriptor_between(&b, &a)).map_err(Stop::unsupported)?;
    let (src, dst) =
        (Modelled::noise(&a, 9 * MIB + 1, Memory::Device, 1)?, b.allocate(9 * MIB + 1, Memory::Device)?);
    let plan = plan(&src.buffer, &dst)?;
    let staging = plan.candidates().iter().find(|candidate| candidate.route == Route::Staging);
    assert!(staging.is_some_and(|staging| staging.reason.contains("on their card")), "{plan}");
    assert_ne!(plan.route(), Route::HostBounce, "{plan}");

    let staged = || a.counters().staged_bytes + b.counters().staged_bytes;
    let before = staged();
    copy_via(&src.buffer, &dst, Route::Staging)?.wait()?;
    assert_eq!(staged() - before, dst.size(), "the bytes should pass one buffer");
    holds(&dst, &src.bytes, "a copy staged on the card")
}

fn devices_on_one_card_wait_for_each_other_without_the_host(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let is_gpu = |device: &Device| profile(device).native_waits;
    require(is_same_card(&a, &b) && is_gpu(&a) && is_gpu(&b), "these are not two GPU devices on one card")?;
    let pairs = |maker: &Device, other: &Device| {
        profile(maker).creates_semaphores && profile(other).imports_semaphores
    };
    if !(pairs(&a, &b) || pairs(&b, &a)) {
        return Err(Stop::not_run("neither driver exports a timeline semaphore"));
    }
    let (origin, alias) = shared(&a, &b, 4 * MIB)?;
    let (kernel, result) = (pair.src.kernel(&a, TestKernel::Churn)?, b.allocate(4, Memory::Device)?);
    a.wait_idle()?;
    let rounds = 60_000u32;
    let producer = submit(&a, |list| {
        list.dispatch(&kernel, &[origin.buffer.slice(..)], bytemuck::bytes_of(&rounds), groups_for(MIB))
    })?;
    let before = b.counters().submissions;
    submit(&b, |list| list.copy(alias.slice(..4), &result))?;
    assert!(b.counters().submissions > before, "the copy was parked; its producer is {producer:?}");
    let first = bytemuck::pod_read_unaligned(&origin.bytes[..4]);
    holds(
        &result,
        &(0..rounds).fold(first, |x, _| crate::kernels::churn(x)).to_ne_bytes(),
        "the kernel's result",
    )
}
