//! Import and export of dma-bufs.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use sim_model::exported::Exported;

use crate::rig::*;

/// The address and the size of the mapping, or the status.
fn import(gpu: u64, fd: RawFd) -> Result<(u64, usize), u32> {
    let (mut address, mut size) = (0u64, 0usize);
    match status!(hsa_amd_interop_map_buffer(1, at(&gpu), fd, 0, &raw mut size, &raw mut address, 0, 0)) {
        0 => Ok((address, size)),
        status => Err(status),
    }
}

tests! {
    fn an_import_is_the_exporters_memory_until_it_is_unmapped() {
        let rig = Rig::new();
        let ((memory, fd), data) = (Exported::create(5000).unwrap(), noise(5000));
        let (address, size) = import(rig.gpus[0], fd.as_raw_fd()).unwrap();
        drop(fd);
        let host = rig.host(&data);
        wait(rig.upload(host, address, size, &[]));
        assert_eq!(bytes(memory.start() as u64, size), data);
        ok!(hsa_amd_interop_unmap_buffer(address));
        rig.upload(host, address, size, &[]);
        assert_eq!(rig.fault(), [rig.gpus[0], address]);
        caught(&["access"]);
    }

    fn closed_and_foreign_descriptors_are_refused() {
        let rig = Rig::new();
        let file = File::open("/proc/self/exe").unwrap();
        assert_eq!([RawFd::MAX, file.as_raw_fd()].map(|fd| import(rig.gpus[0], fd)), [Err(0x1000); 2]);
    }

    fn an_export_keeps_its_bytes_and_races_with_its_import() {
        let rig = Rig::new();
        let (_neighbour, device, data) = (rig.device(0, 4096), rig.device(0, 4096), noise(4096));
        let (host, mut fd, mut offset) = (rig.host(&data), -1, 0u64);
        wait(rig.upload(host, device, 4096, &[]));
        // ROCr 5.2 has no call for it, so there the driver is asked.
        let export = ["hsa_amd_portable_export_dmabuf", "hsaKmtExportDMABufHandle"].into_iter().find(|name| has(name));
        assert_eq!(call(export.unwrap(), &[device, 4096, &raw mut fd as u64, &raw mut offset as u64]), 0);
        // SAFETY: the descriptor is new, and the caller's.
        let fd = unsafe { OwnedFd::from_raw_fd(fd) };
        let (start, _) = import(rig.gpus[1], fd.as_raw_fd()).unwrap();
        assert_ne!(offset, 0);
        assert_eq!(rig.read(1, start + offset, 4096, &[]), data);

        let holds = [0, 1].map(|gpu| emulator().hold(gpu));
        let both = [rig.upload(host, device, 64, &[]), rig.copy((rig.cpu, host), (rig.gpus[1], start + offset), 64, &[])];
        drop(holds);
        both.into_iter().for_each(wait);
        caught(&["race"]);
        ok!(hsa_amd_interop_unmap_buffer(start));
    }
}
