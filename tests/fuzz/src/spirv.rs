//! Reflection of SPIR-V.

#[path = "../../../crates/rhi-vulkan/src/reflect/mod.rs"]
#[allow(dead_code, unused_imports)]
mod reflect;

use rhi_core::ErrorKind;

use crate::{Target, files};

pub(crate) const TARGET: Target = Target { name: "spirv", run, seeds };

fn seeds() -> Vec<Vec<u8>> {
    files(&["tests/kernels", "crates/rhi-vulkan/tests/kernels"], &["spv"])
}

fn run(module: &[u8]) -> bool {
    let found = reflect::words(module).and_then(|words| {
        let kernel = reflect::kernel(&words, "main").map(|found| found.0);
        kernel.or_else(|_| reflect::shader(&words, "main").map(|found| found.0))
    });
    match found {
        Ok(reflect::Interface { resources, .. }) => {
            assert!(resources.is_sorted_by(|a, b| a.location < b.location));
            assert!(resources.iter().filter_map(|it| it.kind.buffer()).all(|buffer| buffer.min_size > 0));
            true
        }
        Err(error) => {
            assert!(matches!(error.kind(), ErrorKind::InvalidUsage | ErrorKind::Unsupported), "{error}");
            false
        }
    }
}
