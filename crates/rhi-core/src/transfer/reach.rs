//! One device working on another's memory.

use std::sync::Arc;

use crate::base::{Error, ErrorKind, HostBuffer, Name, Result, check_process};
use crate::contract::{HandleKind, HandleKinds, HostView, NativeAllocation};
use crate::engine::{Importer, Resource, Scheduler, Storage, View};
use crate::transfer::OpenDevice;

/// How a device reaches a buffer's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// The buffer is the device's own.
    Own,
    /// The device has imported it before.
    Imported,
    /// It is another device's of the same backend, which can give access at little cost.
    Peer,
    /// The device can ask its driver to import this many bytes of host memory. The driver may refuse.
    Importable(u64),
    /// The device can ask its driver to import a descriptor of this kind. The driver may refuse.
    Descriptor(HandleKind),
}

impl OpenDevice {
    /// How this device reaches a resource that is an origin, or `Unsupported` with the reason. Calls no driver.
    pub(crate) fn reach(&self, origin: &Resource) -> Result<Reach> {
        if Arc::ptr_eq(&origin.scheduler, &self.scheduler) {
            return Ok(Reach::Own);
        }
        check_process()?;
        ensure!(!origin.native().is_image(), Unsupported, "it is an image that only its own driver can read");
        if let Some(outcome) = self.importer.tried(&origin.storage) {
            return outcome.map(|()| Reach::Imported);
        }
        self.reach_anew(origin)
    }

    /// How the device would import another's buffer, if it had not tried before.
    fn reach_anew(&self, origin: &Resource) -> Result<Reach> {
        let peer = self.scheduler.native.check_peer(origin.native());
        let descriptor = choose_descriptor(origin.native().export_kinds(), &origin.scheduler, self);
        match (peer, descriptor, origin.host()) {
            (Some(Ok(())), ..) => Ok(Reach::Peer),
            (_, Some(Ok(kind)), _) => Ok(Reach::Descriptor(kind)),
            (Some(Err(refusal)), ..) | (_, Some(Err(refusal)), None) => Err(refusal),
            (None, _, Some(view)) => {
                Importer::fit(&self.scheduler, &origin.storage, &view).map(Reach::Importable)
            }
            (None, None, None) => {
                Err(error!(Unsupported, "its memory is neither exportable nor in the host's reach"))
            }
        }
    }

    /// `resource` as this device sees it, importing it if need be. A refused import is `Unsupported`.
    pub(crate) fn view(&self, resource: &Arc<Resource>) -> Result<Arc<Resource>> {
        let origin = resource.origin();
        if let Some(own) =
            [resource, origin].into_iter().find(|view| Arc::ptr_eq(&view.scheduler, &self.scheduler))
        {
            return Ok(own.clone());
        }
        let view = || {
            self.check_alive()?;
            let (native, way) = (&self.scheduler.native, self.reach(origin)?);
            // Another thread may free an earlier import in the meantime.
            let way = || if way == Reach::Imported { self.reach_anew(origin) } else { Ok(way) };
            let import = || match (way()?, origin.host()) {
                (Reach::Peer, _) => native.import_peer(origin.native()),
                // SAFETY: the terms have been checked, and the import is dropped before the memory's owner.
                (Reach::Importable(size), Some(view)) => unsafe { self.import_view(&view, size) },
                (Reach::Descriptor(kind), _) => {
                    let mut memory = origin.export(kind)?;
                    memory.size = memory.size.max(1);
                    // SAFETY: the description is the exporter's own, and even an empty buffer has a byte behind it.
                    unsafe { native.import(memory) }
                }
                _ => Err(error!(Unsupported, "the host no longer reaches it")),
            };
            Ok(origin.seen_by(
                self.scheduler
                    .with_room_for_work(|| self.importer.import(&self.scheduler, &origin.storage, import))?,
                &self.scheduler,
            ))
        };
        view().map_err(|cause: Error| match cause.kind() {
            ErrorKind::DeviceLost => cause,
            _ => error!(Unsupported, "{} cannot import {}: {cause}", self.selector, resource.name),
        })
    }

    /// As [`view`](Self::view), for staging memory. That serves later copies too, so one failure must not close the route.
    pub(super) fn view_staging(&self, chunk: &Arc<Resource>) -> Result<Arc<Resource>> {
        self.view(chunk).inspect_err(|_| self.importer.forget_refusal(&chunk.storage))
    }

