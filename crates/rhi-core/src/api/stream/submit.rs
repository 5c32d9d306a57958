//! Giving a stream a command list.

use crate::api::{CommandList, Image, Stream};
use crate::base::{Result, without_blocking};
use crate::engine::{Dependency, Fence, Fences, Order, Role, Unavailable};

/// How to submit a list, for [`Stream::submit_with`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SubmitDesc {
    fences: Fences,
    tag: Option<u64>,
    nonblocking: bool,
    /// The application's own work depends on it, whatever becomes of its fence.
    irrevocable: bool,
}

impl SubmitDesc {
    /// What [`Stream::submit`] does.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts the work after `fence`, which may be of any device or event, and fails it if that fails.
    pub fn after(self, fence: &Fence) -> Self {
        self.after_all(std::slice::from_ref(fence))
    }

    /// As [`after`](Self::after), for each of `fences`.
    pub fn after_all(mut self, fences: &[Fence]) -> Self {
        self.fences.extend(fences.iter().cloned());
        self
    }

    /// Has [`Stream::drain`] report the work's end under `tag`, which need not be unique.
    pub fn tag(mut self, tag: u64) -> Self {
        self.tag = Some(tag);
        self
    }

    /// Has a full stream refuse the list, as in [`Stream::try_submit`].
    pub fn nonblocking(mut self) -> Self {
        self.nonblocking = true;
        self
    }

    pub(crate) fn irrevocable() -> Self {
        Self { irrevocable: true, ..Self::default() }
    }
}

impl Stream {
    /// Starts the list's commands, without waiting for them. An error means that the list was refused;
    /// how the work itself goes, the fence tells.
    ///
    /// A stream that is [full](crate::DeviceDesc::in_flight_limit) first waits for its oldest work, unless
    /// that is behind an [`Event`](crate::Event).
    pub fn submit(&self, list: &CommandList) -> Result<Fence> {
        self.submit_with(list, &SubmitDesc::new())
    }

    /// As [`submit`](Self::submit), but a full stream is [`WouldBlock`](crate::ErrorKind::WouldBlock),
    /// whatever its work waits for, and nothing has changed. The driver's own call may still take time.
    pub fn try_submit(&self, list: &CommandList) -> Result<Fence> {
        self.submit_with(list, &SubmitDesc::new().nonblocking())
    }

    /// The general form of [`submit`](Self::submit).
    pub fn submit_with(&self, list: &CommandList, desc: &SubmitDesc) -> Result<Fence> {
        let &SubmitDesc { ref fences, tag, nonblocking, irrevocable } = desc;
        let order = Order { after: fences, tag, nonblocking, irrevocable, ..self.order() };
        let submit = || self.device.scheduler().submit(list.finish(&self.device)?, &order);
        let submitted = match nonblocking {
            true => without_blocking("a submission that must not block", || {
                // Finishing a list may allocate, which a refused one should not have done.
                self.device.check_alive()?;
                drop(self.timeline.next_slot(list.recorded(), &order)?);
                submit()
            }),
            false => submit(),
        };
        submitted.map_err(|error| error.context(format_args!("submit {}", list.name())))
    }
}

impl Stream {
    /// Submits `list`, which uses each of `images`, and in the same step refuses all later uses of those.
    pub(crate) fn submit_last(
        &self,
        list: &CommandList,
        images: &[&Image],
        reason: Unavailable,
    ) -> Result<Fence> {
        let (program, order) = (list.finish(&self.device)?, Order { irrevocable: true, ..self.order() });
        let leave = |_: &[Dependency]| {
            images.iter().for_each(|image| image.bytes().resource().storage.availability.leave(reason));
            Ok(())
        };
        self.device.scheduler().place(program, Role::Commands, &order, leave).map(|(work, ())| work.launch())
    }
}
