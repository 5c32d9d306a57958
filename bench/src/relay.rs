//! The memory that `rhi relay` needs for a large file.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

const BLOCK: usize = 1 << 20;

/// Relays `size` random bytes through `chain`, checks them, and returns the program's peak resident bytes.
pub fn peak_memory(rhi: &Path, size: u64, chain: &[&str]) -> Result<u64> {
    // The system's folder for temporary files may be in memory.
    let folder = tempfile::tempdir_in(rhi.parent().context("the rhi program has no folder")?)?;
    let (input, output) = (folder.path().join("input"), folder.path().join("output"));
    let mut file = File::create(&input)?;
    for_each_block(size, |block| Ok(file.write_all(block)?))
        .with_context(|| format!("write {}", input.display()))?;

    let mut command = Command::new(rhi);
    command.arg("relay").arg(&input).args(chain).arg("--out").arg(&output).stdout(Stdio::null());
    let usage = command.spawn().with_context(|| format!("start {}", rhi.display()))?.wait4()?;
    ensure!(usage.status.success(), "rhi relay failed ({})", usage.status);

    let (mut file, mut found) = (File::open(&output)?, vec![0; BLOCK]);
    ensure!(file.metadata()?.len() == size, "rhi relay changed the file's length");
    for_each_block(size, |block| {
        file.read_exact(&mut found[..block.len()])?;
        ensure!(found[..block.len()] == *block, "rhi relay changed the file's bytes");
        Ok(())
    })?;
    Ok(usage.rusage.maxrss)
}

/// Visits the same `size` random bytes on every call.
fn for_each_block(size: u64, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let (mut random, mut block) = (fastrand::Rng::with_seed(1), vec![0; BLOCK]);
    (0..size).step_by(BLOCK).try_for_each(|offset| {
        random.fill(&mut block);
        visit(&block[..(size - offset).min(BLOCK as u64) as usize])
    })
}