    /// As [`view`](Self::view), for one end of a copy. An import of host memory that this makes is only cached.
    pub(crate) fn view_for_copy(&self, resource: &Arc<Resource>) -> Result<Arc<Resource>> {
        if !self.caches_imports() || Arc::ptr_eq(&resource.scheduler, &self.scheduler) {
            return self.view(resource);
        }
        let is_new = matches!(self.reach(resource.origin()), Ok(Reach::Importable(_)));
        self.view(resource).inspect(|_| self.importer.note_copy(&resource.origin().storage, is_new))
    }

    /// Whether importing host memory takes a driver. The CPU needs none.
    pub(crate) fn caches_imports(&self) -> bool {
        self.scheduler.profile.host_import.is_some_and(|terms| terms.alignment > 1)
    }

    /// # Safety
    /// As for [`NativeDevice::import_host`](crate::backend::NativeDevice::import_host).
    pub(crate) unsafe fn import_view(&self, view: &HostView, size: u64) -> Result<Box<dyn NativeAllocation>> {
        let (native, page) = (&self.scheduler.native, HostBuffer::page_size());
        let offset = view.start.addr().get() as u64 % page;
        // SAFETY: the caller's promise is the same, and covers a page that is shared. Core refuses all writes to a
        // read-only view.
        unsafe {
            if view.shares_page && self.caches_imports() {
                native.import_host_part(view.start.sub(offset as usize), page, offset..offset + size)
            } else if view.read_only {
                native.import_host_read_only(view.start, size)
            } else {
                native.import_host(view.start, size)
            }
        }
    }

    /// This device's view of memory that the host reaches.
    ///
    /// # Safety
    /// `view` is of the memory of `storage`.
    pub(crate) unsafe fn import_host(
        &self,
        storage: &Arc<Storage>,
        view: &HostView,
        name: Name,
    ) -> Result<Arc<Resource>> {
        self.check_alive()?;
        let size = Importer::fit(&self.scheduler, storage, view)?;
        // SAFETY: `fit` has checked the terms. The storage, and each resource, drops the import before
        // the memory's owner.
        let import = || unsafe { self.import_view(view, size) };
        let native =
            self.scheduler.with_room_for_work(|| self.importer.import(&self.scheduler, storage, import))?;
        Ok(Resource::new(Some(View { native, host: Some(*view) }), storage.clone(), name, &self.scheduler))
    }

    /// The descriptor by which `importer` reaches this device's exportable memory, or why there is none.
    pub(crate) fn descriptor_for(&self, importer: &Self) -> Result<HandleKind> {
        choose_descriptor(self.info.features.exports, &self.scheduler, importer)
            .unwrap_or_else(|| Err(error!(Unsupported, "{} exports no memory", self.selector)))
    }

    /// Which of this device and `other` can give staging memory of its own to both, or why neither can.
    pub(crate) fn exporter<'a>(&'a self, other: &'a Self) -> Result<&'a Self> {
        ensure!(!std::ptr::eq(self, other), Unsupported, "a device exports nothing to itself");
        let (first, second) =
            if self.scheduler.profile.prefers_to_import { (other, self) } else { (self, other) };
        let through = |owner: &'a Self, importer: &Self| owner.descriptor_for(importer).map(|_| owner);
        let found = through(first, second).or_else(|refusal| through(second, first).map_err(|_| refusal));
        found.map_err(|refusal| refusal.context("the devices share no memory of their own"))
    }
}

/// `None` if nothing is offered. Another card never gets a descriptor: an opaque one means nothing
/// there, and a dma-buf would move the memory off its own card.
fn choose_descriptor(
    offered: HandleKinds,
    exporter: &Scheduler,
    importer: &OpenDevice,
) -> Option<Result<HandleKind>> {
    let (taken, Scheduler { card, profile, .. }) = (importer.info.features.imports, &*importer.scheduler);
    let common = |kind: HandleKind| offered.contains(kind) && taken.contains(kind);
    let may_be_one_card = exporter.card.is(card) != Some(false);
    let (opaque, dma_buf) = (HandleKind::OpaqueFd, HandleKind::DmaBuf);
    Some(match () {
        () if offered.is_empty() => return None,
        () if common(opaque) && exporter.card.shares_opaque_handles(card) => Ok(opaque),
        () if common(dma_buf) && may_be_one_card => Ok(dma_buf),
        () if common(opaque) && may_be_one_card && profile.takes_opaque_fd_as_dma_buf => Ok(opaque),
        () if common(opaque) && exporter.card.is(card) == Some(true) => {
            Err(error!(Unsupported, "the memory is of another driver for this card"))
        }
        () if common(opaque) || common(dma_buf) => Err(error!(Unsupported, "the memory is on another card")),
        () => Err(error!(Unsupported, "it imports no {offered}")),
    })
}
