//! The kernel's buffer objects, and sharing them as dma-bufs.

use std::collections::HashMap;
use std::ffi::c_int;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;

use crate::call::{Call, Result};
use crate::kernel::Kernel;
use crate::pages;

const CLOSE: u8 = 0x09;
const EXPORT: u8 = 0x2d;
const IMPORT: u8 = 0x2e;

#[derive(Clone, Copy, Default)]
pub(crate) struct Buffer {
    pub(crate) size: u64,
    /// Where the device file maps it.
    pub(crate) offset: u64,
    /// amdgpu's domains and flags.
    pub(crate) placement: [u64; 2],
    /// It stands for the process's own pages.
    pub(crate) is_host_import: bool,
}

/// A device file and a handle.
type Key = (c_int, u32);

#[derive(Default)]
pub(crate) struct Buffers {
    all: HashMap<Key, Buffer>,
    last_handle: u32,
    /// By the inode of the file that stands for each: the buffer, and its handles.
    exported: HashMap<u64, (Buffer, Vec<Key>)>,
}

#[repr(C)]
struct Descriptor {
    handle: u32,
    _flags: u32,
    file: c_int,
}

impl Buffers {
    pub(crate) fn get(&self, call: Call, handle: u32) -> Result<Buffer> {
        self.all.get(&(call.file, handle)).copied().ok_or(libc::ENOENT)
    }

    fn add(&mut self, call: Call, buffer: Buffer) -> u32 {
        self.last_handle += 1;
        self.all.insert((call.file, self.last_handle), buffer);
        self.last_handle
    }

    fn close(&mut self, key: Key) -> Result {
        let Buffer { offset, size, .. } = self.all.remove(&key).ok_or(libc::EINVAL)?;
        self.exported.values_mut().for_each(|(_, keys)| keys.retain(|known| *known != key));
        // A descriptor may still refer to an exported one.
        if self.exported.values().all(|(buffer, _)| buffer.offset != offset) {
            pages::free(offset, size);
        }
        Ok(())
    }

    /// Closes the handles of a device file. ANV and Turnip leave some to go with it.
    pub(crate) fn close_all(&mut self, file: c_int) {
        let keys: Vec<_> = self.all.keys().copied().filter(|key| key.0 == file).collect();
        keys.into_iter().for_each(|key| _ = self.close(key));
    }

    pub(crate) fn live(&self) -> [(&'static str, u64); 2] {
        let imports = self.all.values().filter(|buffer| buffer.is_host_import).count();
        [("buffers", (self.all.len() - imports) as u64), ("host imports", imports as u64)]
    }
}

impl Kernel {
    /// Gives `buffer` its memory, and returns its handle.
    pub(crate) fn create_buffer(&mut self, call: Call, buffer: Buffer) -> u32 {
        if buffer.is_host_import {
            self.count("host imports", 1);
        } else {
            self.count("allocations", 1);
            self.count("allocated bytes", buffer.size);
        }
        self.buffers.add(call, Buffer { offset: pages::reserve(buffer.size), ..buffer })
    }
}

pub(crate) fn answer(kernel: &mut Kernel, call: Call) -> Result {
    match call.number() {
        CLOSE => {
            // SAFETY: the argument starts with the handle.
            kernel.buffers.close((call.file, *unsafe { call.argument::<u32>() }))
        }
        EXPORT => {
            // SAFETY: that is the request's argument.
            let Descriptor { handle, file, .. } = unsafe { call.argument() };
            let buffer = kernel.buffers.get(call, *handle)?;
            *file = new_file(buffer.size)?;
            kernel.buffers.exported.insert(identity(*file)?, (buffer, vec![(call.file, *handle)]));
            Ok(())
        }
        IMPORT => {
            // SAFETY: as above.
            let Descriptor { handle, file, .. } = unsafe { call.argument() };
            let inode = identity(*file)?;
            let (buffer, keys) = kernel.buffers.exported.get(&inode).ok_or(libc::EINVAL)?;
            // A device file has one handle for a buffer, however often it imports that.
            if let Some(&(_, known)) = keys.iter().find(|(device, _)| *device == call.file) {
                *handle = known;
            } else {
                *handle = kernel.buffers.add(call, *buffer);
                kernel.buffers.exported.entry(inode).or_default().1.push((call.file, *handle));
            }
            Ok(())
        }
        _ => call.pass_on(),
    }
}

/// A new descriptor of a file of `size` bytes.
pub(crate) fn new_file(size: u64) -> Result<c_int> {
    // SAFETY: the name is a C string.
    let raw = unsafe { libc::memfd_create(c"sim-drm".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: the descriptor is new.
    let file = (raw >= 0).then(|| unsafe { File::from_raw_fd(raw) }).ok_or(libc::EMFILE)?;
    file.set_len(size).map_err(|_| libc::ENOMEM).map(|()| file.into_raw_fd())
}

/// The inode of the caller's descriptor.
pub(crate) fn identity(descriptor: c_int) -> Result<u64> {
    // SAFETY: the file is only looked at, and never closed.
    let file = (descriptor >= 0).then(|| ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }));
    file.and_then(|file| file.metadata().ok()).map(|metadata| metadata.ino()).ok_or(libc::EBADF)
}
