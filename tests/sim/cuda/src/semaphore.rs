//! Another driver's timeline semaphores.

use std::sync::Arc;

use cudarc::driver::sys::{
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC, CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, CUexternalSemaphore, CUexternalSemaphoreHandleType, CUstream,
};
use sim_model::clock::Clock;
use sim_model::timeline::Timeline;

use crate::descriptor::Taken;
use crate::driver::Driver;
use crate::error::{Misuse, Result, require};
use crate::export::{export, not_null, put};
use crate::stream::Route;
use crate::work::Work;

pub(crate) struct Semaphore {
    pub(crate) card: usize,
    pub(crate) descriptor: Taken,
    timeline: Arc<Timeline>,
    /// Its waits and signals.
    uses: Clock,
}

/// A wait whose value had not come when it was last looked at.
pub(crate) struct PendingWait {
    /// The wait, and what it follows.
    work: Clock,
    timeline: Arc<Timeline>,
    value: u64,
}

/// A wait or a signal as the program describes it: the semaphore, the value and the flags.
type Request = (CUexternalSemaphore, u64, u32);

impl Driver {
    /// Whether a stream's next work follows a wait whose value has not come.
    pub(crate) fn is_behind_wait(&mut self, route: Route) -> bool {
        let scheduler = &self.scheduler;
        self.pending_waits
            .retain(|wait| wait.timeline.value() < wait.value && !scheduler.has_run(&wait.work));
        self.pending_waits.iter().any(|wait| scheduler.tail(route.queue).covers(&wait.work))
    }

    fn enqueue(
        &mut self,
        route: Route,
        requests: &[Request],
        work: fn(Arc<Timeline>, u64) -> Work,
    ) -> Result {
        for &(handle, _, flags) in requests {
            let card = self.semaphores.get(handle as usize)?.card;
            require!(
                card == route.card,
                Context,
                "the semaphore belongs to card {card}, and the stream to card {}",
                route.card
            );
            require!(flags == 0, Argument, "the flags are {flags:#x}, which only NvSciSync allows");
        }
        for &(handle, value, _) in requests {
            let timeline = self.semaphores.get(handle as usize)?.timeline.clone();
            let work = work(timeline.clone(), value);
            let is_wait = matches!(work, Work::Wait(..));
            self.submit(route, work)?;
            if is_wait {
                self.pending_waits.push(PendingWait {
                    work: self.scheduler.tail(route.queue).clone(),
                    timeline,
                    value,
                });
            }
            self.semaphores.get(handle as usize)?.uses.join(self.scheduler.tail(route.queue));
        }
        Ok(())
    }
}

/// Reads the two arrays of a call, whose entries have fields of the same names.
macro_rules! requests {
    ($handles:expr, $parameters:expr, $count:expr) => {{
        not_null($handles).and(not_null($parameters))?;
        let entries = (0..$count as usize).map(|index| (*$handles.add(index), &*$parameters.add(index)));
        entries
            .map(|(handle, entry)| (handle, entry.params.fence.value, entry.flags))
            .collect::<Vec<Request>>()
    }};
}

export! {
    fn cuImportExternalSemaphore(driver, out: *mut CUexternalSemaphore, desc: *const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC) {
        let card = driver.current()?;
        not_null(out).and(not_null(desc))?;
        let (kind, fd) = ((&raw const (*desc).type_).cast::<u32>().read(), (*desc).handle.fd);
        let timeline = CUexternalSemaphoreHandleType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD;
        require!(kind == timeline as u32, Unsupported, "handle type {kind} is not a timeline's, and not simulated");
        require!((*desc).flags == 0 && (*desc).reserved == [0; 16], Argument, "the flags or reserved words are not 0");
        let timeline = Arc::new(driver.offered(fd, Timeline::import)?);
        let semaphore = Semaphore { card, descriptor: driver.take_descriptor(fd), timeline, uses: Clock::default() };
        put(out, driver.semaphores.insert(semaphore) as CUexternalSemaphore)
    }

    fn cuSignalExternalSemaphoresAsync(
        driver,
        handles: *const CUexternalSemaphore,
        parameters: *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
        count: u32,
        stream: CUstream,
    ) {
        let route = driver.own_route(stream)?;
        driver.enqueue(route, &requests!(handles, parameters, count), Work::Signal)?;
        driver.signalled.join(driver.scheduler.tail(route.queue));
        Ok(())
    }

    fn cuWaitExternalSemaphoresAsync(
        driver,
        handles: *const CUexternalSemaphore,
        parameters: *const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS,
        count: u32,
        stream: CUstream,
    ) {
        let (route, requests) = (driver.own_route(stream)?, requests!(handles, parameters, count));
        // The other driver's signal may follow any of ours so far, and nothing tells which.
        driver.scheduler.wait(route.queue, &driver.signalled);
        driver.enqueue(route, &requests, Work::Wait)
    }

    fn cuDestroyExternalSemaphore(driver, handle: CUexternalSemaphore) {
        let card = driver.semaphores.get(handle as usize)?.card;
        driver.require_current(card, "the semaphore")?;
        let semaphore = driver.semaphores.remove(handle as usize)?;
        if !driver.scheduler.is_observed(&semaphore.uses) {
            driver.report(driver.call, Misuse::InUse, "its waits and signals are not known to be over");
        }
        driver.close_descriptor(semaphore.descriptor);
        Ok(())
    }
}
