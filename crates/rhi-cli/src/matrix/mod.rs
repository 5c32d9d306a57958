//! `rhi matrix`: a checked and timed copy between every ordered pair of devices.

mod measure;
mod report;

use anyhow::{Result, ensure};
use crossrhi::{BufferDesc, Device, Memory};
use indicatif::{ProgressBar, ProgressStyle};

use crate::console;
use report::{Pair, Report, Unopened};

const DEFAULT_SIZE: u64 = 16 << 20;

#[derive(clap::Args, Default)]
pub(crate) struct Options {
    /// The devices to pair [default: every adapter, plain and +staged]
    #[arg(value_name = "SELECTOR")]
    selectors: Vec<String>,
    /// Bytes in each copy: 4096, 64KiB, 1GB [default: 16MiB]
    #[arg(long, value_parser = parse_size)]
    size: Option<u64>,
    /// Show why each route won or lost
    #[arg(long)]
    explain: bool,
    /// Measure each pair's routes first, and plan by those times
    #[arg(long)]
    calibrate: bool,
    /// Copy between exportable buffers, which devices on one card can share
    #[arg(long)]
    exportable: bool,
    /// Print JSON, and nothing else, on standard output
    #[arg(long)]
    json: bool,
}

fn parse_size(text: &str) -> Result<u64> {
    let size = parse_size::parse_size(text)?;
    ensure!(size > 0, "a copy of no bytes would check nothing");
    Ok(size)
}

/// Two devices of one selector, so that a pair on the diagonal also crosses devices.
struct Ends {
    src: Device,
    dst: Device,
}

impl Ends {
    fn open(selector: &str) -> crossrhi::Result<Self> {
        let src = crossrhi::open(selector)?;
        let dst = crossrhi::open(src.selector())?;
        Ok(Self { src, dst })
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let (selectors, size) = (&options.selectors, options.size.unwrap_or(DEFAULT_SIZE));
    let mut desc = BufferDesc::new(size, Memory::Device);
    if options.exportable {
        desc = desc.exportable();
    }
    let (ends, unopened) =
        if selectors.is_empty() { open_all() } else { (open_named(selectors)?, Vec::new()) };
    for Unopened { selector, reason } in &unopened {
        console::note(format_args!("rhi: {selector} is left out: {reason}"));
    }
    ensure!(!ends.is_empty(), "there is no device to copy between; `rhi info` says why");

    let style = ProgressStyle::with_template("copying {pos}/{len} {wide_msg}")?;
    let bar = ProgressBar::new(ends.len().pow(2) as u64).with_style(style);
    let mut pairs = Vec::new();
    for Ends { src, .. } in &ends {
        for Ends { dst, .. } in &ends {
            bar.inc(1);
            bar.set_message(format!("{} -> {}", src.selector(), dst.selector()));

            let calibrated = if options.calibrate { crossrhi::calibrate(src, dst) } else { Ok(()) };
            // Each pair has bytes of its own, so that another's leftovers cannot pass for them.
            let outcome = calibrated
                .map_err(Into::into)
                .and_then(|()| measure::copy(src, dst, &desc, pairs.len() as u64));
            pairs.push(Pair::new(src.selector(), dst.selector(), outcome));
        }
    }
    bar.finish_and_clear();

    let devices = ends.iter().map(|ends| ends.src.selector().to_owned()).collect();
    let report = Report { size, devices, unopened, pairs, explain: options.explain };
    if options.json { console::print_json(&report) } else { console::print_table(&report.to_string()) }?;
    report.verdict()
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
fn open_all() -> (Vec<Ends>, Vec<Unopened>) {
    let (mut opened, mut unopened) = (Vec::new(), Vec::new());
    for adapter in crossrhi::adapters() {
        let plain = adapter.selector().to_owned();
        let staged = adapter.info().options.contains(&"staged").then(|| format!("{plain}+staged"));
        for selector in [plain].into_iter().chain(staged) {
            match Ends::open(&selector) {
                Ok(ends) => opened.push(ends),
                Err(error) => unopened.push(Unopened { selector, reason: error.to_string() }),
            }
        }
    }
    (opened, unopened)
}
