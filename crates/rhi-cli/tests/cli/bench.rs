//! `rhi bench`.

use serde_json::{Value, json};

use crate::sandbox::{Outcomes, Sandbox};

#[test]
fn every_open_route_is_measured_at_every_size_and_drawn() {
    let sandbox = Sandbox::new();
    let text = sandbox.rhi("bench cpu cpu+staged --max-size 20000 --json --svg chart.svg").succeeds();
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(report["sizes"], json!([4096, 16384, 20000]));
    let curves = report["curves"].as_array().unwrap();
    assert_eq!(curves.len(), 2 * 2 + 4 * 3);

    let (open, closed): (Vec<_>, Vec<_>) = curves.iter().partition(|curve| curve["stop"].is_null());
    for curve in &open {
        let points = curve["points"].as_array().unwrap();
        assert!(
            points.len() == 3 && points.iter().all(|point| point["seconds"].as_f64() > Some(0.0)),
            "{curve}"
        );
    }
    let [closed] = closed[..] else { panic!("{text}") };
    assert_eq!(
        [&closed["src"], &closed["dst"], &closed["route"]],
        ["cpu:0+staged", "cpu:0+staged", "direct"]
    );
    assert_eq!(closed["stop"]["failed"], false);

    let svg = String::from_utf8(sandbox.read("chart.svg")).unwrap();
    assert!(svg.starts_with("<svg ") && svg.ends_with("</svg>\n"));
    assert_eq!(svg.matches("<polyline").count(), open.len());
}

#[test]
fn the_table_marks_one_planned_route_at_each_size() {
    let text = Sandbox::new().rhi("bench cpu --max-size 16KiB").succeeds();
    let rows: Vec<_> = text.lines().skip_while(|line| !line.starts_with("FROM")).collect();
    assert!(rows.len() == 6 && rows[0].ends_with("16 KiB"), "{text}");
    assert_eq!(rows.concat().matches('*').count(), 2, "{text}");
}

#[test]
fn the_chart_can_go_to_standard_output_and_bad_arguments_are_refused() {
    let sandbox = Sandbox::new();
    let svg = sandbox.rhi("bench cpu --max-size 1 --svg -").succeeds();
    assert!(svg.starts_with("<svg ") && !svg.contains("NaN"), "{svg}");
    sandbox.rhi("bench cpu --svg - --json").fails(1, "both");
    sandbox.rhi("bench cpu --svg missing/chart.svg").fails(1, "does not exist");
    sandbox.rhi("bench nothing --svg chart.svg").fails(1, "nothing");
    sandbox.rhi("bench cpu --max-size 0").fails(2, "no bytes");
    assert!(sandbox.names().is_empty(), "{:?}", sandbox.names());
}
