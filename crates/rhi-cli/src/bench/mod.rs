//! `rhi bench`: bandwidth against size, for uploads, readbacks and each route between devices.

mod chart;
mod measure;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::files::Output;
use crate::matrix::parse_size;
use crate::{console, ends};
use measure::Link;
use report::Report;

const SMALLEST: u64 = 4 << 10;
/// Each size is this many times the last.
const STEP: u64 = 4;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The devices to measure [default: every adapter]
    #[arg(value_name = "SELECTOR")]
    selectors: Vec<String>,
    /// Bytes in the largest copy: 65536, 16MiB, 1GB
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = parse_size)]
    max_size: u64,
    /// Draw the results into this file, or with - to standard output in place of the table
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Print JSON, and nothing else, on standard output
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(options: &Options) -> Result<ExitCode> {
    // Opened first, so that a bad path costs no measuring.
    let output = options.svg.as_deref().map(|path| Output::open(path, None)).transpose()?;
    let prints = !output.as_ref().is_some_and(Output::is_stdout);
    ensure!(prints || !options.json, "the JSON and the SVG cannot both go to standard output");
    let (ends, unopened) = ends::open(&options.selectors, false)?;
    let sizes = sizes(options.max_size);

    let transfers = ends.iter().flat_map(|ends| [Link::Upload(&ends.dst), Link::Readback(&ends.src)]);
    let copies = ends.iter().flat_map(|from| ends.iter().map(|to| Link::Copy(&from.src, &to.dst)));
    let links: Vec<Link<'_>> = transfers.chain(copies).collect();
    let style = ProgressStyle::with_template("measuring {bar:20} {percent:>3}% {wide_msg}")?;
    let bar = ProgressBar::new((links.len() * sizes.len()) as u64).with_style(style);
    let curves = links.iter().flat_map(|link| link.measure(&sizes, &bar)).collect();
    bar.finish_and_clear();

    let devices = ends.iter().map(|ends| ends.src.selector().to_owned()).collect();
    let report = Report { sizes, devices, unopened, curves };
    match (prints, options.json) {
        (false, _) => {}
        (true, false) => console::print_table(&report.to_string())?,
        (true, true) => console::print_json(&report)?,
    }
    let status = output.map(|output| output.write_whole(chart::draw(&report)?.as_bytes())).transpose()?;
    report.verdict().map(|()| status.unwrap_or(ExitCode::SUCCESS))
}

/// In ascending order, up to and including `largest`.
fn sizes(largest: u64) -> Vec<u64> {
    let steps = std::iter::successors(Some(SMALLEST), |size| size.checked_mul(STEP));
    steps.take_while(|&size| size < largest).chain([largest]).collect()
}
