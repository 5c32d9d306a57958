//! Which of the host's buffers a device imports for copies, and how long it keeps them.

use crossrhi::{Buffer, CopyBatch, Device, HostBuffer, Memory, Pinned, Route};

use crate::check::{KIB, holds};
use crate::run::NoOpKernel;
use crate::{Case, Stop, Target, Verdict, cases, require};

pub(crate) fn cases() -> Vec<Case> {
    let cases = cases!["imports":
        device(one_copy_from_each_of_2000_buffers_makes_at_most_64),
        device(a_buffer_is_imported_once_that_pays_and_trim_frees_the_import),
        device(a_cycle_through_more_buffers_than_fit_does_not_import_each_in_turn),
        device(direct_copies_keep_at_most_64),
        device(idle_imports_give_way_to_pinning),
    ];
    cases.into_iter().map(Case::per_model).collect()
}

const KEPT: u64 = 64;
const SIZE: u64 = 64 * KIB;

/// Where the host maps both buffers, it copies them itself, and nothing is imported.
fn open_staged(target: &Target) -> Verdict<Device> {
    let device = target.open()?;
    if device.info().options.contains(&"staged") { target.with_option("staged").open() } else { Ok(device) }
}

/// A device that imports through a driver, a buffer of its own, and `count` of the host's that each repeat their index.
fn set_up(target: &Target, count: u32) -> Verdict<(Device, Buffer, Vec<Buffer>)> {
    let (device, host) = (open_staged(target)?, crossrhi::open("cpu")?);
    require(
        device.info().features.pinning && target.backend() != "cpu",
        "no driver imports the host's memory",
    )?;
    let source = |index: u32| host.buffer_from(&[index; SIZE as usize / 4], Memory::Shared);
    let dst = device.allocate(SIZE, Memory::Device)?;
    Ok((device, dst, (0..count).map(source).collect::<Result<_, _>>()?))
}

fn holds_index(buffer: &Buffer, index: u32) -> Verdict {
    holds(
        buffer,
        bytemuck::cast_slice(&[index; SIZE as usize / 4]),
        format_args!("the copy of buffer {index}"),
    )
}

/// Copies until the plan is direct, and once more. Returns how many copies went without an import.
fn copy_until_direct(src: &Buffer, dst: &Buffer) -> Verdict<u32> {
    for count in 0..100 {
        let route = crossrhi::plan(src, dst)?.route();
        crossrhi::copy(src, dst)?.wait()?;
        if route == Route::Direct {
            return Ok(count);
        }
    }
    Err(Stop::failed(format_args!("the buffer is never imported:\n{}", crossrhi::plan(src, dst)?)))
}

fn one_copy_from_each_of_2000_buffers_makes_at_most_64(target: &Target) -> Verdict {
    let (device, dst, sources) = set_up(target, 2000)?;
    sources.iter().try_for_each(|src| crossrhi::copy(src, &dst).map(drop))?;
    holds_index(&dst, 1999)?;
    assert!(device.counters().imports <= KEPT, "{:?}", device.counters());

    let other = open_staged(target)?;
    let words = other.allocate(4 * 2000, Memory::Device)?;
    let add =
        |batch, (at, src): (u64, _)| CopyBatch::copy(batch, Buffer::slice(src, ..4), words.slice(at..at + 4));
    (0..).step_by(4).zip(&sources).fold(CopyBatch::new(), add).submit()?;
    holds(&words, bytemuck::cast_slice(&Vec::from_iter(0..2000u32)), "a word of each, in one batch")?;
    assert!(other.counters().imports <= KEPT, "{:?}", other.counters());
    Ok(())
}

fn a_buffer_is_imported_once_that_pays_and_trim_frees_the_import(target: &Target) -> Verdict {
    let (device, dst, sources) = set_up(target, 2)?;
    let alias = sources[0].share(&device)?;
    for imports in [2, 3] {
        let staged = copy_until_direct(&sources[1], &dst)?;
        let pins = device.info().kind != crossrhi::AdapterKind::Software;
        assert_eq!(staged > 0, pins, "{staged} copies came before the import");
        crossrhi::copy(&sources[1], &dst)?.wait()?;
        assert_eq!(device.counters().imports, imports);
        holds_index(&dst, 1)?;
        device.wait_idle()?;
        device.trim();
    }
    crossrhi::copy(&sources[0], &dst)?;
    assert_eq!(device.counters().imports, 3, "an alias keeps its import");
    holds_index(&dst, 0).and_then(|()| holds_index(&alias, 0))
}

fn a_cycle_through_more_buffers_than_fit_does_not_import_each_in_turn(target: &Target) -> Verdict {
    let (device, dst, sources) = set_up(target, 81)?;
    for _ in 0..10 {
        sources[1..].iter().try_for_each(|src| crossrhi::copy(src, &dst).map(drop))?;
    }
    assert_eq!(device.counters().imports, KEPT);
    copy_until_direct(&sources[0], &dst)?;
    assert_eq!(device.counters().imports, KEPT + 1, "a buffer in more frequent use takes a place");
    holds_index(&dst, 0)
}

fn direct_copies_keep_at_most_64(target: &Target) -> Verdict {
    let (device, dst, sources) = set_up(target, 200)?;
    let copy = |sources: &[Buffer]| {
        let before = device.counters().imports;
        sources.iter().try_for_each(|src| crossrhi::copy_via(src, &dst, Route::Direct).map(drop))?;
        device.wait_idle()?;
        Verdict::Ok(device.counters().imports - before)
    };
    assert_eq!([copy(&sources)?, copy(&sources[200 - 64..])?, copy(&sources[200 - 65..][..1])?], [200, 0, 1]);
    holds_index(&dst, 200 - 65)?;
    if let Some(kernel) = NoOpKernel::find() {
        let kept = kernel.live().get("host imports");
        device.trim();
        assert_eq!([kept, kernel.live().get("host imports")], [KEPT, 0]);
    }
    Ok(())
}

fn idle_imports_give_way_to_pinning(target: &Target) -> Verdict {
    require(sim_vulkan_control::Card::find().is_some(), "only the simulated card allows so few imports")?;
    let (device, _, sources) = set_up(target, 2048)?;
    let aliases: Vec<_> = sources.iter().map(|src| src.share(&device)).collect::<Result<_, _>>()?;
    let pin = || Pinned::new(HostBuffer::new(SIZE)?, &[&device]).map(drop).map_err(crossrhi::Error::from);
    assert!(pin().is_err(), "the device has room for more");
    drop(aliases);
    Ok(pin()?)
}
