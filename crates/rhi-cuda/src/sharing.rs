//! Reaching memory that the device did not allocate: the host's, and other contexts'.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::Arc;

use cudarc::driver::sys::{CU_MEMHOSTREGISTER_DEVICEMAP, CU_MEMHOSTREGISTER_PORTABLE};
use parking_lot::Mutex;
use rhi_core::backend::HostView;
use rhi_core::{Result, ensure};

use crate::context::Context;
use crate::driver::{Code, Handle, call};
use crate::memory::{CudaAllocation, Gate, Kind, device_pointer};

/// The driver registers a page once for the whole process, however many devices import it. An entry
/// lasts only while its memory is lent to us, so an address is never taken for an earlier tenant's.
static REGISTERED: Mutex<BTreeMap<usize, Registration>> = Mutex::new(BTreeMap::new());

struct Registration {
    size: u64,
    shares: usize,
    context: Arc<Context>,
}

/// One device's share of a registration.
struct Share(Handle<NonNull<u8>>);

/// # Safety
/// The memory is whole pages, and outlives the allocation.
pub(crate) unsafe fn register(
    context: &Arc<Context>,
    start: NonNull<u8>,
    size: u64,
) -> Result<CudaAllocation> {
    let mut registered = REGISTERED.lock();
    match registered.get_mut(&start.addr().get()) {
        Some(known) => {
            ensure!(
                known.size >= size,
                Unsupported,
                "only {} of the {size} bytes at {start:p} are registered",
                known.size
            );
            known.shares += 1;
        }
        None => {
            let (_current, flags) =
                (context.enter()?, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
            // SAFETY: the caller vouches for the pages.
            unsafe {
                call!(context.driver, cuMemHostRegister_v2(start.as_ptr().cast(), size as usize, flags))?
            };
            registered.insert(start.addr().get(), Registration { size, shares: 1, context: context.clone() });
        }
    }
    drop(registered);
    let (share, kind) = (Arc::new(Share(Handle(start))), Kind::Pinned { write_combined: false });
    Ok(CudaAllocation::new(
        device_pointer(context, start)?,
        Some(HostView::ordinary(start, size)),
        kind,
        context,
        share,
    ))
}

impl Drop for Share {
    fn drop(&mut self) {
        let (start, mut registered) = (self.0.0, REGISTERED.lock());
        let Some(registration) = registered.get_mut(&start.addr().get()) else { return };
        registration.shares -= 1;
        if registration.shares == 0 {
            // SAFETY: this address was registered, and no work uses the memory any more.
            registration
                .context
                .release(|driver| unsafe { call!(driver, cuMemHostUnregister(start.as_ptr().cast())) });
            // The context may end with it and call the application back, which may unpin other memory.
            let ended = registered.remove(&start.addr().get());
            drop(registered);
            drop(ended);
        }
    }
}

pub(crate) fn check_peer(context: &Context, peer: &CudaAllocation) -> Result<()> {
    if context.raw() == peer.home.raw() {
        return Ok(());
    }
    ensure!(
        !matches!(peer.gate, Gate::Closed),
        Unsupported,
        "the memory was wrapped or imported in another context, and peer access may not cover it"
    );
    let (ours, theirs) = (&context.card, &peer.home.card);
    let reachable = match peer.kind {
        Kind::Pinned { .. } => true,
        Kind::Managed => ours.info.features.managed_memory,
        Kind::Device if ours.device == theirs.device => {
            let is_mapped = matches!(peer.gate, Gate::Mapping(_));
            ensure!(is_mapped, Unsupported, "the memory is another context's, and was not made exportable");
            true
        }
        Kind::Device => ours.peers.contains(&theirs.device),
    };
    ensure!(reachable, Unsupported, "card {} has no peer access to card {}", ours.device, theirs.device);
    Ok(())
}

/// `context`'s view of an allocation that [`check_peer`] has accepted.
pub(crate) fn import_peer(context: &Context, peer: &CudaAllocation) -> Result<CudaAllocation> {
    let mut address = peer.address;
    match (peer.kind, peer.view, &peer.gate) {
        _ if context.raw() == peer.home.raw() => {}
        (Kind::Pinned { .. }, Some(view), _) => address = device_pointer(context, view.start)?,
        (.., Gate::Mapping(mapping)) => mapping.admit(context).map_err(|error| context.blame(error))?,
        (Kind::Device, ..) => {
            let _current = context.enter()?;
            // SAFETY: both contexts are alive. Access is never disabled: the application may share them.
            match unsafe { (context.driver.cuCtxEnablePeerAccess)(peer.home.raw(), 0) } {
                Code::PEER_ACCESS_ALREADY_ENABLED => {}
                code => context
                    .driver
                    .check("cuCtxEnablePeerAccess", code)
                    .map_err(|error| context.blame(error))?,
            }
        }
        _ => {}
    }
    let view = CudaAllocation::new(address, peer.view, peer.kind, &peer.home, peer.owner.clone());
    Ok(CudaAllocation { base: peer.base, gate: peer.gate.clone(), marked: peer.marked.clone(), ..view })
}
