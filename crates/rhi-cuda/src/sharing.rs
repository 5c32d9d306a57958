//! Reaching the memory of other contexts.

use rhi_core::{Result, ensure};

use crate::context::Context;
use crate::driver::Code;
use crate::memory::{CudaAllocation, Kind, Sharing, device_pointer};

pub(crate) fn check_peer(context: &Context, peer: &CudaAllocation) -> Result<()> {
    if context.raw() == peer.context.raw() {
        return Ok(());
    }
    ensure!(
        !matches!(peer.sharing, Sharing::Closed),
        Unsupported,
        "the memory was wrapped or imported in another context, and peer access may not cover it"
    );
    let (ours, theirs) = (&context.card, &peer.context.card);
    let reachable = match peer.kind {
        Kind::Pinned { .. } => true,
        Kind::Managed => ours.info.features.managed_memory,
        Kind::Device if ours.device == theirs.device => {
            let is_mapped = matches!(peer.sharing, Sharing::Mapping(_));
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
    match (peer.kind, peer.view, &peer.sharing) {
        _ if context.raw() == peer.context.raw() => {}
        (Kind::Pinned { .. }, Some(view), _) => address = device_pointer(context, view.start)?,
        (.., Sharing::Mapping(mapping)) => {
            mapping.grant_access(context).map_err(|error| context.attribute_loss(error))?
        }
        (Kind::Device, ..) => {
            let _current = context.enter()?;
            // SAFETY: both contexts are alive. Access is never disabled: the application may share them.
            match unsafe { (context.driver.cuCtxEnablePeerAccess)(peer.context.raw(), 0) } {
                Code::PEER_ACCESS_ALREADY_ENABLED => {}
                code => context
                    .driver
                    .check("cuCtxEnablePeerAccess", code)
                    .map_err(|error| context.attribute_loss(error))?,
            }
        }
        _ => {}
    }
    let view = CudaAllocation::new(address, peer.view, peer.kind, &peer.context, peer.owner.clone());
    Ok(CudaAllocation {
        base: peer.base,
        sharing: peer.sharing.clone(),
        is_tainted: peer.is_tainted.clone(),
        ..view
    })
}
