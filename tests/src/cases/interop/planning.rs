//! What the planner says, and what a copy refuses.

use std::ops::Bound;

use crossrhi::{BufferDesc, Capabilities, ErrorKind, Memory, Route, calibrate, copy, copy_via, plan};

use crate::check::{MIB, Modelled, fails, holds, refused};
use crate::{Case, Pair, Verdict};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["interop":
            pair(the_matrix_the_plan_and_a_forced_copy_agree),
            pair(a_plan_takes_the_cheapest_route_explains_the_rest_and_does_nothing),
            route(bad_ranges_are_refused_and_change_nothing),
            pair(a_copy_that_conflicts_with_a_guard_is_refused),
            route(a_repeated_copy_imports_nothing_again),
    pair(a_calibration_changes_the_estimates_of_its_own_pair_only).per_model(),
        ]
}

fn the_matrix_the_plan_and_a_forced_copy_agree(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let matrix = Capabilities::of(&a, &b)?;
    assert!(matrix.is_open(Route::HostBounce), "it needs only the required methods");
    let src = Modelled::noise(&a, MIB, Memory::Device, 1)?;
    for &route in Route::ALL {
        let mut dst = Modelled::noise(&b, MIB, Memory::Device, 2)?;
        let plan = plan(&src.buffer, &dst.buffer)?;
        let planned = plan.candidates().iter().any(|one| one.route == route && one.estimate.is_some());
        assert_eq!(planned, matrix.is_open(route), "{route}: {plan}");

        let copied = copy_via(&src.buffer, &dst.buffer, route);
        if planned {
            copied?.wait()?;
            dst.expect(0, &src.bytes);
        } else {
            assert!(!matrix.reason(route).is_empty(), "{route} is closed for no reason");
            fails(copied, ErrorKind::Unsupported, &[route.name(), matrix.reason(route)]);
        }
        dst.verify(route)?;
    }
    Ok(())
}

fn a_plan_takes_the_cheapest_route_explains_the_rest_and_does_nothing(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let (src, dst) = (a.allocate(32 * MIB, Memory::Device)?, b.allocate(32 * MIB, Memory::Device)?);
    let (before, mut estimates) = ([a.counters(), b.counters()], Vec::new());
    for len in [1, MIB, 32 * MIB] {
        let plan = plan(src.slice(..len), dst.slice(..len))?;
        let (candidates, text) = (plan.candidates(), plan.to_string());
        let rivals = candidates.iter().filter(|one| !one.reason.contains("detour"));
        assert_eq!(Some(plan.estimate()), rivals.filter_map(|one| one.estimate).min(), "{text}");
        assert_eq!(candidates.len(), Route::ALL.len(), "{text}");
        for &route in Route::ALL {
            let candidate =
                candidates.iter().find(|one| one.route == route).expect("each route is a candidate");
            assert!(!candidate.reason.is_empty() && text.contains(&candidate.reason), "{route}: {text}");
            assert!(route != plan.route() || candidate.estimate == Some(plan.estimate()), "{text}");
        }
        estimates.push(plan.estimate());
    }
    assert!(estimates.is_sorted_by(|a, b| a < b), "more bytes should cost more: {estimates:?}");
    assert_eq!([a.counters(), b.counters()], before);
    Ok(())
}

fn a_calibration_changes_the_estimates_of_its_own_pair_only(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let (src, dst) = (Modelled::noise(&a, MIB, Memory::Device, 1)?, b.allocate(MIB, Memory::Device)?);
    let plans = || Ok::<_, crossrhi::Error>([plan(&src.buffer, &dst)?, plan(&dst, &src.buffer)?]);
    let [there, back] = plans()?;
    calibrate(&a, &b)?;
    let [measured, still] = plans()?;
    for (guess, measured) in there.candidates().iter().zip(measured.candidates()) {
        assert_eq!(
            guess.estimate.is_some(),
            guess.estimate != measured.estimate,
            "{guess:?} became {measured:?}"
        );
    }
    assert_eq!(Some(measured.estimate()), measured.candidates().iter().filter_map(|one| one.estimate).min());
    assert_eq!(back.candidates(), still.candidates());
    copy(&src.buffer, &dst)?;
    holds(&dst, &src.bytes, "a copy by the calibrated plan")
}

fn bad_ranges_are_refused_and_change_nothing(pair: &Pair, route: Route) -> Verdict {
    let (a, b) = pair.open_for(route)?;
    let src = a.allocate_with(&BufferDesc::new(100, Memory::Device).label("here"))?;
    let dst = b.allocate_with(&BufferDesc::new(200, Memory::Device).label("there"))?;
    src.upload(0, &[1u8; 100])?;
    dst.upload(0, &[2u8; 200])?;
    let reversed = (Bound::Included(20), Bound::Excluded(10));
    for (from, to, words) in [
        (src.slice(..), dst.slice(..), &["here", "there", "100", "200"][..]),
        (src.slice(..0), dst.slice(..1), &["here", "there"]),
        (src.slice(1..101), dst.slice(..100), &["here", "101", "100"]),
        (src.slice(..), dst.slice(101..201), &["there", "201", "200"]),
        (src.slice(101..101), dst.slice(..0), &["here", "101"]),
        (src.slice(reversed), dst.slice(reversed), &["here"]),
        (src.slice(..1), dst.slice(u64::MAX..=u64::MAX), &["there"]),
        (dst.slice(..100), dst.slice(99..199), &["there", "overlap"]),
    ] {
        refused(copy_via(from, to, route), words);
        refused(copy(from, to), words);
        refused(plan(from, to), words);
    }
    holds(&dst, &[2; 200], "after refused copies")?;
    copy_via(&src, dst.slice(100..), route)?.wait()?;
    holds(&dst, &[[2; 100], [1; 100]].concat(), "the next good copy")
}

fn a_copy_that_conflicts_with_a_guard_is_refused(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let (src, mut dst) =
        (Modelled::noise(&a, 8192, Memory::Shared, 1)?, Modelled::noise(&b, 8192, Memory::Shared, 2)?);
    let attempts = || [copy(&src.buffer, &dst.buffer), copy_via(&src.buffer, &dst.buffer, Route::HostBounce)];

    let writing_the_source = src.buffer.slice(100..101).map_mut::<u8>()?;
    attempts().into_iter().for_each(|attempt| drop(refused(attempt, &["mapped"])));
    drop(writing_the_source);
    let reading_the_destination = dst.buffer.slice(100..101).map::<u8>()?;
    attempts().into_iter().for_each(|attempt| drop(refused(attempt, &["mapped"])));
    drop(reading_the_destination);
    dst.verify("after refused copies")?;

    let _reading_the_source = src.buffer.map::<u8>()?;
    attempts().into_iter().try_for_each(|attempt| attempt?.wait())?;
    dst.expect(0, &src.bytes);
    dst.verify("a copy beside a reader")
}

fn a_repeated_copy_imports_nothing_again(pair: &Pair, route: Route) -> Verdict {
    let (a, b) = pair.open_for(route)?;
    let (src, dst) = (Modelled::noise(&a, MIB, Memory::Device, 1)?, b.allocate(MIB, Memory::Device)?);
    let imports = || a.counters().imports + b.counters().imports;
    copy_via(&src.buffer, &dst, route)?.wait()?;
    let first = imports();
    for _ in 0..20 {
        copy_via(&src.buffer, &dst, route)?.wait()?;
    }
    assert_eq!(imports(), first);
    if route == Route::Direct {
        assert_eq!(b.counters().staged_bytes, 0, "a direct copy went through staging");
    }
    holds(&dst, &src.bytes, "the last copy")
}
