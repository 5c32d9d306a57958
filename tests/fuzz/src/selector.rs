//! Selectors, as `open` and `RHI_DEVICE` take them.

#[path = "../../../crates/rhi-core/src/contract/selector.rs"]
#[allow(dead_code, unreachable_pub)]
mod parser;

use rhi_core::{DeviceDesc, ErrorKind, Registry};

use self::parser::Selector;
use crate::Target;

pub(crate) const TARGET: Target = Target { name: "selector", run, seeds };

fn seeds() -> Vec<Vec<u8>> {
    ["auto", " CPU\n", "cpu:0+staged+jitter+threads2", "vulkan:18446744073709551615+a-b_c"]
        .map(Vec::from)
        .into()
}

fn run(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let (parsed, opened) = (Selector::parse(&text), open(&text));
    match &parsed {
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::InvalidUsage);
            assert_eq!(opened.as_ref(), Err(error));
        }
        Ok(Selector::Auto) => assert!(text.trim().eq_ignore_ascii_case("auto")),
        Ok(Selector::Named { backend, index, options }) => {
            let written = format!("{backend}:{index}{options}");
            assert_eq!(Selector::parse(&written), parsed);
            let is_threads = |option: &&str| {
                let digits = option.strip_prefix("threads").and_then(|digits| digits.parse::<u32>().ok());
                digits.is_some_and(|threads| (1..=4096).contains(&threads))
            };
            let plain =
                options.iter().filter(|option| ["jitter", "simd128", "simd256", "staged"].contains(option));
            let known =
                plain.count() + options.iter().filter(is_threads).take(1).count() == options.iter().count();
            assert_eq!(opened.ok(), (backend == "cpu" && *index == 0 && known).then_some(written));
        }
    }
    parsed.is_ok()
}

/// The selector by which the device knows itself.
fn open(text: &str) -> rhi_core::Result<String> {
    Ok(Registry::new().with(rhi_cpu::Cpu).open(text, &DeviceDesc::new())?.selector().to_owned())
}
