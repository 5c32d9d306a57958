use rhi_core::{BindingLayout, BindingLocation, ErrorKind, Format, Scalar, Varying, ViewKind, ViewLayout};
use spirv::{Capability, Decoration, ExecutionMode, ExecutionModel, Op};

use super::*;

const SAXPY_1_0: &[u8] = include_bytes!("../../tests/kernels/saxpy.1.0.spv");
const SAXPY_1_5: &[u8] = include_bytes!("../../tests/kernels/saxpy.1.5.spv");
const LAYOUTS_1_5: &[u8] = include_bytes!("../../tests/kernels/layouts.1.5.spv");
const LAYOUTS_1_6: &[u8] = include_bytes!("../../tests/kernels/layouts.1.6.spv");
const VERTEX: &[u8] = include_bytes!("../../tests/kernels/scene-vert.spv");
const POINTS: &[u8] = include_bytes!("../../tests/kernels/points-vert.spv");
const FRAGMENT: &[u8] = include_bytes!("../../tests/kernels/scene-frag.spv");
const UNSIZED: &[u8] = include_bytes!("../../tests/kernels/unsized.spv");
const BUFFERS: &[u8] = include_bytes!("../../tests/kernels/buffers.spv");
const FORMATLESS: &[u8] = include_bytes!("../../tests/kernels/formatless.spv");

fn reflect(bytes: &[u8]) -> Result<(Interface, Workgroup)> {
    kernel(&words(bytes)?, "main")
}

fn reflect_shader(bytes: &[u8]) -> (Interface, Linkage) {
    shader(&words(bytes).unwrap(), "main").unwrap()
}

fn buffer(access: Access, min_size: u64) -> BindingLayout {
    let mut layout = BindingLayout::new(access);
    layout.min_size = min_size;
    layout
}

fn storage(binding: u32, access: Access, min_size: u64) -> ResourceLayout {
    ResourceLayout::new(
        BindingLocation { set: 0, binding },
        "",
        ResourceKind::Storage(buffer(access, min_size)),
    )
}

fn uniform(binding: u32, min_size: u64) -> ResourceLayout {
    ResourceLayout::new(
        BindingLocation { set: 0, binding },
        "",
        ResourceKind::Uniform(buffer(Access::Read, min_size)),
    )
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
        let (found, workgroup) = reflect(module).unwrap();
        assert_eq!(
            found.resources,
            [storage(0, Access::Read, 4), uniform(2, 4), storage(5, Access::ReadWrite, 4)]
        );
        assert_eq!((found.constants_size, workgroup.size), (4, [64, 1, 1]));
    }
}

