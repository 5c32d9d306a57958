//! Occlusion queries, and scopes inside a pass.

use super::canvas::{ALL, Canvas, RED, Rect};
use crate::cases::gate::submit;
use crate::check::{gives_times, refused};
use crate::{Case, Target, Verdict, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(each_query_counts_its_samples_each_time_that_the_list_runs),
        device(queries_and_scopes_out_of_turn_are_refused),
        device(scopes_inside_a_pass_nest_in_those_around_it),
    ]
}

fn each_query_counts_its_samples_each_time_that_the_list_runs(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let (device, results) = (&canvas.device, canvas.buffer(&[7u64; 6])?);
    let mut pass = device.render_pass(&canvas.cleared().occlusion_results(results.slice(8..40)))?;
    for (query, rect) in [(3, Rect(1..6, 2..9)), (0, Rect(20..30, 0..4)), (1, ALL)] {
        pass.begin_occlusion_query(query)?;
        canvas.draw(&mut pass, canvas.desc(), &rect.triangles(0.0, RED))?;
        pass.end_occlusion_query()?;
        canvas.draw(&mut pass, canvas.desc(), &ALL.triangles(0.0, RED))?;
    }
    let mut list = device.command_list();
    list.render(pass)?;
    let most = if device.info().features.precise_occlusion { u64::MAX } else { 1 };
    for _ in 0..3 {
        device.stream()?.submit(&list)?;
        let counts: Vec<u64> = results.to_vec::<u64>()?.into_iter().map(|count| count.min(most)).collect();
        assert_computed_eq!(counts, [7, 0, 256, 0, 35, 7].map(|count: u64| count.min(most)));
        results.upload(0, &[7u64; 6])?;
    }
    Ok(())
}

fn queries_and_scopes_out_of_turn_are_refused(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let (device, results) = (&canvas.device, canvas.buffer(&[0u64; 3])?);
    refused(device.render_pass(&canvas.cleared().occlusion_results(results.slice(4..12))), &["offset 4"]);
    let mut pass = device.render_pass(&canvas.cleared().occlusion_results(results.slice(..16)))?;
    refused(pass.end_occlusion_query(), &["no occlusion query"]);
    refused(pass.end_scope(), &["no scope"]);
    refused(pass.begin_occlusion_query(2), &["outside its 2"]);
    pass.begin_occlusion_query(0)?;
    refused(pass.begin_occlusion_query(1), &["0 has not been ended"]);
    pass.end_occlusion_query()?;
    refused(pass.begin_occlusion_query(0), &["begun before"]);
    pass.begin_occlusion_query(1)?;
    refused(device.command_list().render(pass), &["1 has not been ended"]);
    let mut pass = device.render_pass(&canvas.cleared())?;
    pass.begin_scope("sky");
    refused(device.command_list().render(pass), &["still open"]);
    Ok(())
}

fn scopes_inside_a_pass_nest_in_those_around_it(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    require(gives_times(&canvas.device), "the device gives no times")?;
    let mut pass = canvas.device.render_pass(&canvas.cleared())?;
    for name in ["opaque", "sky"] {
        pass.begin_scope(name);
        canvas.draw(&mut pass, canvas.desc(), &ALL.triangles(0.0, RED))?;
        pass.end_scope()?;
    }
    let fence = submit(&canvas.device, |list| {
        list.begin_scope("frame");
        list.render(pass)?;
        list.end_scope()
    })?;
    fence.wait()?;
    let timings = fence.timings().unwrap();
    assert_eq!(
        Vec::from_iter(timings.iter().map(|it| (&*it.name, it.depth))),
        [("frame", 0), ("opaque", 1), ("sky", 1)]
    );
    assert!(
        [timings[0].start, timings[1].start, timings[1].end, timings[2].end, timings[0].end].is_sorted(),
        "{timings:?}"
    );
    Ok(())
}
