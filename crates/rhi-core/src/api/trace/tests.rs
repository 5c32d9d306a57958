use serde_json::Value;

use super::Trace;
use crate::interleavings::Card;
use crate::{ErrorKind, Memory, Result, StreamDesc};

/// The events of one category, or with none.
fn events(trace: &Trace, category: Option<&str>) -> Vec<Value> {
    let mut json = Vec::new();
    trace.write_json(&mut json).unwrap();
    let all = serde_json::from_slice::<Value>(&json).unwrap()["traceEvents"].take();
    all.as_array().unwrap().iter().filter(|event| event["cat"].as_str() == category).cloned().collect()
}

fn span(event: &Value) -> [u64; 2] {
    let [start, length] = ["ts", "dur"].map(|key| (event[key].as_f64().unwrap() * 1000.0).round() as u64);
    [start, start + length]
}

#[test]
fn submissions_scopes_and_transfers_each_have_their_track() -> Result<()> {
    const LABEL: &str = "a \"list\"\\\n\u{1}é";
    let card = Card::default();
    let (other, device) = (card.open()?, card.open()?);
    let (buffer, stream) = (
        device.allocate(1 << 17, Memory::Device)?,
        device.new_stream_with(&StreamDesc::new().label("draw"))?,
    );
    let mut list = device.command_list().with_label(LABEL);
    ["outer", "inner"].into_iter().for_each(|name| list.begin_scope(name));
    list.fill(&buffer, 1u8)?;
    (0..2).try_for_each(|_| list.end_scope())?;
    stream.submit(&list)?.wait()?;

    let trace = Trace::start(&[&other, &device], 100)?;
    (0..3).try_for_each(|_| stream.submit(&list).map(drop))?;
    buffer.upload(0, &[1u8; 4])?;
    buffer.upload(0, &vec![2u8; 1 << 17])?;
    buffer.slice(..8).to_vec::<u8>()?;
    device.wait_idle()?;

    let mut lists = events(&trace, Some("submission"));
    lists.retain(|event| event["name"] == LABEL);
    assert_eq!(lists.len(), 3, "what came before the trace is not in it");
    assert!(lists.windows(2).all(|pair| span(&pair[0])[1] <= span(&pair[1])[0]), "{lists:?}");
    let is_ours = |event: &&Value| (&event["pid"], &event["tid"]) == (&2.into(), &lists[0]["tid"]);
    assert_eq!(events(&trace, None).iter().find(is_ours).unwrap()["args"]["name"], "draw");

    let scopes = events(&trace, Some("scope"));
    assert_eq!(scopes.len(), 6);
    for (pair, list) in scopes.chunks(2).zip(&lists) {
        let (outer, inner) = (span(&pair[0]), span(&pair[1]));
        assert_eq!([&pair[0]["name"], &pair[1]["name"]], ["outer", "inner"]);
        assert!([outer[0], inner[0], inner[1], outer[1], span(list)[1]].is_sorted(), "{pair:?}, {list}");
        assert_eq!((outer[1] - outer[0], inner[1] - inner[0]), (3, 1));
    }
    let transfers = events(&trace, Some("transfer"));
    let found: Vec<_> =
        transfers.iter().map(|event| format!("{} {}", event["name"], event["args"]["bytes"])).collect();
    assert_eq!(found, ["\"upload\" 4", "\"upload\" 131072", "\"readback\" 8"]);
    Ok(())
}

#[test]
fn a_trace_keeps_the_latest_events_and_counts_the_rest() -> Result<()> {
    let (device, [buffer]) = Card::default().with_buffers()?;
    let trace = Trace::start(&[&device], 2)?;
    (0..5).try_for_each(|_| buffer.upload(0, &[1u8]))?;
    buffer.to_vec::<u8>()?;
    let names: Vec<_> = events(&trace, Some("transfer")).iter().map(|event| event["name"].clone()).collect();
    assert_eq!((names, trace.dropped_events()), (vec!["upload".into(), "readback".into()], 4));
    Ok(())
}

#[test]
fn a_device_is_in_one_trace_at_a_time_and_outlived_by_it() -> Result<()> {
    let card = Card::default();
    let (a, b) = (card.open()?, card.open()?);
    let first = Trace::start(&[&a], 1)?;
    for refused in [Trace::start(&[&b, &a], 1), Trace::start(&[&b, &b], 1), Trace::start(&[&b], 0)] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidUsage);
    }
    assert!(a.tracer().now().is_some() && b.tracer().now().is_none(), "a refused call changes nothing");
    drop(first);
    assert!(a.tracer().now().is_none());
    let both = Trace::start(&[&a, &b], 1)?;
    drop((a, b));
    card.expect_released();
    assert_eq!(events(&both, None).len(), 2);
    Ok(())
}