#[test]
fn sizes_follow_offsets_strides_and_default_constants() {
    for (module, minor) in [(LAYOUTS_1_5, 5), (LAYOUTS_1_6, 6)] {
        let (found, workgroup) = reflect(module).unwrap();
        let (particles, aliased) =
            (storage(0, Access::ReadWrite, 16 + 32), storage(2, Access::ReadWrite, 16));
        assert_eq!(found.resources, [particles, uniform(1, 3 * 16 + 3 * 16), aliased]);
        assert_eq!(found.constants_size, 16, "an address and a word, padded as in C");
        assert_eq!((workgroup.size, workgroup.bytes), ([8, 4, 2], 400));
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
    let (found, workgroup) = kernel(&two_entry_points(4, 0), "b").unwrap();
    assert_eq!((found.resources, workgroup.size), (vec![second.clone()], [2, 1, 1]));
    assert_eq!(kernel(&two_entry_points(3, 0), "b").unwrap().0.resources, [first, second]);
    let (found, _) = kernel(&two_entry_points(4, 3), "b").unwrap();
    assert_eq!(found.resources[0].location, BindingLocation { set: 3, binding: 1 });
}

#[test]
fn images_and_samplers_come_with_their_names_and_pairs() {
    let (found, linkage) = reflect_shader(FRAGMENT);
    let (at, float) =
        (|set, binding| BindingLocation { set, binding }, |kind| ViewLayout::new(kind, Scalar::Float));
    let (mut shadow, mut samples) = (float(ViewKind::Cube), ViewLayout::new(ViewKind::D2, Scalar::Sint));
    (shadow.depth, samples.multisampled) = (true, true);
    let volume = ResourceKind::StorageImage {
        view: float(ViewKind::D3),
        format: Format::Rg16Float,
        access: Access::Read,
    };
    let listed = found.resources.iter().map(|it| (it.location, &*it.name, it.kind, it.count, &*it.samplers));
    assert_eq!(
        listed.collect::<Vec<_>>(),
        [
            (at(0, 0), "plain", ResourceKind::Sampler { compares: Some(false) }, 1, &[][..]),
            (at(0, 1), "comparing", ResourceKind::Sampler { compares: Some(true) }, 1, &[]),
            (at(0, 2), "idle", ResourceKind::Sampler { compares: None }, 1, &[]),
            (at(1, 0), "maps", ResourceKind::Image(float(ViewKind::D2Array)), 3, &[at(0, 0)]),
            (at(1, 1), "shadow", ResourceKind::Image(shadow), 1, &[at(0, 1)]),
            (at(2, 0), "combined", ResourceKind::ImageAndSampler(samples), 1, &[]),
            (at(2, 1), "volume", volume, 1, &[]),
            (at(2, 2), "counts", ResourceKind::Storage(buffer(Access::ReadWrite, 4)), 1, &[]),
        ]
    );
    assert_eq!((found.constants_size, found.needs.stores_in), (20, Some(ShaderStage::Fragment)));
    assert_eq!(linkage.outputs.located, [Varying::new(3, "colour", Scalar::Uint, 4)]);
}

#[test]
fn inputs_and_outputs_are_taken_apart_by_location() {
    for (module, point_size) in [(VERTEX, false), (POINTS, true)] {
        let (found, Linkage { stage, inputs, outputs }) = reflect_shader(module);
        assert_eq!(
            (stage, found.needs.stores_in, &*found.resources[0].name),
            (ShaderStage::Vertex, None, "Camera")
        );
        let float = |location, name, components| Varying::new(location, name, Scalar::Float, components);
        let mut far = [float(4, "far", 2), float(5, "far", 1)];
        far.iter_mut().for_each(|half| half.bits = 64);
        assert_eq!(inputs.located[..3], [float(0, "position", 3), float(2, "turn", 3), float(3, "turn", 3)]);
        assert_eq!(inputs.located[3..], far);
        let mut cell = Varying::new(6, "between", Scalar::Sint, 3);
        cell.is_flat = true;
        assert_eq!(
            outputs.located,
            [float(0, "low", 3), float(1, "between", 2), float(2, "between", 2), cell]
        );
        assert_eq!((outputs.built_in, outputs.point_size), (7, point_size));
    }
}

#[test]
fn an_array_with_no_length_is_a_table_and_an_image_with_no_format_is_bgra() {
    let [table, image] = [UNSIZED, FORMATLESS].map(|module| reflect(module).unwrap().0.resources.remove(1));
    assert!(table.is_table() && !table.is_checked_table);
    assert!(matches!(image.kind, ResourceKind::StorageImage { format: Format::Bgra8Unorm, .. }));
}

#[test]
fn refusals_name_their_cause() {
    for (outcome, kind, cause) in [
        (kernel(&two_entry_points(4, 0), "main"), ErrorKind::InvalidUsage, r#"it has ["a", "b"]"#),
        (reflect(VERTEX), ErrorKind::InvalidUsage, "no compute entry point"),
        (reflect(BUFFERS), ErrorKind::Unsupported, "array of buffers"),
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
    let mut random = fastrand::Rng::with_seed(1);
    for module in [LAYOUTS_1_6, POINTS, FRAGMENT] {
        let (intact, mut refused) = (words(module).unwrap(), 0);
        for _ in 0..5_000 {
            let mut damaged = intact.clone();
            for _ in 0..random.u32(1..4) {
                let word = &mut damaged[random.usize(..intact.len())];
                *word = [0, u32::MAX, random.u32(..64), *word ^ 1 << random.u32(..32)][random.usize(..4)];
            }
            let found = if module == LAYOUTS_1_6 {
                kernel(&damaged, "main").map(|found| found.0)
            } else {
                shader(&damaged, "main").map(|found| found.0)
            };
            match found {
                Ok(Interface { resources, .. }) => {
                    assert!(resources.is_sorted_by(|a, b| a.location < b.location));
                    assert!(
                        resources
                            .iter()
                            .all(|it| it.count > 0 && it.kind.buffer().is_none_or(|it| it.min_size > 0))
                    );
                }
                Err(_) => refused += 1,
            }
        }
        assert!(
            (500..4_500).contains(&refused),
            "both outcomes should be common, and {refused} were refused"
        );
    }
}
