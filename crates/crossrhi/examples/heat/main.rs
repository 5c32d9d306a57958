//! Solves the heat equation on a plate that is split over several devices, and checks it against the host.
//!
//! `cargo run --example heat -- [DEVICE DEVICE...]`, by default `auto cpu`. `examples/mpi`, at the root of the
//! repository, splits the same plate over processes.

mod plate;
mod slab;

use anyhow::{Result, ensure};
use slab::{Side, Slab};

fn main() -> Result<()> {
    let mut selectors: Vec<_> = std::env::args().skip(1).collect();
    if selectors.is_empty() {
        selectors = vec!["auto".into(), "cpu".into()];
    }
    ensure!(selectors.len() >= 2, "name two devices or more, such as `vulkan cpu`");

    let mut slabs = Vec::new();
    for (index, selector) in selectors.iter().enumerate() {
        let rows = plate::part(index, selectors.len());
        slabs.push(Slab::new(&crossrhi::open(selector)?, &plate::start(rows), crossrhi::Memory::Device)?);
    }

    // This loop has no fence and no wait: the bytes that each call names put the work in order.
    for _ in 0..plate::STEPS {
        slabs.iter().try_for_each(Slab::begin_step)?;
        for [upper, lower] in slabs.array_windows() {
            crossrhi::copy(upper.edge(Side::Bottom), lower.halo(Side::Top))?;
            crossrhi::copy(lower.edge(Side::Top), upper.halo(Side::Bottom))?;
        }
        slabs.iter_mut().try_for_each(Slab::end_step)?;
    }

    for (index, (slab, selector)) in slabs.iter().zip(&selectors).enumerate() {
        let rows = plate::part(index, slabs.len());
        let error = plate::check(rows.clone(), &slab.cells().to_vec()?)?;
        println!("rows {rows:?} on {selector} are within {error:e} of the host's");
    }
    Ok(())
}
