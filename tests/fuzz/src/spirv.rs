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
    match reflect::words(module).and_then(|words| reflect::interface(&words, "main")) {
        Ok(interface) => {
            assert!(interface.buffers.is_sorted_by(|a, b| a.binding < b.binding));
            assert!(interface.buffers.iter().all(|buffer| buffer.min_size > 0));
            true
        }
        Err(error) => {
            assert!(matches!(error.kind(), ErrorKind::InvalidUsage | ErrorKind::Unsupported), "{error}");
            false
        }
    }
}
