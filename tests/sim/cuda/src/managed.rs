//! Managed memory. Without concurrent access, the host faults on it while kernels may be using it.

use cudarc::driver::sys::{CUdevice, CUdeviceptr, CUmem_advise, CUmemAttach_flags, CUresult, CUstream};
use sim_model::pages::Pages;

use crate::driver::Driver;
use crate::error::{Misuse, Result, require};
use crate::export::{export, not_null, put};
use crate::memory::{Allocation, Storage};
use crate::work::Work;

/// `CU_DEVICE_CPU`.
const CPU: CUdevice = -1;

/// Who may use managed memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attachment {
    Global,
    Host,
    /// The stream with this handle.
    Single(usize),
}

impl Attachment {
    fn new(flags: u32, stream: Option<usize>) -> Result<Self> {
        match (flags, stream) {
            _ if flags == CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32 => Ok(Self::Global),
            _ if flags == CUmemAttach_flags::CU_MEM_ATTACH_HOST as u32 => Ok(Self::Host),
            (_, Some(stream)) if flags == CUmemAttach_flags::CU_MEM_ATTACH_SINGLE as u32 => {
                Ok(Self::Single(stream))
            }
            _ => Err(Misuse::Argument.because(format!("the attachment flags {flags:#x} are not valid here"))),
        }
    }

    /// Whether kernels of this stream may use the memory, on a card without concurrent access.
    pub(crate) fn admits(self, stream: Option<usize>) -> bool {
        self == Self::Global || stream.is_some_and(|stream| self == Self::Single(stream))
    }
}

impl Driver {
    /// Shuts the host out of the managed memory that is the cards' for now, and lets it into the rest.
    pub(crate) fn guard_managed(&mut self) {
        if self.config.concurrent_managed {
            return;
        }
        let busy = self.contexts.iter().any(|context| !self.scheduler.is_observed(&context.kernels));
        for allocation in self.memory.live.values_mut() {
            let Storage::Managed { pages, attachment, default } = &mut allocation.storage else { continue };
            let own = match *attachment {
                Attachment::Single(stream) => self.streams.get(stream).ok().map(|stream| &stream.kernels),
                _ => None,
            };
            // When its stream is gone, memory is attached as it first was.
            if own.is_none() && matches!(attachment, Attachment::Single(_)) && !busy {
                *attachment = *default;
            }
            pages.shut(
                own.map_or(busy && *attachment != Attachment::Host, |own| !self.scheduler.is_observed(own)),
            );
        }
    }

    /// The managed allocation that holds these bytes.
    fn managed(&self, address: u64, size: usize) -> Result<u64> {
        let Some((window, allocation)) = self.memory.at(address)?.filter(|(_, a)| a.is_managed()) else {
            return Err(Misuse::Managed.because(format!("{address:#x} is not in managed memory")));
        };
        require!(size > 0, Argument, "the size is 0");
        let room = window.size - (address - window.start) as usize;
        require!(size <= room, Range, "{size} bytes at {address:#x} overrun {}", allocation.describe());
        Ok(window.allocation)
    }

    fn require_concurrent(&self) -> Result {
        if self.config.concurrent_managed {
            return Ok(());
        }
        let failure = Misuse::Managed.because("the card has no concurrent managed access");
        Err(failure.code(CUresult::CUDA_ERROR_INVALID_DEVICE))
    }
}

export! {
    fn cuMemAllocManaged(driver, out: *mut CUdeviceptr, size: usize, flags: u32) {
        let (card, attachment) = (driver.current()?, Attachment::new(flags, None)?);
        not_null(out)?;
        require!(size > 0, Argument, "the size is 0");
        if size > driver.free_bytes(card) {
            let failure =
                Misuse::Managed.because(format!("{size} bytes are more than is free, which can hang a card"));
            return Err(failure.code(CUresult::CUDA_ERROR_OUT_OF_MEMORY));
        }
        let pages =
            Pages::new(size, !driver.config.concurrent_managed).ok_or(CUresult::CUDA_ERROR_OUT_OF_MEMORY)?;
        let address = pages.host_address();
        let allocation =
            Allocation::new(card, size, Storage::Managed { pages, attachment, default: attachment });
        driver.memory.insert(Allocation { host: Some(address), device: Some(address), ..allocation });
        put(out, address)
    }

    fn cuMemPrefetchAsync(driver, address: CUdeviceptr, size: usize, target: CUdevice, stream: CUstream) {
        let (route, allocation) = (driver.route(stream)?, driver.managed(address, size)?);
        if target != CPU {
            driver.card(target)?;
        }
        driver.require_concurrent()?;
        driver.submit(route, Work::Prefetch(allocation))
    }

    fn cuMemAdvise(driver, address: CUdeviceptr, size: usize, advice: CUmem_advise, device: CUdevice) {
        use CUmem_advise::*;
        driver.current()?;
        driver.managed(address, size)?;
        let known = CU_MEM_ADVISE_SET_READ_MOSTLY as u32..=CU_MEM_ADVISE_UNSET_ACCESSED_BY as u32;
        require!(known.contains(&advice), Argument, "there is no advice {advice}");
        let names_device = [
            CU_MEM_ADVISE_SET_PREFERRED_LOCATION,
            CU_MEM_ADVISE_SET_ACCESSED_BY,
            CU_MEM_ADVISE_UNSET_ACCESSED_BY,
        ];
        if device != CPU && names_device.iter().any(|&other| other as u32 == advice) {
            driver.card(device)?;
            driver.require_concurrent()?;
        }
        Ok(())
    }

    fn cuStreamAttachMemAsync(driver, stream: CUstream, address: CUdeviceptr, size: usize, flags: u32) {
        let route = driver.route(stream)?;
        let allocation =
            driver.memory.starting_at(address, Allocation::is_managed, "a managed allocation")?;
        let whole = driver.memory.get(allocation)?.size;
        require!(size == 0 || size == whole, Range, "{size} bytes are not the whole allocation ({whole})");
        driver.submit(route, Work::Attach(allocation, Attachment::new(flags, route.stream)?))
    }
}
