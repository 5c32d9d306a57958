//! The devices that a command copies between.

use anyhow::{Result, ensure};
use crossrhi::Device;
use serde::Serialize;

use crate::console;

#[derive(Serialize)]
pub(crate) struct Unopened {
    pub(crate) selector: String,
    pub(crate) reason: String,
}

/// Two devices of one selector, so that a pair on the diagonal also crosses devices.
pub(crate) struct Ends {
    pub(crate) src: Device,
    pub(crate) dst: Device,
}

impl Ends {
    fn open(selector: &str) -> crossrhi::Result<Self> {
        let src = crossrhi::open(selector)?;
        let dst = crossrhi::open(src.selector())?;
        Ok(Self { src, dst })
    }
}

/// Those that are named, or else every adapter, and with `staged_too` its `+staged` form. There is at least one.
pub(crate) fn open(selectors: &[String], staged_too: bool) -> Result<(Vec<Ends>, Vec<Unopened>)> {
    let (ends, unopened) =
        if selectors.is_empty() { open_all(staged_too) } else { (open_named(selectors)?, Vec::new()) };
    for Unopened { selector, reason } in &unopened {
        console::note(format_args!("rhi: {selector} is left out: {reason}"));
    }
    ensure!(!ends.is_empty(), "there is no device to copy between; `rhi info` says why");
    Ok((ends, unopened))
}

fn open_named(selectors: &[String]) -> Result<Vec<Ends>> {
    let mut opened: Vec<Ends> = Vec::new();
    for selector in selectors {
        let ends = Ends::open(selector)?;
        if opened.iter().all(|known| known.src.selector() != ends.src.selector()) {
            opened.push(ends);
        }
    }
    Ok(opened)
}

/// One adapter that does not open, such as a card that is out of memory, does not hide the others.
fn open_all(staged_too: bool) -> (Vec<Ends>, Vec<Unopened>) {
    let (mut opened, mut unopened) = (Vec::new(), Vec::new());
    for adapter in crossrhi::adapters() {
        let plain = adapter.selector().to_owned();
        let staged =
            (staged_too && adapter.info().options.contains(&"staged")).then(|| format!("{plain}+staged"));
        for selector in [plain].into_iter().chain(staged) {
            match Ends::open(&selector) {
                Ok(ends) => opened.push(ends),
                Err(error) => unopened.push(Unopened { selector, reason: error.to_string() }),
            }
        }
    }
    (opened, unopened)
}
