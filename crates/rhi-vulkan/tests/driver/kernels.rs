//! SPIR-V kernels, the pipeline cache, and proof that the layer is watching.

use rhi_core::{Device, Dispatch, ErrorKind, Kernel, Memory, Result};
use rhi_vulkan::{load_pipeline_cache, load_spirv, save_pipeline_cache};
use spirv::{Capability, Decoration, Op};

use crate::{messages, open};

const SAXPY: &[u8] = include_bytes!("../kernels/saxpy.1.5.spv");

pub(crate) fn saxpy(device: &Device) -> Result<Kernel> {
    // SAFETY: glslang compiled it, and it has no loop and no address.
    unsafe { load_spirv(device, SAXPY, "main", "saxpy") }
}

fn first_word(op: Op, words: u32) -> u32 {
    words << 16 | op as u32
}

pub(crate) fn bindings_and_constants_change_between_dispatches() -> Result<()> {
    let device = open("")?;
    let kernel = saxpy(&device)?;
    let x: Vec<f32> = (0..64u8).map(f32::from).collect();
    let (x_buffer, y_buffer) =
        (device.buffer_from(&x, Memory::Device)?, device.allocate(300 * 256, Memory::Device)?);
    let (two, mut model) = (device.buffer_from(&[2.0f32], Memory::Device)?, vec![0.0; 300 * 64]);
    // More sets than one descriptor pool holds. Each is used three times, with two sets of constants.
    let mut list = device.command_list();
    for row in 0..300 {
        for count in [row as u32 % 64, 64, 64] {
            let y = y_buffer.slice(row as u64 * 256..(row as u64 + 1) * 256);
            let dispatch = Dispatch::new(&kernel, [1; 3]).buffer(&x_buffer).buffer(&two).buffer(y);
            list.dispatch_with(&dispatch.constants(&count))?;
            (0..count as usize).for_each(|index| model[row * 64 + index] += 2.0 * 2.0 * x[index]);
        }
    }
    for _ in 0..2 {
        device.stream()?.submit(&list)?.wait()?;
    }
    assert!(y_buffer.to_vec::<f32>()? == model);
    Ok(())
}

pub(crate) fn an_empty_binding_never_reaches_the_driver() -> Result<()> {
    let device = open("")?;
    let (kernel, y) = (saxpy(&device)?, device.allocate(4, Memory::Device)?);
    let dispatch =
        Dispatch::new(&kernel, [1; 3]).bytes::<f32>(&[]).bytes(&[1.0f32]).buffer(&y).constants(&0u32);
    let error = device.command_list().dispatch_with(&dispatch).unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidUsage && error.to_string().contains("min_size"), "{error}");
    Ok(())
}

pub(crate) fn a_capability_that_is_off_is_refused() -> Result<()> {
    let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(SAXPY);
    words.splice(5..5, [first_word(Op::Capability, 2), Capability::Tessellation as u32]);
    // SAFETY: the module is still valid.
    let error = unsafe { load_spirv(&open("")?, bytemuck::cast_slice(&words), "main", "odd") }.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert_eq!(error.to_string(), r#"kernel "odd": it needs the capability Tessellation, which is off"#);
    Ok(())
}

pub(crate) fn a_saved_cache_loads_and_a_damaged_one_is_ignored() -> Result<()> {
    let (first, second) = (open("")?, open("")?);
    saxpy(&first)?;
    let saved = save_pipeline_cache(&first)?;
    // SAFETY: the bytes have not left this process.
    let load = |bytes| unsafe { load_pipeline_cache(&second, bytes) };
    assert_eq!([load(&saved[..saved.len() - 1])?, load(&[])?, load(&saved)?], [false, false, true]);

    let (kernel, y) = (saxpy(&second)?, second.buffer_from(&[1.0f32], Memory::Device)?);
    let mut list = second.command_list();
    list.dispatch_with(
        &Dispatch::new(&kernel, [1; 3]).bytes(&[3.0f32]).bytes(&[2.0f32]).buffer(&y).constants(&1u32),
    )?;
    second.stream()?.submit(&list)?;
    assert_eq!(y.to_vec::<f32>()?, [7.0]);
    Ok(())
}

/// Every other test passes by the layer's silence, so this one shows that it can speak.
pub(crate) fn the_layer_reports_a_planted_hazard() -> Result<()> {
    // Declare `y` read-only, so that core puts no barrier between a dispatch and a copy of its output.
    let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(SAXPY);
    let is_y = |found: &[u32]| {
        found[0] == first_word(Op::Decorate, 4) && found[2..] == [Decoration::Binding as u32, 5]
    };
    let at = words.windows(4).position(is_y).unwrap();
    words.splice(at..at, [first_word(Op::Decorate, 3), words[at + 1], Decoration::NonWritable as u32]);

    let device = open("")?;
    // SAFETY: a count of 0 keeps the kernel from writing, so the hazard exists only for the layer.
    let kernel = unsafe { load_spirv(&device, bytemuck::cast_slice(&words), "main", "liar") }?;
    let (y, copy) = (device.buffer_from(&[1.0f32], Memory::Device)?, device.allocate(4, Memory::Device)?);
    let mut list = device.command_list();
    list.dispatch_with(
        &Dispatch::new(&kernel, [1; 3]).bytes(&[1.0f32]).bytes(&[1.0f32]).buffer(&y).constants(&0u32),
    )?;
    list.copy(&y, &copy)?;
    device.stream()?.submit(&list)?.wait()?;

    let seen = messages::take();
    let expected = "ERROR rhi_vulkan::validation: SYNC-HAZARD-READ-AFTER-WRITE";
    assert!(seen.iter().any(|message| message.starts_with(expected)), "{seen:#?}");
    Ok(())
}
