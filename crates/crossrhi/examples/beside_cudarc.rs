//! CrossRHI beside an application's own cudarc context, stream and memory, with no copy and no wait between them.
//!
//! With no card: `cargo xtask emulate -- cargo run --example beside_cudarc`.

use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, ensure};
use crossrhi::Memory;
use crossrhi::cuda::{self, AdoptDesc, AdoptStreamDesc, WrapDesc};
use cudarc::driver::{CudaContext, DevicePtr, result, sys};

const COUNT: u32 = 4096;
const SQUARE: &str = "
    @group(0) @binding(0) var<storage, read_write> values: array<u32>;

    @compute @workgroup_size(64)
    fn square(@builtin(global_invocation_id) id: vec3u) {
        values[id.x] *= values[id.x];
    }";

fn main() -> Result<()> {
    // cudarc panics where there is no driver, so CrossRHI is asked first.
    crossrhi::open("cuda").context("this example needs a CUDA card, or `cargo xtask emulate`")?;

    // The application's own objects, and its own work on them.
    let context = CudaContext::new_non_primary(0, 0)?;
    let (producer, consumer) = (context.new_stream()?, context.new_stream()?);
    let values = Arc::new(producer.clone_htod(&Vec::from_iter(0..COUNT))?);
    let written = producer.record_event(None)?;
    let address = values.device_ptr(&producer).0;

    // Each callback keeps what it lends alive, for as long as CrossRHI needs it.
    let (lent_context, lent_stream, lent_values) = (context.clone(), consumer.clone(), values.clone());
    let (sent_back, returned) = mpsc::channel();
    let adopted =
        AdoptDesc::new(context.cu_ctx() as u64).on_release(move || _ = sent_back.send(lent_context));
    let stream = AdoptStreamDesc::new(consumer.cu_stream() as u64).on_release(move || drop(lent_stream));
    let wrapped =
        WrapDesc::new(address, 4 * u64::from(COUNT)).label("values").on_release(move || drop(lent_values));

    let copied = {
        // SAFETY: the handles are cudarc's, and live until their callbacks. The event follows the upload.
        let (device, stream, buffer) = unsafe {
            let device = cuda::adopt(adopted)?;
            let (stream, buffer) = (cuda::adopt_stream(&device, stream)?, cuda::wrap(&device, wrapped)?);
            cuda::acquire(&stream, &[&buffer], written.cu_event() as u64)?;
            (device, stream, buffer)
        };
        let (kernel, mut list) = (crossrhi::compile(&device, SQUARE, "square")?, device.command_list());
        list.dispatch(&kernel, &[buffer.slice(..)], &[], [COUNT / 64, 1, 1])?;
        stream.submit(&list)?;

        // The wrapped buffer is like any other, so it can go to another device.
        let cpu = crossrhi::open("cpu")?;
        let copied = cpu.allocate(buffer.size(), Memory::Device)?;
        crossrhi::copy(&buffer, &copied)?;

        let released = cuda::release(&stream, &[&buffer])?;
        released.submitted().wait()?;
        let (event, flags) =
            (released.signal().handle() as sys::CUevent, sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT);
        // SAFETY: the stream and the event are alive.
        unsafe { result::stream::wait_event(producer.cu_stream(), event, flags) }?;
        copied
    };

    let (seen, squares) =
        (producer.clone_dtoh(&*values)?, Vec::from_iter((0..COUNT).map(|value| value * value)));
    producer.synchronize()?;
    ensure!(seen == squares, "cudarc does not see the squares");
    ensure!(copied.to_vec::<u32>()? == squares, "the CPU's copy does not hold the squares");
    drop(copied);
    returned.recv().context("the context was never given back")?;
    println!("squared {COUNT} values in cudarc's own memory, on {}", context.name()?);
    Ok(())
}
