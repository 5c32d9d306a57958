//! Times CrossRHI beside wgpu, plain ash and memcpy, in one run on one Vulkan device.
//!
//! `cargo xtask bench` builds this program and runs it once for each driver.

mod contenders;
mod race;
mod relay;
mod rows;
mod table;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

/// Times CrossRHI beside wgpu, plain ash and memcpy
#[derive(Parser)]
struct Arguments {
    /// The `rhi` program, for the relay row
    #[arg(long, value_name = "FILE")]
    rhi: PathBuf,
    /// Run only the rows whose name contains this
    #[arg(default_value = "")]
    filter: String,
}

fn main() -> Result<()> {
    let Arguments { rhi, filter } = Arguments::parse();
    let chosen: Vec<_> = rows::ALL.iter().filter(|(name, _)| name.contains(&filter)).collect();
    let names = rows::ALL.map(|(name, _)| name).join(", ");
    ensure!(!chosen.is_empty(), "no row matches `{filter}`; the rows are {names}");

    let adapter = crossrhi::open("vulkan")?.info().clone();
    println!("- Hardware: {}\n- Driver: {}, {}\n", hardware()?, adapter.name, adapter.driver);
    println!("{}", table::HEADER);
    let context = rows::Context { adapter: adapter.name, rhi };
    for (_, row) in chosen {
        row(&context)?.iter().for_each(|line| println!("{line}"));
    }
    println!();
    Ok(())
}

fn hardware() -> Result<String> {
    let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram()))?;
    let model = system.cpus().first().map_or("unknown processor", |cpu| cpu.brand().trim());
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    Ok(format!("{model}, {threads} threads, {:.0} GiB", system.total_memory() as f64 / f64::from(1 << 30)))
}
