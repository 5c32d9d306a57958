//! Core flushes and invalidates memory that is not coherent, and keeps whole atoms apart.

use crossrhi::{CopyLayout, Device, DeviceDesc, Memory, ReadbackBatch, Registry, Schedule, UploadBatch};

use crate::cases::model::{Member, World, seeds};
use crate::check::{MIB, Modelled, refused};
use crate::faulty::{ATOM, Incoherent};
use crate::{Case, Target, Verdict};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["faults":
        once(the_host_and_the_device_take_turns_within_one_atom),
        once(a_guard_owns_its_whole_atoms),
        once(a_strided_transfer_leaves_the_atoms_between_its_rows_alone),
        device(random_work_beside_incoherent_memory_matches_the_model),
    ]
}

fn open() -> Verdict<Device> {
    Ok(Registry::new().with(Incoherent).open("incoherent", &DeviceDesc::new().staging_limit(MIB))?)
}

fn the_host_and_the_device_take_turns_within_one_atom(_: &Registry) -> Verdict {
    let device = open()?;
    for memory in [Memory::Upload, Memory::Readback, Memory::Shared] {
        let mut both = Modelled::zeros(&device, 3 * ATOM + 5, memory)?;
        for at in (0..3 * ATOM).step_by(3) {
            let (value, mut list) = (at as u8 + 1, device.command_list());
            list.fill(both.buffer.slice(at..=at), value)?;
            device.stream()?.submit(&list)?;
            both.buffer.upload(at + 1, &[value])?;
            both.buffer.slice(at + 2..at + 3).map_write()?.write(0, &[value])?;
            both.expect(at, &[value; 3]);
        }
        both.verify("as the host reads it")?;
        let resized = Modelled { buffer: both.buffer.resized(both.buffer.size())?, bytes: both.bytes };
        resized.verify("as the device reads it")?;
    }
    Ok(())
}

fn a_guard_owns_its_whole_atoms(_: &Registry) -> Verdict {
    let mut both = Modelled::noise(&open()?, 2 * ATOM, Memory::Shared, 1)?;
    let mut guard = both.buffer.slice(..1).map_mut::<u8>()?;
    guard[0] = 7;
    refused(both.buffer.upload(ATOM - 1, &[8u8]), &["mapped"]);
    both.upload(ATOM, &[9])?;
    drop(guard);
    both.expect(0, &[7]);
    both.verify("a guard and a write to the next atom")
}

fn a_strided_transfer_leaves_the_atoms_between_its_rows_alone(_: &Registry) -> Verdict {
    let device = open()?;
    let mut both = Modelled::noise(&device, 5 * ATOM, Memory::Shared, 1)?;
    let (rows, extent) = (CopyLayout::plane(4 * ATOM), [8, 2, 1]);
    for (value, uploading) in [(7, true), (8, false)] {
        let mut between = both.buffer.slice(2 * ATOM..3 * ATOM).map_mut::<u8>()?;
        between.fill(value);
        let mut packed = [1u8; 16];
        if uploading {
            let upload =
                UploadBatch::new().write_strided(&packed, CopyLayout::PACKED, &both.buffer, rows, extent);
            device.upload_with(upload, &Schedule::new())?.wait()?;
            [0, 4 * ATOM].into_iter().for_each(|row| both.expect(row, &[1; 8]));
        } else {
            let readback = ReadbackBatch::new().read_strided(
                &both.buffer,
                rows,
                &mut packed,
                CopyLayout::PACKED,
                extent,
            );
            device.readback_with(readback, &Schedule::new())?;
        }
        drop(between);
        both.expect(2 * ATOM, &[value; ATOM as usize]);
        both.verify(if uploading {
            "a guard between an upload's rows"
        } else {
            "a guard between a readback's rows"
        })?;
    }
    Ok(())
}

fn random_work_beside_incoherent_memory_matches_the_model(target: &Target) -> Verdict {
    let members = [open()?, open()?, target.open()?].map(|device| Member { device, affine: None });
    seeds(6)?.try_for_each(|seed| World::new(&members, seed)?.run(400))
}
