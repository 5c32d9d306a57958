use rhi_core::ErrorKind;
use spirv::{Capability, Decoration, ExecutionMode, ExecutionModel, Op};

use super::*;

const SAXPY_1_0: &[u8] = include_bytes!("../../tests/kernels/saxpy.1.0.spv");
const SAXPY_1_5: &[u8] = include_bytes!("../../tests/kernels/saxpy.1.5.spv");
const LAYOUTS_1_5: &[u8] = include_bytes!("../../tests/kernels/layouts.1.5.spv");
const LAYOUTS_1_6: &[u8] = include_bytes!("../../tests/kernels/layouts.1.6.spv");
const IMAGE: &[u8] = include_bytes!("../../tests/kernels/image.1.5.spv");

fn reflect(bytes: &[u8]) -> Result<Interface> {
    interface(&words(bytes)?, "main")
}

fn storage(binding: u32, access: Access, min_size: u64) -> Buffer {
    Buffer { binding, uniform: false, access, min_size }
}

fn uniform(binding: u32, min_size: u64) -> Buffer {
    Buffer { uniform: true, ..storage(binding, Access::Read, min_size) }
}

/// Entry points "a" and "b", which list one buffer each: bindings 0 and 1 of `set`.
fn two_entry_points(minor: u32, set: u32) -> Vec<u32> {
    let (class, compute) = (StorageClass::StorageBuffer as u32, ExecutionModel::GLCompute as u32);
    let mut words = vec![spirv::MAGIC_NUMBER, 1 << 16 | minor << 8, 0, 30, 0];
    let mut emit = |op: Op, operands: &[u32]| {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    };
    for n in 0..2 {
        emit(Op::EntryPoint, &[compute, 10 + n, u32::from(b'a') + n, 20 + n]);
        emit(Op::ExecutionMode, &[10 + n, ExecutionMode::LocalSize as u32, 1 + n, 1, 1]);
        emit(Op::Decorate, &[20 + n, Decoration::DescriptorSet as u32, set]);
        emit(Op::Decorate, &[20 + n, Decoration::Binding as u32, n]);
    }
    emit(Op::Decorate, &[21, Decoration::NonWritable as u32]);
    emit(Op::TypeInt, &[1, 32, 0]);
    emit(Op::TypeStruct, &[2, 1]);
    emit(Op::TypePointer, &[3, class, 2]);
    for n in 0..2 {
        emit(Op::Variable, &[3, 20 + n, class]);
        emit(Op::Function, &[4, 10 + n, 0, 5]);
        emit(Op::FunctionEnd, &[]);
    }
    words
}

#[test]
fn buffers_come_in_order_of_binding_in_old_and_new_spirv() {
    for module in [SAXPY_1_0, SAXPY_1_5] {
        let found = reflect(module).unwrap();
        assert_eq!(
            found.buffers,
            [storage(0, Access::Read, 4), uniform(2, 4), storage(5, Access::ReadWrite, 4)]
        );
        assert_eq!((found.constants_size, found.workgroup_size), (4, [64, 1, 1]));
    }
}

#[test]
fn sizes_follow_offsets_strides_and_default_constants() {
    for (module, minor) in [(LAYOUTS_1_5, 5), (LAYOUTS_1_6, 6)] {
        let found = reflect(module).unwrap();
        let (particles, aliased) =
            (storage(0, Access::ReadWrite, 16 + 32), storage(2, Access::ReadWrite, 16));
        assert_eq!(found.buffers, [particles, uniform(1, 3 * 16 + 3 * 16), aliased]);
        assert_eq!(found.constants_size, 16, "an address and a word, padded as in C");
        assert_eq!((found.workgroup_size, found.workgroup_bytes), ([8, 4, 2], 400));
        assert_eq!((found.needs.version, found.needs.local_size_id), ([1, minor], minor == 6));
        assert!(found.needs.capabilities.contains(&(Capability::Float64 as u32)));
    }
}

#[test]
fn the_other_byte_order_reads_the_same() {
    let swapped: Vec<u8> = SAXPY_1_5.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    assert_eq!(reflect(&swapped).unwrap(), reflect(SAXPY_1_5).unwrap());
}

#[test]
fn an_entry_point_among_several_gets_what_it_lists() {
    let (first, second) = (storage(0, Access::ReadWrite, 4), storage(1, Access::Read, 4));
    let found = interface(&two_entry_points(4, 0), "b").unwrap();
    assert_eq!((found.buffers, found.workgroup_size), (vec![second], [2, 1, 1]));
    assert_eq!(interface(&two_entry_points(3, 0), "b").unwrap().buffers, [first, second]);
}

#[test]
fn refusals_name_their_cause() {
    for (outcome, kind, cause) in [
        (interface(&two_entry_points(4, 0), "main"), ErrorKind::InvalidUsage, r#"it has ["a", "b"]"#),
        (interface(&two_entry_points(4, 1), "a"), ErrorKind::Unsupported, "set 1"),
        (reflect(IMAGE), ErrorKind::Unsupported, "image"),
        (reflect(b"#version 450"), ErrorKind::InvalidUsage, "not SPIR-V"),
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_module_that_is_cut_short_anywhere_is_refused() {
    for len in 0..LAYOUTS_1_5.len() {
        assert_eq!(reflect(&LAYOUTS_1_5[..len]).unwrap_err().kind(), ErrorKind::InvalidUsage, "{len} bytes");
    }
}

#[test]
fn a_damaged_module_gives_an_error_or_bindings_that_vulkan_can_take() {
    let (intact, mut random) = (words(LAYOUTS_1_6).unwrap(), fastrand::Rng::with_seed(1));
    let mut refused = 0;
    for _ in 0..20_000 {
        let mut damaged = intact.clone();
        for _ in 0..random.u32(1..4) {
            let word = &mut damaged[random.usize(..intact.len())];
            *word = [0, u32::MAX, random.u32(..64), *word ^ 1 << random.u32(..32)][random.usize(..4)];
        }
        match interface(&damaged, "main") {
            Ok(found) => {
                assert!(found.buffers.is_sorted_by(|a, b| a.binding < b.binding));
                assert!(found.buffers.iter().all(|buffer| buffer.min_size > 0));
            }
            Err(_) => refused += 1,
        }
    }
    assert!((2_000..18_000).contains(&refused), "both outcomes should be common, and {refused} were refused");
}
