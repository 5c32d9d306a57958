//! A driver may refuse any import, whatever its profile says.

use crossrhi::{Capabilities, ErrorKind, HostBuffer, Memory, Pinned, Route, copy, copy_via, plan};
use rhi_core::interop::host_view;

use crate::check::{MEMORIES, MIB, Modelled, fails, holds, noise, same_bytes};
use crate::faulty::{self, Call, INJECTED};
use crate::{Case, Pair, Stop, Verdict, require};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["faults":
        pair(a_refused_import_falls_back_to_the_next_route),
        pair(a_forced_route_reports_the_refusal_and_the_plan_learns_of_it),
        pair(a_loss_during_an_import_does_not_fall_back),
        pair(a_refused_pin_gives_the_owner_back),
    ]
}

fn a_refused_import_falls_back_to_the_next_route(pair: &Pair) -> Verdict {
    for kind in [ErrorKind::Unsupported, ErrorKind::Driver, ErrorKind::OutOfMemory] {
        let ((a, at_src), (b, at_dst)) = (faulty::open(&pair.src)?, faulty::open(&pair.dst)?);
        at_src.fail_all(Call::Import, kind);
        at_dst.fail_all(Call::Import, kind);
        for (memory, size) in MEMORIES.into_iter().flat_map(|memory| [(memory, 101), (memory, 3 * MIB + 1)]) {
            let (src, dst) = (Modelled::noise(&a, size, memory, size)?, b.allocate(size, memory)?);
            copy(&src.buffer, &dst)?.wait()?;
            holds(
                &dst,
                &src.bytes,
                format_args!("{size} bytes of {memory:?} memory, with imports {kind:?}"),
            )?;
        }
        require(at_src.heal() + at_dst.heal() > 0, "these devices never import each other's memory")?;
    }
    Ok(())
}

fn a_forced_route_reports_the_refusal_and_the_plan_learns_of_it(pair: &Pair) -> Verdict {
    let ((a, at_src), (b, at_dst)) = (faulty::open(&pair.src)?, faulty::open(&pair.dst)?);
    let matrix = Capabilities::of(&a, &b)?;
    require(matrix.is_open(Route::Direct), matrix.reason(Route::Direct))?;
    let (src, dst) =
        (Modelled::noise(&a, MIB, Memory::Device, 1)?, Modelled::noise(&b, MIB, Memory::Device, 2)?);
    at_src.fail_all(Call::Import, ErrorKind::Driver);
    at_dst.fail_all(Call::Import, ErrorKind::Driver);
    let imports = || at_src.calls(Call::Import) + at_dst.calls(Call::Import);

    let attempt = copy_via(&src.buffer, &dst.buffer, Route::Direct);
    if host_view(&src.buffer).and(host_view(&dst.buffer)).is_some() {
        // The host can make this copy with no import.
        attempt?;
        return holds(&dst.buffer, &src.bytes, "a direct copy that needs no import");
    }
    fails(attempt, ErrorKind::Unsupported, &[INJECTED]);
    dst.verify("after the refusal")?;
    let (plan, asked) = (plan(&src.buffer, &dst.buffer)?, imports());
    assert!(plan.route() != Route::Direct && plan.to_string().contains(INJECTED), "{plan}");
    fails(copy_via(&src.buffer, &dst.buffer, Route::Direct), ErrorKind::Unsupported, &[INJECTED]);
    assert_eq!(imports(), asked, "the driver was asked again");
    Ok(())
}

fn a_loss_during_an_import_does_not_fall_back(pair: &Pair) -> Verdict {
    let ((a, at_src), (b, at_dst)) = (faulty::open(&pair.src)?, faulty::open(&pair.dst)?);
    let (src, dst) = (a.allocate(8 * MIB, Memory::Device)?, b.allocate(8 * MIB, Memory::Device)?);
    at_src.fail_all(Call::Import, ErrorKind::DeviceLost);
    at_dst.fail_all(Call::Import, ErrorKind::DeviceLost);
    let outcome = copy(&src, &dst).and_then(|fence| fence.wait());
    if at_src.heal() + at_dst.heal() == 0 {
        outcome?;
        return Err(Stop::unsupported("the planned route imports nothing"));
    }
    fails(outcome, ErrorKind::DeviceLost, &[INJECTED]);
    Ok(())
}

fn a_refused_pin_gives_the_owner_back(pair: &Pair) -> Verdict {
    let (a, (b, faults)) = (pair.src.open()?, faulty::open(&pair.dst)?);
    require(a.info().features.pinning && b.info().features.pinning, "a device cannot pin memory")?;
    let (bytes, mut host) = (noise(1, MIB), HostBuffer::new(MIB)?);
    host.copy_from_slice(&bytes);

    faults.fail_one(Call::Import, 0, ErrorKind::Driver);
    let refusal = Pinned::new(host, &[&a, &b]).expect_err("the second device refuses");
    assert!(refusal.error().to_string().contains(INJECTED), "{}", refusal.error());
    let host = refusal.into_inner();
    same_bytes(&host, &bytes, "the owner that came back");
    holds(Pinned::new(host, &[&a, &b])?.buffer(&b)?, &bytes, "the second attempt")
}
