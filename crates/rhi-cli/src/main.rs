//! The `rhi` program: lists devices, checks and times copies, checks kernels, relays files and compiles WGSL.

mod bench;
mod bundle;
mod compile;
mod console;
mod ends;
mod files;
mod info;
mod kernel_check;
mod matrix;
mod noise;
mod relay;
mod source;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

const SELECTORS: &str = "A selector is auto, or BACKEND[:INDEX][+OPTION...]: cpu, vulkan:1, vulkan:0+staged.";

/// Lists this machine's devices, moves checked data between them, and compiles kernels.
///
/// With no command, prints the devices, why each absent backend is absent, the copy matrix, and
/// whether a WGSL kernel gives the right results on each device.
#[derive(Parser)]
#[command(name = "rhi", version, after_help = SELECTORS)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Show each adapter's identity, memory, features and limits
    Info {
        /// Print JSON, and nothing else, on standard output
        #[arg(long)]
        json: bool,
    },
    /// Copy between every ordered pair of devices, check the bytes and time it
    #[command(after_help = SELECTORS)]
    Matrix(matrix::Options),
    /// Measure bandwidth against size, for uploads, readbacks and each route between devices
    #[command(after_help = SELECTORS)]
    Bench(bench::Options),
    /// Stream a file through a chain of devices, and check what comes out
    #[command(after_help = SELECTORS)]
    Relay {
        /// The file to read, or - for standard input
        file: PathBuf,
        /// The devices to pass through, in order
        #[arg(value_name = "SELECTOR", required = true)]
        selectors: Vec<String>,
        /// The file to write, or - for standard output. A failure leaves an existing file as it was
        #[arg(short, long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Check a WGSL kernel, and write it as SPIR-V, C, PTX or a card's machine code
    Compile(compile::Arguments),
    /// Build a WGSL module's kernels into one file, which loads with no compiler
    Bundle(bundle::Arguments),
}

fn main() -> ExitCode {
    console::show_warnings();
    let outcome = match Arguments::try_parse() {
        Ok(arguments) => run(arguments.command),
        // clap would ignore a failure to write the help or the version.
        Err(help) if !help.use_stderr() && !io::stdout().is_terminal() => {
            console::print(&help.to_string()).map(|()| ExitCode::SUCCESS)
        }
        Err(error) => error.exit(),
    };
    outcome.unwrap_or_else(|error| {
        console::note(format_args!("rhi: {error:#}"));
        ExitCode::FAILURE
    })
}

fn run(command: Option<Command>) -> Result<ExitCode> {
    match command {
        None => {
            info::print_summary()?;
            let copies = matrix::run(&matrix::Options::default());
            copies.and(kernel_check::run())?;
        }
        Some(Command::Info { json }) => info::run(json)?,
        Some(Command::Matrix(options)) => matrix::run(&options)?,
        Some(Command::Bench(options)) => return bench::run(&options),
        Some(Command::Relay { file, selectors, out }) => return relay::run(&file, &selectors, &out),
        Some(Command::Bundle(arguments)) => return bundle::run(&arguments),
        Some(Command::Compile(arguments)) => return compile::run(&arguments),
    }
    Ok(ExitCode::SUCCESS)
}
