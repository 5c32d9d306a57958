//! `rhi bundle`: builds a WGSL module's kernels for several targets, as one file that loads with no compiler.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::console;
use crate::files::Output;
use crate::source::Source;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The file to write, or - for standard output. A failure leaves an existing file as it was
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// Build only for this: cpu, vulkan, cuda, hsa, or a card such as sm_90 or gfx90a; may be repeated [default: each backend whose
    /// compiler is there]
    #[arg(short, long = "target", value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<String>,
}

pub(crate) fn run(Arguments { source, out, targets }: &Arguments) -> Result<ExitCode> {
    let (input, text) = source.read()?;
    let bundle = crossrhi::bundle(&source.desc(&text), &Vec::from_iter(targets.iter().map(String::as_str)))?;
    let output = Output::open(out, Some(&input))?;
    ensure!(
        !(output.is_stdout() && io::stdout().is_terminal()),
        "a bundle is binary, and standard output is a terminal; name a file with --out"
    );
    for (target, error) in &bundle.skipped {
        console::note(format_args!("left out {target}: {error}"));
    }
    console::note(format_args!("built {} for {}", bundle.entries.join(", "), bundle.targets.join(", ")));
    output.write_whole(&bundle.bytes)
}
