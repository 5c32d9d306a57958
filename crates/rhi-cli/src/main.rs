//! The `rhi` program: lists devices, checks copies between them and relays files through them.

mod console;
mod info;
mod matrix;
mod relay;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

const SELECTORS: &str = "A selector is auto, or BACKEND[:INDEX][+OPTION...]: cpu, vulkan:1, vulkan:0+staged.";

/// Lists this machine's devices, and moves checked data between them.
///
/// With no command, prints the devices, why each absent backend is absent, and the copy matrix.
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
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    console::show_warnings();
    run(arguments.command).unwrap_or_else(|error| {
        console::note(format_args!("rhi: {error:#}"));
        ExitCode::FAILURE
    })
}

fn run(command: Option<Command>) -> Result<ExitCode> {
    match command {
        None => {
            info::print_summary()?;
            matrix::run(&matrix::Options::default())?;
        }
        Some(Command::Info { json }) => info::run(json)?,
        Some(Command::Matrix(options)) => matrix::run(&options)?,
        Some(Command::Relay { file, selectors, out }) => return relay::run(&file, &selectors, &out),
    }
    Ok(ExitCode::SUCCESS)
}
