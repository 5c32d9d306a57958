//! `rhi relay`: a file, streamed through a chain of devices and checked.

mod chain;
mod pipeline;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};

use crate::console;
use crate::files::{Input, Output, READER_GONE, is_broken_pipe};
use chain::Chain;

pub(crate) fn run(file: &Path, selectors: &[String], out: &Path) -> Result<ExitCode> {
    // Opening a pipe can block, so the selectors are checked first.
    let chain = Chain::open(selectors)?;
    let input = Input::open(file)?;
    let mut output = Output::open(out, Some(&input))?;
    let (to_stdout, destination) = (output.is_stdout(), output.name().to_owned());

    let (bar, start) = (progress_bar(input.size())?, Instant::now());
    let digest = match pipeline::run(input, &chain, &mut output, &bar) {
        Err(error) if to_stdout && is_broken_pipe(&error) => return Ok(ExitCode::from(READER_GONE)),
        outcome => outcome?,
    };
    let seconds = start.elapsed().as_secs_f64();
    output.commit(digest, &bar)?;
    drop(bar);

    let summary = format!(
        "{}\nRelayed {} bytes ({}) to {destination} in {seconds:.2} s, at {:.2} GB/s\nVerified: XXH128 {:032x}",
        chain.describe()?,
        digest.bytes,
        HumanBytes(digest.bytes),
        digest.bytes as f64 / seconds / 1e9,
        digest.hash,
    );
    if to_stdout {
        console::note(summary);
    } else if let Err(error) = console::print(&(summary + "\n")) {
        // The output is in place, and a failing status would say that it is not.
        console::note(format_args!("rhi: the relay succeeded, but {error:#}"));
    }
    Ok(ExitCode::SUCCESS)
}

/// A bar on standard error, which draws only if that is a terminal.
fn progress_bar(size: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match size {
        Some(size) => {
            (ProgressBar::new(size), "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")
        }
        None => (ProgressBar::no_length(), "{msg} {spinner} {bytes} {bytes_per_sec}"),
    };
    let style = ProgressStyle::with_template(template)?;
    Ok(bar.with_style(style).with_message("relaying").with_finish(ProgressFinish::AndClear))
}
