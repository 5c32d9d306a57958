//! The part of plain `rhi` that runs one WGSL kernel on each device, and checks every word that it writes.

use std::fmt::Write;
use std::iter;

use anyhow::{Result, ensure};
use crossrhi::{Device, Dispatch, Kernel, Memory};

use crate::console;

const WGSL: &str = include_str!("kernel_check.wgsl");
const GROUP: usize = 64;
const GROUPS: usize = 16;
const FACTOR: u32 = 2_654_435_761;

/// Fails if a device that has a compiler does not give the right words.
pub(crate) fn run() -> Result<()> {
    let (mut text, mut failed) = (String::from("\nA WGSL kernel\n"), Vec::new());
    for adapter in crossrhi::adapters() {
        let selector = adapter.selector();
        let verdict = check(selector).unwrap_or_else(|error| {
            failed.push(selector.to_owned());
            format!("FAILED: {error:#}")
        });
        writeln!(text, "  {selector}\t{verdict}")?;
    }
    console::print_table(&text)?;
    ensure!(failed.is_empty(), "the kernel failed on {}", failed.join(", "));
    Ok(())
}

fn check(selector: &str) -> Result<String> {
    use crossrhi::ErrorKind::{Unavailable, Unsupported};
    let device = match crossrhi::open(selector) {
        Ok(device) => device,
        Err(error) => return Ok(format!("not run: {error}")),
    };
    match crossrhi::compile(&device, WGSL, "main") {
        Err(error) if matches!(error.kind(), Unavailable | Unsupported) => Ok(format!("not run: {error}")),
        kernel => verify(&device, &kernel?).map(|()| "verified".into()),
    }
}

fn verify(device: &Device, kernel: &Kernel) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<u32> = iter::repeat_with(|| random.u32(..)).take(GROUP * GROUPS).collect();
    let input = device.buffer_from(&words, Memory::Device)?;
    let (results, mut list) = (device.allocate(input.size() + 4, Memory::Device)?, device.command_list());
    list.dispatch_with(
        &Dispatch::new(kernel, [GROUPS as u32, 1, 1]).buffer(&input).buffer(&results).constants(&FACTOR),
    )?;
    device.stream()?.submit(&list)?;

    let reversed = words.chunks(GROUP).flat_map(|group| group.iter().rev());
    let scrambled = reversed.map(|word| (word ^ word >> 15).wrapping_mul(FACTOR));
    let expected = iter::once(scrambled.clone().fold(0, u32::wrapping_add)).chain(scrambled);
    for (index, (got, expected)) in results.to_vec::<u32>()?.into_iter().zip(expected).enumerate() {
        ensure!(got == expected, "word {index} is {got:#x}, not {expected:#x}");
    }
    Ok(())
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use crossrhi::cpu;

    use super::*;

    #[test]
    fn a_kernel_that_writes_the_wrong_words_is_caught() {
        let device = crossrhi::open("cpu").unwrap();
        let bindings = (cpu::read::<u32>(), cpu::chunks::<u32>(GROUP));
        let idle = cpu::kernel(&device, "idle", bindings, |_, _, _: &u32| {}).unwrap();
        let error = verify(&device, &idle).unwrap_err();
        assert!(error.to_string().starts_with("word 0 is 0x0, not "), "{error}");
    }
}
