//! What stops a dispatch, and what the fault then says.

use sim_gcn::{Dispatch, Fault, FaultKind, Memory};

use crate::gpu::{Gpu, both};

#[track_caller]
fn expect(result: Result<(), Fault>, kind: FaultKind, words: &str) -> Fault {
    let fault = result.unwrap_err();
    assert!(fault.kind == kind && fault.message.contains(words), "{fault:x?}");
    fault
}

#[test]
fn an_unknown_instruction_is_refused_with_its_address_and_encoding() {
    let mut gpu = Gpu::with("machine");
    let out = gpu.allocate(&[0_u32]);
    let fault = expect(gpu.run("shuffles", 1, 1, &[out]), FaultKind::Instruction, "7E0002FA FF011100");
    assert_eq!([gpu.word(fault.pc), gpu.word(fault.pc + 4)], [0x7E00_02FA, 0xFF01_1100]);
    assert!(fault.to_string().contains(&format!("DPP (at {:#x}", fault.pc)), "{fault}");
    assert_eq!(gpu.word(out), 1, "what came before it has run");
}

#[test]
fn a_refused_access_names_its_address_and_workgroup() {
    let result = Gpu::with("native-v5").run("wild_write", 1, 1, &[]);
    expect(result, FaultKind::Memory { address: 0xdead_0000, write: true }, "nothing is mapped there");

    let mut gpu = Gpu::with("suite");
    let data = gpu.allocate(&[0_u32; 128]);
    let kind = FaultKind::Memory { address: data + 512, write: false };
    assert_eq!(expect(gpu.run("affine", 192, 64, &[data, 516, 0]), kind, "cannot read").workgroup, [2, 0, 0]);
    let kind = FaultKind::Memory { address: data + 2, write: true };
    expect(gpu.run("histogram", 1, 1, &[data, 4, data + 2, 4]), kind, "aligned to its 4 bytes");
}

#[test]
fn segments_and_buffers_have_bounds() {
    let mut gpu = Gpu::with("machine");
    let out = gpu.allocate(&[0_u32; 4]);
    let mut outside = |kernel, arguments: &[u64], words| {
        expect(gpu.run(kernel, 4, 4, arguments), FaultKind::Bounds, words);
    };
    outside("unwritten", &[out, both(4, 0)], "bytes 16..20 lie outside the group segment (16 bytes)");
    outside("unwritten", &[out, both(u32::MAX, 0)], "group segment");
    outside("unwritten", &[out, both(0, 5)], "private segment");
    outside("through_resource", &[out, out, 15], "ends at byte 16, outside the buffer (15 bytes)");

    let mut gpu = Gpu::with("native-v5");
    let data = gpu.allocate(&[20_u32]);
    expect(gpu.run("fibonacci", 1, 1, &[data]), FaultKind::Bounds, "private segment");
}

#[test]
fn a_trap_and_a_runaway_end_the_dispatch() {
    expect(Gpu::with("native-v5").run("trap_now", 1, 1, &[]), FaultKind::Trap, "s_trap 2");
    expect(Gpu::with("machine").run("forever", u32::MAX, 64, &[]), FaultKind::Runaway, "after 33554432");
}

#[test]
fn sizes_that_do_not_fit_are_refused() {
    let mut gpu = Gpu::with("machine");
    let good = gpu.dispatch::<u64>("unwritten", [1; 3], [1; 3], &[]);
    for (dispatch, words) in [
        (Dispatch { grid: [1, 0, 1], ..good.clone() }, "the grid [1, 0, 1] is empty"),
        (Dispatch { workgroup: [1, 1, 0], ..good.clone() }, "1 to 1024"),
        (Dispatch { workgroup: [41, 5, 5], ..good.clone() }, "1 to 1024"),
        (Dispatch { group_segment_size: 15, ..good.clone() }, "has 15 bytes; the kernel needs 16"),
        (Dispatch { group_segment_size: 65_537, ..good.clone() }, "the limit is 65536"),
        (Dispatch { private_segment_size: 0, ..good.clone() }, "the private segment has 0 bytes"),
        (Dispatch { descriptor: good.descriptor + 4, ..good.clone() }, "not aligned"),
        (Dispatch { descriptor: gpu.allocate(&[0_u8; 64]), ..good.clone() }, "no kernel descriptor"),
    ] {
        expect(dispatch.run(&mut gpu), FaultKind::Dispatch, words);
    }
}

#[test]
fn code_for_another_gpu_or_float_mode_is_refused() {
    expect(Gpu::with("saxpy_image-gfx1100").run("saxpy", 1, 1, &[]), FaultKind::Dispatch, "waves of 32");

    let mut gpu = Gpu::with("saxpy_image");
    let (data, rsrc1) = (gpu.allocate(&[0_f32]), gpu.symbol("saxpy.kd") + 48);
    gpu.atomic(rsrc1, 4, sim_gcn::Atomic::Integer, &|old| old & !(0b11 << 16)).unwrap();
    expect(gpu.run("saxpy", 1, 1, &[1, data, data]), FaultKind::Instruction, "denormal mode");
}

#[test]
fn random_words_never_panic_or_hang() {
    let (mut gpu, mut rng, mut ended) = (Gpu::with("machine"), fastrand::Rng::with_seed(4), 0);
    let dispatch =
        Dispatch { step_limit: Some(20), ..gpu.dispatch::<u64>("spills", [40, 1, 1], [40, 1, 1], &[]) };
    let (entry, end_program) = (gpu.symbol("spills"), 0xBF81_0000);
    for _ in 0..50_000 {
        // Sparse bits name low registers and few modifiers, and so get further.
        let mut sparse = || rng.u32(..) & rng.u32(..);
        let words = [sparse() & 0xffff, sparse(), end_program, end_program];
        let first = words[0] | rng.u32(..) << 16;
        gpu.write(entry, bytemuck::cast_slice(&[&[first], &words[1..]].concat())).unwrap();
        ended += u32::from(dispatch.run(&mut gpu).is_ok());
    }
    assert!((5_000..45_000).contains(&ended), "{ended}");
}
