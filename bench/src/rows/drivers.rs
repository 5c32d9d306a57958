//! The host's share of a transfer, which can also be measured on a driver that executes nothing.

use std::time::Duration;

use anyhow::{Result, ensure};
use crossrhi::{CopyLayout, Memory, ReadbackBatch, Schedule, UploadBatch};

use super::Context;
use crate::growth::meter;
use crate::race;
use crate::table::{self, Line};

const ROWS: u64 = 256 << 10;
/// Enough for the driver to compile the copy kernel.
const WARM_UP_ROWS: u64 = 2048;
const PITCH: u64 = 64;
const MOST_TIME: Duration = Duration::from_millis(5);
const MOST_MEMORY: u64 = 8 << 20;

/// Moves this many rows, and waits.
type Job<'a> = &'a mut dyn FnMut(u64) -> Result<()>;

/// Uploads a column, copies it and reads it back.
pub(super) fn column(context: &Context) -> Result<Vec<Line>> {
    let device = crossrhi::open("vulkan+staged")?;
    let plane = || device.buffer_from(&vec![1u8; (ROWS * PITCH) as usize], Memory::Device);
    let (first, second) = (plane()?, plane()?);
    let (wide, packed) = (CopyLayout::plane(PITCH), CopyLayout::PACKED);
    let (data, mut result) = (Vec::from_iter(0..ROWS as u32), vec![u32::MAX; ROWS as usize]);

    let mut upload = |rows: u64| {
        let batch = UploadBatch::new().write_strided(&data, packed, &first, wide, [4, rows, 1]);
        Ok(device.upload_with(batch, &Schedule::new())?.wait()?)
    };
    let mut copy = |rows: u64| {
        let mut list = device.command_list();
        list.copy_strided(&first, wide, &second, wide, [4, rows, 1])?;
        Ok(device.stream()?.submit(&list)?.wait()?)
    };
    let mut read = |rows: u64| {
        let batch = ReadbackBatch::new().read_strided(&second, wide, &mut result, packed, [4, rows, 1]);
        Ok(device.readback_with(batch, &Schedule::new())?)
    };
    let jobs: [(&str, Job<'_>); 3] = [("Upload", &mut upload), ("Copy", &mut copy), ("Read back", &mut read)];

    let (mut lines, mut most_memory) = (Vec::new(), 0);
    for (work, job) in jobs {
        job(WARM_UP_ROWS)?;
        most_memory = most_memory.max(meter::cost(|| job(ROWS))?.memory);
        // Where nothing executes, all of the time is the host's. Elsewhere the device has threads of its own.
        let mut time = || match context.executes {
            true => race::thread_time(|| job(ROWS)),
            false => race::timed(|| job(ROWS)),
        };
        let [time] = race::medians(11, [&mut time])?;
        lines.push(table::duration(work, time, MOST_TIME));
    }
    ensure!(!context.executes || result == data, "the column has come back with the wrong bytes");
    lines.push(table::memory("Growth of RSS", most_memory, MOST_MEMORY));
    Ok(lines)
}
