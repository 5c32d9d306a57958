//! A halo's round trip between two ranks' devices, beside plain MPI between their vectors.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossrhi::Device;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};

use crate::halo::{self, Mailbox};

const ROUNDS: usize = 41;
const TRIPS: u32 = 10;

/// Rank 0 prints a line of a table for each size.
pub(crate) fn run(world: &SimpleCommunicator, device: &Device) -> Result<()> {
    ensure!(world.size() == 2, "the benchmark takes two ranks");
    let (rank, other) = (world.rank(), world.process_at_rank(1 - world.rank()));
    for bytes in [64 << 10, 1 << 20, 16 << 20] {
        let (row, mut received) = (vec![rank as f32 + 1.0; bytes / 4], vec![0f32; bytes / 4]);
        let slab = device.allocate(2 * bytes as u64, halo::slab_memory(device)?)?;
        let (edge, halo) = (slab.slice(..bytes as u64), slab.slice(bytes as u64..));
        let mailbox = Mailbox::new(edge)?;
        edge.upload(&row)?;

        // One rank sends and then receives, and the other answers.
        let mut leg = |is_ours: bool, sends: bool| -> Result<()> {
            match (is_ours, sends) {
                (false, true) => other.send(&row),
                (false, false) => _ = other.receive_into(&mut received),
                (true, true) => {
                    mailbox.post(edge)?;
                    other.send(&*mailbox.outgoing(edge)?);
                }
                (true, false) => {
                    let mut incoming = mailbox.incoming(halo)?;
                    other.receive_into(&mut *incoming);
                    mailbox.deliver(incoming, halo)?;
                    halo.wait(crossrhi::Access::Read)?;
                }
            }
            Ok(())
        };
        let mut times: [Vec<Duration>; 2] = Default::default();
        for is_ours in [false, true].repeat(ROUNDS) {
            let start = Instant::now();
            (0..TRIPS).try_for_each(|_| leg(is_ours, rank == 0).and_then(|()| leg(is_ours, rank == 1)))?;
            times[usize::from(is_ours)].push(start.elapsed() / TRIPS);
        }
        ensure!(halo.to_vec::<f32>()? == received && received[0] != row[0], "the halo is wrong");

        let [plain, ours] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
        let (ratio, selector) = (ours.div_duration_f64(plain), device.selector());
        let verdict = if ratio <= 1.2 { "met" } else { "**missed**" };
        if rank == 0 {
            println!(
                "| `{selector}` | {} KiB | {ours:.1?} | {plain:.1?} | {ratio:.2}x | {verdict} |",
                bytes >> 10
            );
        }
    }
    Ok(())
}
