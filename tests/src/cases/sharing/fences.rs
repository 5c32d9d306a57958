//! Fences as handles.

use std::fs::File;

use crossrhi::{ErrorKind, Event, Fence, FenceHandle, Memory, Registry};

use crate::cases::gate::{hold, submit_after};
use crate::check::{fails, holds, refused};
use crate::{Case, Stop, Target, Verdict};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["sharing":
        device(work_waits_for_an_imported_fence).per_model(),
        once(an_imported_fence_fails_with_its_exporter),
    ]
}

fn work_waits_for_an_imported_fence(target: &Target) -> Verdict {
    let (a, b) = (target.open()?, target.open()?);
    let (first, second) = (a.allocate(100, Memory::Device)?, b.allocate(100, Memory::Device)?);
    let (event, exported) = hold(&a, |list| list.fill(&first, 1u8))?;
    let imported = Fence::import(exported.export()?)?;
    let follower = submit_after(&b, std::slice::from_ref(&imported), |list| list.fill(&second, 2u8))?;
    assert!(!imported.is_done() && !follower.is_done());
    event.signal();
    follower.wait()?;
    assert!(exported.is_done());
    holds(&second, &[2; 100], "work behind an imported fence")?;
    Ok(Fence::import(exported.export()?)?.wait()?)
}

fn an_imported_fence_fails_with_its_exporter(_: &Registry) -> Verdict {
    let event = Event::new();
    let imported = Fence::import(event.fence().export()?)?;
    drop(event.fence().export()?);
    drop(event);
    fails(imported.wait(), ErrorKind::Cancelled, &["an event was dropped"]);

    let (reader, _) = std::io::pipe().map_err(Stop::failed)?;
    fails(Fence::import(FenceHandle::Pipe(reader.into()))?.wait(), ErrorKind::Cancelled, &["has gone"]);
    let not_a_pipe = File::open("/dev/null").map_err(Stop::failed)?;
    refused(Fence::import(FenceHandle::Pipe(not_a_pipe.into())), &["not a pipe"]);
    Ok(())
}
