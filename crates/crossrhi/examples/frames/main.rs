//! Uploads, blurs and reads back a video with three frames in flight, and checks each against the host.
//!
//! `cargo run --example frames -- [DEVICE]`

use std::array;
use std::collections::VecDeque;

use anyhow::{Result, ensure};
use crossrhi::{Buffer, CommandList, Dispatch, Kernel, Memory, Stream, Ticket};

const WIDTH: u32 = 100;
const HEIGHT: u32 = 50;
const FRAMES: u32 = 10;
const IN_FLIGHT: usize = 3;

type Pixel = [u8; 4];

/// One frame's buffers, so that its stages can run beside those of the others. The list is recorded once, and submitted for each frame.
struct Slot {
    sharp: Buffer,
    blurred: Buffer,
    list: CommandList,
}

impl Slot {
    fn new(blur: &Kernel) -> Result<Self> {
        let device = blur.device();
        let size = u64::from(WIDTH * HEIGHT) * size_of::<Pixel>() as u64;
        let sharp = device.allocate(size, Memory::Device)?;
        let blurred = device.allocate(size, Memory::Device)?;
        let groups = blur.groups_for([WIDTH, HEIGHT, 1]);
        let mut list = device.command_list();
        list.dispatch_with(
            &Dispatch::new(blur, groups).buffer(&sharp).buffer(&blurred).constants(&[WIDTH, HEIGHT]),
        )?;
        Ok(Self { sharp, blurred, list })
    }

    /// Starts the three stages. Each follows the one before because they share a buffer.
    fn start(&self, stream: &Stream, pixels: &[Pixel]) -> Result<Ticket<Pixel>> {
        self.sharp.upload(0, pixels)?;
        stream.submit(&self.list)?;
        Ok(self.blurred.readback_async()?)
    }
}

fn main() -> Result<()> {
    let device = crossrhi::open(std::env::args().nth(1).as_deref().unwrap_or("auto"))?;
    let blur = crossrhi::compile(&device, include_str!("blur.wgsl"), "main")?;
    let stream = device.stream()?;
    let slots = (0..IN_FLIGHT).map(|_| Slot::new(&blur)).collect::<Result<Vec<_>>>()?;

    let mut in_flight = VecDeque::new();
    for (frame, slot) in (0..FRAMES).zip(slots.iter().cycle()) {
        in_flight.push_back((frame, slot.start(&stream, &film(frame))?));
        if in_flight.len() == IN_FLIGHT
            && let Some((oldest, ticket)) = in_flight.pop_front()
        {
            check(oldest, &ticket.wait()?)?;
        }
    }
    for (frame, ticket) in in_flight {
        check(frame, &ticket.wait()?)?;
    }
    println!("{FRAMES} frames were blurred on {}, exactly as on the host", device.selector());
    Ok(())
}

/// Stands in for a camera: a pattern that differs in every frame.
fn film(frame: u32) -> Vec<Pixel> {
    let pixel = |x: u32, y: u32| [x * y + frame, (x + frame) ^ y, x * frame, 255].map(|value| value as u8);
    (0..HEIGHT).flat_map(|y| (0..WIDTH).map(move |x| pixel(x, y))).collect()
}

fn check(frame: u32, blurred: &[Pixel]) -> Result<()> {
    let sharp = film(frame);
    let around = |at: u32, length: u32| [at.saturating_sub(1), at, (at + 1).min(length - 1)];
    for at in 0..WIDTH * HEIGHT {
        let (x, y) = (at % WIDTH, at / WIDTH);
        let near = around(y, HEIGHT).map(|y| around(x, WIDTH).map(|x| sharp[(y * WIDTH + x) as usize]));
        let sum =
            |channel: usize| near.as_flattened().iter().map(|pixel| u32::from(pixel[channel])).sum::<u32>();
        let (found, expected) = (blurred[at as usize], array::from_fn(|channel| (sum(channel) / 9) as u8));
        ensure!(found == expected, "frame {frame} has {found:?} at {x}, {y}, and not {expected:?}");
    }
    Ok(())
}
