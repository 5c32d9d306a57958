//! `rhi matrix`: a checked and timed copy between every ordered pair of devices.

mod measure;
mod report;

use anyhow::{Result, ensure};
use crossrhi::{BufferDesc, Memory};
use indicatif::{ProgressBar, ProgressStyle};

use crate::console;
use crate::ends::{self, Ends};
use report::{Pair, Report};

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

pub(crate) fn parse_size(text: &str) -> Result<u64> {
    let size = parse_size::parse_size(text)?;
    ensure!(size > 0, "a copy of no bytes would check nothing");
    Ok(size)
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let (selectors, size) = (&options.selectors, options.size.unwrap_or(DEFAULT_SIZE));
    let mut desc = BufferDesc::new(size, Memory::Device);
    if options.exportable {
        desc = desc.exportable();
    }
    let (ends, unopened) = ends::open(selectors, true)?;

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
