//! Memory as a file descriptor.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::fd::{FromRawFd, OwnedFd};

use crossrhi::{Buffer, BufferDesc, Device, ErrorKind, ExternalMemory, HandleKind, Memory, MemoryHandle};

use super::exportable;
use crate::cases::gate::submit;
use crate::check::{KIB, MEMORIES, Modelled, eventually, fails, holds, is_swiftshader, noise, refused};
use crate::{Case, Stop, Target, Verdict, require};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["sharing":
        device(an_opaque_descriptor_leads_to_the_same_bytes),
        device(a_dma_buf_leads_to_the_same_bytes).per_model(),
        device(each_reported_kind_exports_beside_pooled_buffers),
        device(exported_memory_is_never_reused).per_model(),
        device(a_thousand_descriptors_good_and_bad_leave_none_open).per_model().alone(),
    ]
}

const SIZE: u64 = 64 * KIB + 4;

fn export(buffer: &Buffer, kind: HandleKind) -> crossrhi::Result<ExternalMemory> {
    // SAFETY: these cases wait for one side's work before they start the other's.
    unsafe { buffer.export(kind) }
}

fn import(device: &Device, memory: ExternalMemory) -> crossrhi::Result<Buffer> {
    // SAFETY: as for `export`. A description that is not true is one that must be refused.
    unsafe { device.import(memory) }
}

fn round_trip(target: &Target, kind: HandleKind) -> Verdict {
    let (a, b) = (target.open()?, target.open()?);
    let features = &a.info().features;
    if !(features.exports.contains(kind) && features.imports.contains(kind)) {
        let reason = format!("the driver does not both export and import a {kind}");
        let could =
            a.info().backend == "vulkan" || features.imports.contains(kind) && kind == HandleKind::DmaBuf;
        return Err(if could { Stop::not_run(reason) } else { Stop::unsupported(reason) });
    }
    let mut origin = exportable(&a, SIZE, Memory::Device, 1)?;
    a.wait_idle()?;
    let imported = import(&b, export(&origin.buffer, kind)?)?;
    assert_eq!((imported.size(), imported.memory()), (SIZE, Memory::Device));
    holds(&imported, &origin.bytes, "imported memory")?;
    submit(&b, |list| list.fill(imported.slice(3..70), 9u8))?.wait()?;
    origin.expect(3, &[9; 67]);
    origin.verify("the importer's write")?;
    let Modelled { buffer, bytes } = origin;
    drop((buffer, a));
    holds(&imported, &bytes, "memory whose exporter has gone")
}

fn an_opaque_descriptor_leads_to_the_same_bytes(target: &Target) -> Verdict {
    round_trip(target, HandleKind::OpaqueFd)
}

fn a_dma_buf_leads_to_the_same_bytes(target: &Target) -> Verdict {
    round_trip(target, HandleKind::DmaBuf)
}

fn each_reported_kind_exports_beside_pooled_buffers(target: &Target) -> Verdict {
    let device = target.open()?;
    for (memory, size) in MEMORIES.into_iter().flat_map(|memory| [(memory, 0), (memory, SIZE)]) {
        let (pooled, lent) =
            (Modelled::noise(&device, size, memory, 1)?, exportable(&device, size, memory, 2)?);
        let promised = device.info().features.exports.iter().filter(|_| memory == Memory::Device);
        assert!(promised.into_iter().all(|kind| lent.buffer.export_kinds().contains(kind)), "{memory:?}");
        for kind in [HandleKind::OpaqueFd, HandleKind::DmaBuf, HandleKind::HostPointer] {
            for buffer in [&pooled.buffer, &lent.buffer] {
                if buffer.export_kinds().contains(kind) {
                    let exported = export(buffer, kind)?;
                    assert_eq!((exported.handle.kind(), exported.size), (kind, size));
                    assert!(exported.offset + size <= exported.allocation_size, "{exported:?}");
                } else {
                    fails(export(buffer, kind), ErrorKind::Unsupported, &[&kind.to_string()]);
                }
            }
        }
        assert_eq!(lent.buffer.resized(100)?.export_kinds(), lent.buffer.export_kinds());
        pooled.verify("a pooled buffer")?;
        lent.verify("an exportable buffer")?;
    }
    Ok(())
}

