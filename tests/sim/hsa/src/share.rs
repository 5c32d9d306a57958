//! Import and export of dma-bufs. An anonymous file stands for each: see [`sim_model::exported`].

use std::os::fd::{IntoRawFd, RawFd};

use sim_model::exported::Exported;

use crate::allocate::COARSE_GRAINED;
use crate::driver::{DRIVER, Driver};
use crate::ledger::{Out, Result, Status, export, put};
use crate::memory::{Allocation, Kind, PAGE, Store};

/// `HsaGraphicsResourceInfo`.
#[repr(C, packed(4))]
struct Resource {
    address: u64,
    size: usize,
    metadata: u64,
    metadata_size: u32,
    node: u32,
}

impl Driver {
    fn import(&mut self, fd: RawFd, node: u32) -> Result<Resource> {
        self.gpu(node)?;
        let file = Exported::import(fd).map_err(|_| Status::Error)?;
        let (memory, size) = (&mut self.memory, file.size());
        let same = |found: &&Allocation| matches!(&memory.backings[&found.backing].store, Store::File(other, _) if other.identity() == file.identity());
        let twin = memory.allocations.values().find(same).copied();
        // Memory that a GPU exported stays on that GPU.
        let node = twin.filter(|twin| twin.kind == Kind::Device).map_or(node, |twin| twin.node);
        let backing = twin.map_or_else(|| memory.back(Store::File(file, None)), |twin| twin.backing);
        let start = memory.space.reserve(size, PAGE as u64);
        let (kind, flags) = (Kind::Imported, COARSE_GRAINED);
        memory.insert(Allocation { kind, node, flags, start, size, backing, offset: 0, gpus: 0 });
        Ok(Resource { address: start, size, metadata: 0, metadata_size: 0, node })
    }

    /// Returns a descriptor for the whole allocation, and where `address` lies in it.
    fn export(&mut self, address: u64, size: usize) -> Result<(RawFd, u64)> {
        let exportable =
            |found: &Allocation| found.kind == Kind::Device && found.range(address, size).is_some();
        let found = self.memory.at(address).filter(exportable).ok_or(Status::InvalidParameter)?;
        let store = &mut self.memory.backing(found.backing).store;
        if let Store::Device(bytes) = store {
            let (file, fd) = Exported::create(found.size).map_err(|_| Status::Error)?;
            // SAFETY: both have the allocation's size, and the file is new.
            unsafe { file.start().copy_from_nonoverlapping(bytes.open(0..found.size, false), found.size) };
            *store = Store::File(file, Some(fd));
        }
        let Store::File(_, Some(fd)) = store else { return Err(Status::InvalidParameter) };
        Ok((fd.try_clone().map_err(|_| Status::Error)?.into_raw_fd(), address - found.start))
    }
}

export! {
    fn hsaKmtRegisterGraphicsHandleToNodes(fd: u64, out: Out<Resource>, _count: usize, first_node: &u32) {
        put(out, DRIVER.lock().import(fd as RawFd, *first_node)?)
    }

    fn hsaKmtExportDMABufHandle(address: u64, size: usize, fd: Out<RawFd>, offset: Out<u64>) {
        let exported = DRIVER.lock().export(address, size)?;
        fd.write(exported.0);
        put(offset, exported.1)
    }
}
