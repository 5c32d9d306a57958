//! The `heat` example with one slab on each MPI rank. Halos travel while the devices solve the interiors.
//!
//! ```sh
//! cargo build --release --features cuda   # or `hsa` or `vulkan`; the CPU is always there
//! mpirun -n 1 target/release/heat-mpi cuda:0 : -n 1 target/release/heat-mpi cpu
//! ```
//!
//! `cargo xtask mpi` runs it over TCP between two network namespaces. After the device, `--bench` times the exchange instead.

mod bench;
mod halo;
#[path = "../../../crates/crossrhi/examples/heat/plate.rs"]
mod plate;
#[path = "../../../crates/crossrhi/examples/heat/slab.rs"]
mod slab;

use anyhow::{Context, Result};
use halo::Mailbox;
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
    let device = crossrhi::open(std::env::args().nth(1).as_deref().unwrap_or("auto"))?;
    if std::env::args().any(|argument| argument == "--bench") {
        return bench::run(world, &device);
    }
    let rows = plate::part(rank.try_into()?, ranks.try_into()?);
    let mut slab = Slab::new(&device, &plate::start(rows.clone()), halo::slab_memory(&device)?)?;
    let neighbours: Vec<_> = [(Side::Top, rank - 1), (Side::Bottom, rank + 1)]
        .into_iter()
        .filter(|(_, rank)| (0..ranks).contains(rank))
        .map(|(side, rank)| Ok((side, world.process_at_rank(rank), Mailbox::new(slab.edge(side))?)))
        .collect::<Result<_>>()?;

    for _ in 0..plate::STEPS {
        neighbours.iter().try_for_each(|(side, _, mailbox)| mailbox.post(slab.edge(*side)))?;
        slab.begin_step()?;
        exchange_halos(&slab, &neighbours)?;
        slab.end_step()?;
    }

    let error = plate::check(rows.clone(), &slab.cells().to_vec()?)?;
    println!("rows {rows:?} on rank {rank}, {}, are within {error:e} of the host's", device.selector());
    Ok(())
}

/// None of this waits for the interior's kernel, which only reads the edges and does not bind the halos.
fn exchange_halos(slab: &Slab, neighbours: &[(Side, Process<'_>, Mailbox)]) -> Result<()> {
    let edges = neighbours.iter().map(|(side, _, mailbox)| mailbox.outgoing(slab.edge(*side)));
    let edges = edges.collect::<Result<Vec<_>>>()?;
    mpi::request::scope(|scope| {
        let mut sends = Vec::new();
        for ((_, neighbour, _), edge) in neighbours.iter().zip(&edges) {
            sends.push(WaitGuard::from(neighbour.immediate_send(scope, &**edge)));
        }
        for (side, neighbour, mailbox) in neighbours {
            let mut incoming = mailbox.incoming(slab.halo(*side))?;
            neighbour.receive_into(&mut *incoming);
            mailbox.deliver(incoming, slab.halo(*side))?;
        }
        Ok(())
    })
}
