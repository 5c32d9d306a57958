//! A frame loop with two frames in flight: upload, run a kernel, read back, and never stall.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use crossrhi::{Dispatch, Memory, Schedule, Ticket, UploadBatch, cpu};

const SAMPLES: usize = 1 << 20;
const GROUP: usize = 1 << 14;
const IN_FLIGHT: usize = 2;
const FRAMES: usize = 8;

fn main() -> Result<()> {
    let device = crossrhi::open("cpu")?;
    let gain = cpu::kernel(&device, "gain", (cpu::chunks::<f32>(GROUP),), |_, (samples,), gain: &f32| {
        samples.iter_mut().for_each(|sample| *sample *= gain);
    })?;

    // Each slot records its list once, and submits it for every frame that it carries.
    let mut slots = Vec::new();
    for _ in 0..IN_FLIGHT {
        let buffer = device.allocate((SAMPLES * size_of::<f32>()) as u64, Memory::Device)?;
        let mut list = device.command_list();
        list.begin_scope("gain");
        let groups = [(SAMPLES / GROUP) as u32, 1, 1];
        list.dispatch_with(&Dispatch::new(&gain, groups).buffer(&buffer).constants(&0.5f32))?;
        list.end_scope()?;
        slots.push((buffer, list));
    }

    let mut under_way = VecDeque::new();
    for (frame, (buffer, list)) in slots.iter().cycle().take(FRAMES).enumerate() {
        let source =
            UploadBatch::new().write_with(buffer, |_, samples: &mut [f32]| samples.fill(frame as f32));
        device.upload_with(source, &Schedule::new())?;
        let work = device.stream()?.submit(list)?;
        under_way.push_back((frame, work, buffer.readback_async()?));
        if under_way.len() == IN_FLIGHT {
            under_way.pop_front().map(show).transpose()?;
        }
    }
    under_way.into_iter().try_for_each(show)
}

fn show((frame, work, ticket): (usize, crossrhi::Fence, Ticket<f32>)) -> Result<()> {
    let samples = ticket.wait()?;
    ensure!(samples.iter().all(|&sample| sample == frame as f32 * 0.5), "frame {frame} is wrong");
    for scope in work.timings().unwrap_or_default() {
        println!("frame {frame}: {} took {:.0?}", scope.name, scope.duration());
    }
    Ok(())
}
