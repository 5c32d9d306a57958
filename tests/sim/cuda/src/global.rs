//! Global memory as a running kernel sees it.

use sim_model::race::{Runs, Touch};
use sim_model::space::Window;
use sim_ptx::Fault;

use crate::driver::Driver;
use crate::error::{Failure, Misuse, Result, require};
use crate::memory::Storage;
use crate::stream::Route;

/// An allocation that the kernel has been found to be allowed to use.
struct Opened {
    window: Window,
    reads: Runs,
    writes: Runs,
}

pub(crate) struct Global<'a> {
    driver: &'a mut Driver,
    route: Route,
    opened: Vec<Opened>,
    /// Why an access was refused.
    refusal: Option<Failure>,
}

impl<'a> Global<'a> {
    pub(crate) fn new(driver: &'a mut Driver, route: Route) -> Self {
        Self { driver, route, opened: Vec::new(), refusal: None }
    }

    /// Adds what the kernel touched to `touches`, and says why an access was refused, if one was.
    pub(crate) fn finish(self, touches: &mut Vec<Touch>) -> Option<Failure> {
        for Opened { window: Window { allocation, .. }, reads, writes } in self.opened {
            for (runs, write) in [(reads, false), (writes, true)] {
                touches.extend(runs.finish().into_iter().map(|range| Touch { allocation, range, write }));
            }
        }
        self.refusal
    }

    fn admit(&mut self, address: u64) -> Result<usize> {
        let Some((window, allocation)) = self.driver.memory.at(address)? else {
            return Err(Misuse::Range.because(format!("{address:#x} is in no allocation")));
        };
        let what = || allocation.describe();
        require!(
            allocation.device == Some(window.start),
            Range,
            "{address:#x} is the host's address in {}",
            what()
        );
        self.driver.require_reach(self.route.card, allocation)?;
        if let Storage::Managed { attachment, .. } = allocation.storage {
            let admitted = self.driver.config.concurrent_managed || attachment.admits(self.route.stream);
            require!(admitted, Managed, "{} is not attached to this stream", what());
        }
        self.opened.push(Opened { window, reads: Runs::default(), writes: Runs::default() });
        Ok(self.opened.len() - 1)
    }

    fn locate(&mut self, address: u64, len: usize, write: bool) -> Result<*mut u8> {
        let holds = |opened: &Opened| address.wrapping_sub(opened.window.start) < opened.window.size as u64;
        let index = self.opened.iter().position(holds).map_or_else(|| self.admit(address), Ok)?;
        let Opened { window, reads, writes } = &mut self.opened[index];
        let allocation = self.driver.memory.get(window.allocation)?;
        let start = (address - window.start) as usize;
        require!(
            len <= window.size - start,
            Range,
            "{len} bytes at offset {start} overrun {}",
            allocation.describe()
        );
        allocation.require_access(write)?;
        if write { writes } else { reads }.add(start..start + len);
        Ok(allocation.open(start..start + len, write))
    }

    fn access(&mut self, address: u64, len: usize, write: bool) -> std::result::Result<*mut u8, Fault> {
        self.locate(address, len, write).map_err(|refusal| {
            self.refusal = Some(refusal);
            Fault::IllegalAddress(address)
        })
    }
}

impl sim_ptx::Memory for Global<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> std::result::Result<(), Fault> {
        let source = self.access(address, bytes.len(), false)?;
        // SAFETY: that many bytes of a live allocation are there, and `bytes` is the interpreter's own.
        unsafe { source.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> std::result::Result<(), Fault> {
        let target = self.access(address, bytes.len(), true)?;
        // SAFETY: that many bytes of a live allocation are there, and `bytes` is the interpreter's own.
        unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }
}