/// A kind of descriptor that the device both gives and takes.
fn own_kind(device: &Device) -> Verdict<HandleKind> {
    let features = &device.info().features;
    let kind = features.exports.iter().find(|&kind| features.imports.contains(kind));
    kind.ok_or_else(|| Stop::unsupported("the device does not import its own descriptors"))
}

fn exported_memory_is_never_reused(target: &Target) -> Verdict {
    let (a, b) = (target.open()?, target.open()?);
    let (kind, desc) = (own_kind(&a)?, BufferDesc::new(SIZE, Memory::Device).exportable());
    let imported = import(&b, export(&a.allocate_with(&desc)?, kind)?)?;
    exportable(&a, SIZE, Memory::Device, 1)?.verify("the next buffer")?;
    holds(&imported, &vec![0; SIZE as usize], "memory that was exported untouched")
}

fn a_thousand_descriptors_good_and_bad_leave_none_open(target: &Target) -> Verdict {
    let (a, b) = (target.open()?, target.open()?);
    let (kind, origin) = (own_kind(&a)?, exportable(&a, SIZE, Memory::Device, 1)?);
    require(origin.buffer.export_kinds().contains(kind), "the buffer is not exportable")?;
    origin.verify("the exporter's view")?;
    let good = || export(&origin.buffer, kind);
    let with_fd = |fd: OwnedFd| {
        let handle =
            if kind == HandleKind::DmaBuf { MemoryHandle::DmaBuf(fd) } else { MemoryHandle::OpaqueFd(fd) };
        good().map(|mut memory| {
            memory.handle = handle;
            memory
        })
    };
    let file_of = |len: u64| -> Verdict<File> {
        let mut file = tempfile::tempfile().map_err(Stop::failed)?;
        file.write_all(&noise(2, 4096)).and_then(|()| file.set_len(len)).map_err(Stop::failed)?;
        Ok(file)
    };
    let (short, not_memory) = (file_of(100)?, file_of(good()?.allocation_size + 4096)?);
    let clone = |file: &File| file.try_clone().map(OwnedFd::from).map_err(Stop::failed);
    let open = || fs::read_dir("/proc/self/fd").map_or(usize::MAX, Iterator::count);
    holds(&import(&b, good()?)?, &origin.bytes, "the first import")?;

    let before = open();
    for _ in 0..150 {
        drop(import(&b, good()?)?);
        // SAFETY: this breaks `OwnedFd`'s promise as a careless caller would, with a number that no file has.
        refused(import(&b, with_fd(unsafe { OwnedFd::from_raw_fd(i32::MAX) })?), &["not usable"]);
        refused(import(&b, with_fd(std::io::pipe().map_err(Stop::failed)?.0.into())?), &["pipe"]);
        refused(import(&b, with_fd(clone(&short)?)?), &["100 bytes"]);
        // SwiftShader's memory is an ordinary file.
        let is_taken = import(&b, with_fd(clone(&not_memory)?)?).is_ok();
        assert_eq!(is_taken, is_swiftshader(&b), "whether an ordinary file is taken for memory");
        let mut memory = good()?;
        memory.offset = memory.allocation_size / 16 * 16;
        refused(import(&b, memory), &["outside"]);
        if kind == HandleKind::OpaqueFd {
            let mut memory = good()?;
            memory.uuid = Some([0xEE; 16]);
            fails(import(&b, memory), ErrorKind::Unsupported, &["another card"]);
            let mut memory = good()?;
            assert_eq!(memory.driver_uuid, a.info().driver_uuid);
            if memory.driver_uuid.replace([0xEE; 16]).is_some() {
                fails(import(&b, memory), ErrorKind::Unsupported, &["another driver"]);
            }
        }
    }
    eventually("the descriptors are closed", || open() <= before);

    // A driver has taken the imported descriptor, so this file may get its number.
    let (imported, mut later) = (import(&b, good()?)?, file_of(4096)?);
    holds(&imported, &origin.bytes, "the last import")?;
    drop((imported, b));
    let mut bytes = Vec::new();
    later.rewind().and_then(|()| later.read_to_end(&mut bytes)).map_err(Stop::failed)?;
    assert_eq!(bytes, noise(2, 4096));
    Ok(())
}
