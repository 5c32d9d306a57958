//! The `heat` example with one slab on each MPI rank. Halos travel while the devices solve the interiors.
//!
//! ```sh
//! cargo build --release --features cuda   # or `hsa` or `vulkan`; the CPU is always there
//! mpirun -n 1 target/release/heat-mpi cuda:0 : -n 1 target/release/heat-mpi cpu
//! ```
//!
//! `cargo xtask mpi` runs two ranks on this machine's CPU.

#[path = "../../../crates/crossrhi/examples/heat/plate.rs"]
mod plate;
#[path = "../../../crates/crossrhi/examples/heat/slab.rs"]
mod slab;

use anyhow::{Context, Result};
use mpi::Threading;
use mpi::request::WaitGuard;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::{Communicator, Destination, Source};
use slab::{Side, Slab};

fn main() -> Result<()> {
    // CrossRHI has threads of its own, and only this one calls MPI.
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).context("start MPI")?;
    let world = universe.world();
    if let Err(error) = solve(&world) {
        eprintln!("rank {}: {error:#}", world.rank());
        // Returning would leave the neighbours waiting for a halo.
        world.abort(1);
    }
    Ok(())
}

fn solve(world: &SimpleCommunicator) -> Result<()> {
    let (rank, ranks) = (world.rank(), world.size());
    let neighbours: Vec<_> = [(Side::Top, rank - 1), (Side::Bottom, rank + 1)]
        .into_iter()
        .filter(|(_, rank)| (0..ranks).contains(rank))
        .map(|(side, rank)| (side, world.process_at_rank(rank)))
        .collect();

    let device = crossrhi::open(std::env::args().nth(1).as_deref().unwrap_or("auto"))?;
    let rows = plate::part(rank.try_into()?, ranks.try_into()?);
    let mut slab = Slab::new(&device, &plate::start(rows.clone()))?;
    for _ in 0..plate::STEPS {
        slab.begin_step()?;
        exchange_halos(&slab, &neighbours)?;
        slab.end_step()?;
    }

    let error = plate::check(rows.clone(), &slab.cells().to_vec()?)?;
    println!("rows {rows:?} on rank {rank}, {}, are within {error:e} of the host's", device.selector());
    Ok(())
}

/// None of this waits for the interior's kernel, which only reads the edges and does not bind the halos.
fn exchange_halos(slab: &Slab, neighbours: &[(Side, Process<'_>)]) -> Result<()> {
    let edges = neighbours.iter().map(|(side, _)| slab.edge(*side).to_vec::<f32>());
    let edges = edges.collect::<Result<Vec<_>, _>>()?;
    mpi::request::scope(|scope| {
        let mut sends = Vec::new();
        for ((_, neighbour), edge) in neighbours.iter().zip(&edges) {
            sends.push(WaitGuard::from(neighbour.immediate_send(scope, edge)));
        }
        for (side, neighbour) in neighbours {
            let (row, _) = neighbour.receive_vec::<f32>();
            slab.halo(*side).upload(&row)?;
        }
        Ok(())
    })
}
