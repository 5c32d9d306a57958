//! AMD's code objects with their metadata, offload bundles, and the placing of a kernel's arguments.

#[path = "../../../crates/rhi-hsa/src/code/mod.rs"]
#[allow(dead_code, unused_imports)]
pub(crate) mod code;
#[path = "../../../crates/rhi-hsa/src/signature.rs"]
#[allow(dead_code, unreachable_pub)]
mod signature;

use rhi_core::backend::{KernelDesc, Signature};
use rhi_core::{Access, ErrorKind};

use self::code::{ArgumentKind, CodeObject, KernelInfo};
use crate::{Target, files};

pub(crate) const TARGET: Target = Target { name: "code-object", run, seeds };

fn seeds() -> Vec<Vec<u8>> {
    let mut images = files(&["tests/kernels"], &["hsaco", "hipfb"]);
    // The large ones are mostly machine code, which nothing here reads.
    images.retain(|image| image.len() <= 32 << 10);
    images
}

fn run(image: &[u8]) -> bool {
    match CodeObject::choose(image, &["gfx90a:sramecc+:xnack-".into(), "gfx9-generic".into()]) {
        Ok(code) => {
            assert!(image.as_ptr_range().contains(&code.bytes.as_ptr()));
            code.kernels.iter().for_each(check);
            true
        }
        Err(error) => {
            assert!(matches!(error.kind(), ErrorKind::Kernel | ErrorKind::Unsupported), "{error}");
            false
        }
    }
}

/// A dispatch writes through these offsets unchecked, so all must lie inside the kernel's arguments.
fn check(kernel: &KernelInfo) {
    let mut end = 0;
    for argument in &kernel.arguments {
        assert!(argument.offset >= end);
        end = argument.offset + argument.size;
    }
    assert!(end <= kernel.arguments_size && kernel.arguments_alignment.is_power_of_two());

    let describe =
        |desc: KernelDesc<'static>, argument: &code::Argument| match (&argument.kind, argument.size) {
            (ArgumentKind::Pointer, _) => desc.pointer(Access::Read),
            (ArgumentKind::Value, 8) => desc.value::<u64>(),
            (ArgumentKind::Value, size @ ..256) => {
                (0..size.div_ceil(4)).fold(desc, |desc, _| desc.value::<u32>())
            }
            _ => desc,
        };
    let desc = kernel.arguments.iter().fold(KernelDesc::new("", [1; 3]), describe);
    let mut end = 0;
    for (offset, part) in signature::place(Signature::of(&desc), &kernel.arguments).unwrap_or_default() {
        assert!(offset >= end);
        end = offset + part.size();
    }
    assert!(end <= kernel.arguments_size);
}
