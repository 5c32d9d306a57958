//! Times CrossRHI beside wgpu, plain driver calls and memcpy, in one run on one device.
//!
//! `cargo xtask bench` builds this program and runs it once for each driver.

mod contenders;
mod cuda_rows;
mod graphics;
mod growth;
mod hsa_rows;
mod kernels;
mod languages;
mod race;
mod relay;
mod rows;
mod table;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use crossrhi::{AdapterKind, ErrorKind};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

/// Times CrossRHI beside wgpu, plain driver calls and memcpy
#[derive(Parser)]
struct Arguments {
    /// The backend whose rows run
    #[arg(long, value_name = "NAME", default_value = "vulkan", value_parser = ["vulkan", "cuda", "hsa"])]
    backend: String,
    /// The `rhi` program, without which the relay row is not run
    #[arg(long, value_name = "FILE")]
    rhi: Option<PathBuf>,
    /// The shared C library, without which its row is not run
    #[arg(long, value_name = "FILE")]
    c_library: Option<PathBuf>,
    /// A Python that imports `crossrhi`, and perhaps `taichi`, without which its rows are not run
    #[arg(long, value_name = "FILE")]
    python: Option<PathBuf>,
    /// The driver executes nothing, so check no bytes; only the rows `drivers` and `spirv-size` can run there
    #[arg(long)]
    no_op: bool,
    /// Also write the table to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Measure one input of the rows on growth, for the parent process
    #[arg(long, hide = true, num_args = 2, value_names = ["INPUT", "COUNT"])]
    measure: Vec<usize>,
    /// Measure the CPU's kernels beside OpenCL's, for the parent process
    #[arg(long, hide = true)]
    measure_suite: bool,
    /// Run only the rows whose name contains this, or one of several texts with commas between them
    #[arg(default_value = "")]
    filter: String,
}

fn main() -> Result<()> {
    let Arguments { backend, rhi, c_library, python, no_op, json, measure, measure_suite, filter } =
        Arguments::parse();
    if let [input, count] = measure[..] {
        return growth::measure(input, count);
    }
    if measure_suite {
        return kernels::measure_suite();
    }
    let all: &[_] = match &backend[..] {
        "cuda" => &cuda_rows::ALL,
        "hsa" => &hsa_rows::ALL,
        _ => rows::ALL,
    };
    let chosen: Vec<_> =
        all.iter().filter(|(name, _)| filter.split(',').any(|part| name.contains(part))).collect();
    let names = all.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    ensure!(!chosen.is_empty(), "no row matches `{filter}`; the rows are {names}");

    let (hardware, mut driver) = (hardware()?, None);
    println!("- Hardware: {hardware}");
    let context = match crossrhi::open(&backend).map(|device| device.info().clone()) {
        Ok(adapter) => {
            println!("- Driver: {}", driver.insert(format!("{}, {}", adapter.name, adapter.driver)));
            let is_card = adapter.kind != AdapterKind::Software;
            Ok(rows::Context { is_card, executes: !no_op, adapter: adapter.name, rhi, c_library, python })
        }
        Err(error) if error.kind() == ErrorKind::Unavailable => Err(error.to_string()),
        Err(error) => return Err(error.into()),
    };
    println!("\n{}", table::header());
    let mut lines = Vec::new();
    for (name, row) in chosen {
        let new = match &context {
            Ok(context) => row(context).context(*name)?,
            Err(reason) => vec![table::not_run(name, reason)],
        };
        new.iter().for_each(|line| println!("{line}"));
        lines.extend(new.iter().map(|line| line.to_json(name)));
    }
    println!();
    let report = serde_json::json!({"hardware": hardware, "driver": driver, "lines": lines});
    json.map_or(Ok(()), |path| {
        fs::write(&path, serde_json::to_string_pretty(&report)?)
            .with_context(|| format!("write {}", path.display()))
    })
}

fn hardware() -> Result<String> {
    let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram()))?;
    let model = system.cpus().first().map_or("unknown processor", |cpu| cpu.brand().trim());
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    Ok(format!("{model}, {threads} threads, {:.0} GiB", system.total_memory() as f64 / f64::from(1 << 30)))
}
