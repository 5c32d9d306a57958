//! Waiting for a buffer, and giving a wait up.

use crossrhi::{Access, Buffer, DeviceDesc, ErrorKind, Fence, Memory, SubmitDesc, interruptible};

use super::gate::{hold, submit};
use crate::check::{MIB, fails, holds};
use crate::{Case, Target, Verdict, cases};

pub(crate) fn cases() -> Vec<Case> {
    cases!["interrupt":
        device(an_interrupted_call_changes_nothing),
        device(a_call_that_need_not_wait_is_not_interrupted),
        device(waiting_for_a_slice_waits_for_what_conflicts),
    ]
}

fn an_interrupted_call_changes_nothing(target: &Target) -> Verdict {
    let device = target.open()?;
    let (buffer, stream) = (device.allocate(MIB, Memory::Shared)?, device.stream()?);
    let (gate, fence) = hold(&device, |list| list.fill(&buffer, 7u8))?;
    stream.submit_with(&device.command_list(), &SubmitDesc::new().after(&fence))?;
    let calls: [&dyn Fn() -> crossrhi::Result<()>; 8] = [
        &|| fence.wait(),
        &|| Fence::wait_any(std::slice::from_ref(&fence)).map(drop),
        &|| device.wait_idle(),
        &|| stream.wait_idle(),
        &|| buffer.slice(..).wait(Access::Read),
        &|| buffer.map::<u8>().map(drop),
        &|| buffer.to_vec::<u8>().map(drop),
        &|| buffer.upload(0, &vec![9u8; MIB as usize]),
    ];
    for call in calls {
        fails(interruptible(|| true, call), ErrorKind::Cancelled, &["interrupted"]);
    }
    gate.signal();
    fence.wait()?;
    holds(&buffer, &vec![7; MIB as usize], "after the interruptions")
}

fn a_call_that_need_not_wait_is_not_interrupted(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB))?;
    let (buffer, bytes) = (device.allocate(4 * MIB, Memory::Device)?, vec![5u8; 4 * MIB as usize]);
    // Its chunks do wait for each other.
    interruptible(|| true, || buffer.upload(0, &bytes))?;
    holds(&buffer, &bytes, "after the upload")
}

fn waiting_for_a_slice_waits_for_what_conflicts(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer: Buffer = device.allocate(768, Memory::Device)?;
    submit(&device, |list| list.fill(&buffer, 1u8))?.wait()?;
    let (gate, _) = hold(&device, |list| list.copy(buffer.slice(..256), buffer.slice(256..512)))?;

    buffer.slice(..256).wait(Access::Read)?;
    buffer.slice(512..).wait(Access::ReadWrite)?;
    let blocked = interruptible(|| true, || buffer.slice(..256).wait(Access::ReadWrite));
    fails(blocked, ErrorKind::Cancelled, &["interrupted"]);
    drop(gate);
    buffer.slice(..256).wait(Access::ReadWrite)?;
    fails(buffer.slice(256..).wait(Access::Read), ErrorKind::Cancelled, &["event"]);
    Ok(())
}
