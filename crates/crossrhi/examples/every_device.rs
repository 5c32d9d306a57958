//! One kernel, written once, on every device of this machine.

use anyhow::{Result, ensure};
use crossrhi::{Device, Dispatch, ErrorKind, Kernel, Memory};

const HISTOGRAM: &str = "
@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 8>;
var<immediate> bin_width: u32;

@compute @workgroup_size(64)
fn count(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&values) {
        atomicAdd(&bins[min(values[id.x] / bin_width, 7)], 1u);
    }
}";
const BIN_WIDTH: u32 = 1000;

fn main() -> Result<()> {
    let values: Vec<u32> = (0..10_000).map(|n| n * n % 9973).collect();
    let mut expected = [0; 8];
    values.iter().for_each(|value| expected[(value / BIN_WIDTH).min(7) as usize] += 1);

    for adapter in crossrhi::adapters() {
        let device = crossrhi::open(adapter.selector())?;
        match crossrhi::compile(&device, HISTOGRAM, "count") {
            // The device's compiler is not installed. The error says which one to install.
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                println!("{:10}{error}", device.selector())
            }
            kernel => {
                let bins = histogram(&device, &kernel?, &values)?;
                println!("{:10}{bins:?} on {}", device.selector(), device.info().name);
                ensure!(bins == expected, "the bins should be {expected:?}");
            }
        }
    }
    Ok(())
}

fn histogram(device: &Device, kernel: &Kernel, values: &[u32]) -> Result<Vec<u32>> {
    let groups = [values.len().div_ceil(64).try_into()?, 1, 1];
    let (values, bins) =
        (device.buffer_from(values, Memory::Device)?, device.allocate(8 * 4, Memory::Device)?);
    let mut list = device.command_list();
    list.dispatch_with(&Dispatch::new(kernel, groups).buffer(&values).buffer(&bins).constants(&BIN_WIDTH))?;
    device.stream()?.submit(&list)?;
    Ok(bins.to_vec()?)
}
