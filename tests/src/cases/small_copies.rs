//! Many small copies at once, which a GPU makes by one kernel, and the copy engines' way for the same work.

use crossrhi::{CopyLayout, Memory};

use super::{fill, strided};
use crate::case::Body;
use crate::check::{KIB, MEMORIES, Modelled};
use crate::{Case, Stop, Target, Verdict, cases, require};

pub(crate) fn cases() -> Vec<Case> {
    cases!["copy":
        device(small_copies_and_boxes_of_any_alignment_keep_the_bytes_around_them).per_model(),
        device(the_copy_engines_alone_make_the_same_fills_and_boxes).per_model(),
    ]
}

fn small_copies_and_boxes_of_any_alignment_keep_the_bytes_around_them(target: &Target) -> Verdict {
    const CELL: u64 = 24 * KIB;
    const CELLS: u64 = 60;
    let (device, mut random) = (target.open()?, fastrand::Rng::with_seed(1));
    for (from, to) in
        MEMORIES.into_iter().zip([Memory::Device, Memory::Device, Memory::Shared, Memory::Readback])
    {
        let mut src = Modelled::noise(&device, CELLS * CELL, from, 1)?;
        let mut dst = Modelled::noise(&device, CELLS * CELL, to, 2)?;
        let (mut list, mut rows) = (device.command_list(), Vec::new());
        for cell in 0..CELLS {
            let unit = [1, 4, 16][cell as usize % 3];
            let height = if cell % 2 == 0 { 1 } else { random.u64(2..40) };
            // Some are too large for a table.
            let width = unit * random.u64(1..=20 * KIB / unit / height / (1 + cell % 5));
            let [a, b] =
                [0; 2].map(|_| (cell * CELL + unit * random.u64(..8), width + unit * random.u64(..4)));
            let (layouts, extent) = ([a, b].map(|(_, pitch)| CopyLayout::plane(pitch)), [width, height, 1]);
            list.copy_strided(
                src.buffer.slice(a.0..),
                layouts[0],
                dst.buffer.slice(b.0..),
                layouts[1],
                extent,
            )?;
            rows.extend((0..height).map(|y| (a.0 + y * a.1, b.0 + y * b.1, width)));
        }
        // A backend may keep what it has made of a list that comes again.
        for seed in 3..6 {
            device.stream()?.submit(&list)?;
            rows.iter()
                .for_each(|&(from, to, len)| dst.expect(to, &src.bytes[from as usize..][..len as usize]));
            dst.verify(format_args!("copies from {from:?} memory"))?;
            src.upload(0, &crate::check::noise(seed, CELLS * CELL))?;
        }
    }
    Ok(())
}

fn the_copy_engines_alone_make_the_same_fills_and_boxes(target: &Target) -> Verdict {
    require(target.open()?.info().options.contains(&"dma"), "the backend has no option +dma")?;
    let target = target.with_option("dma");
    for case in [fill::cases(), strided::cases()].concat() {
        match case.body {
            Body::Device(body) if case.backend.is_none() => match body(&target) {
                Err(Stop::Failed(reason)) => {
                    return Err(Stop::failed(format_args!("{}: {reason}", case.name)));
                }
                _passed_or_excused => {}
            },
            _ => {}
        }
    }
    small_copies_and_boxes_of_any_alignment_keep_the_bytes_around_them(&target)
}
