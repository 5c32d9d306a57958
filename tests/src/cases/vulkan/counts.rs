//! What a real driver asks of its kernel for our work.

use bytemuck::bytes_of;
use crossrhi::{AdapterKind, CopyLayout, Device, Format, ImageDesc, Memory, RenderPassDesc};
use sim_model::control::Counts;

use crate::cases::gate::submit;
use crate::check::MIB;
use crate::run::NoOpKernel;
use crate::{Case, Stop, Target, TestKernel, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    let cases = cases!["vulkan":
        device(a_column_of_262_144_rows_takes_under_8_mib_of_the_drivers_memory).alone(),
        device(a_warm_burst_of_1024_submissions_allocates_nothing_in_the_kernel),
        device(radv_flushes_no_colour_or_depth_cache_between_dispatches).environment(&[("SIM_DRM_PACKETS", "1")]),
        device(a_small_upload_through_a_resized_bar_is_no_submission),
        device(an_apus_images_take_memory_that_the_host_cannot_map),
    ];
    cases.into_iter().map(Case::per_model).collect()
}

fn kernel() -> Verdict<&'static NoOpKernel> {
    NoOpKernel::find().ok_or_else(|| Stop::unsupported("only a driver on the no-op kernel can show this"))
}

fn calls(work: impl FnOnce() -> Verdict) -> Verdict<Counts> {
    let before = kernel()?.calls();
    work()?;
    Ok(kernel()?.calls().since(&before))
}

fn open_radv(target: &Target) -> Verdict<Device> {
    let device = kernel().and_then(|_| target.open())?;
    require(device.info().driver.starts_with("radv"), "only amdgpu's calls are read this closely")
        .map(|()| device)
}

fn a_column_of_262_144_rows_takes_under_8_mib_of_the_drivers_memory(target: &Target) -> Verdict {
    const ROWS: u64 = 1 << 18;
    let device = kernel().and_then(|_| target.open())?;
    let (packed, table) =
        (device.allocate(4 * ROWS, Memory::Device)?, device.allocate(68 * ROWS, Memory::Device)?);
    let column = |offset: u64, rows: u64| {
        let (dst, layout) = (table.slice(offset..), CopyLayout::plane(64));
        Ok(submit(&device, |list| list.copy_strided(&packed, CopyLayout::PACKED, dst, layout, [4, rows, 1]))?
            .wait()?)
    };
    // The driver makes its pools for shaders at the first.
    column(0, 2048)?;
    for offset in [0, 1] {
        let counts = calls(|| column(offset, ROWS))?;
        assert!(counts.get("allocated bytes") < 8 * MIB && counts.get("submissions") > 0, "{counts:?}");
    }
    Ok(())
}

fn a_warm_burst_of_1024_submissions_allocates_nothing_in_the_kernel(target: &Target) -> Verdict {
    let (kernel, device) = (kernel()?, target.open()?);
    let (affine, data) =
        (target.kernel(&device, TestKernel::Affine)?, device.buffer_from(&[1u32; 64], Memory::Device)?);
    let (stream, mut list) = (device.new_stream()?, device.command_list());
    let mut burst = |count: u32| {
        device.wait_idle()?;
        let held = kernel.hold();
        for index in 0..count {
            list.clear();
            list.dispatch(&affine, &[data.slice(..)], bytes_of(&[index, 1]), [1; 3])?;
            stream.submit(&list)?;
        }
        drop(held);
        Ok(stream.wait_idle()?)
    };
    let cold = calls(|| burst(1024).and_then(|()| burst(1024)))?;
    let warm = calls(|| [1024, 8, 64, 1024].into_iter().try_for_each(&mut burst))?;
    assert!(cold.get("allocations") > 0 && warm.get("submissions") >= 2120, "{cold:?}, then {warm:?}");
    assert_eq!(warm.get("allocations"), 0, "{warm:?}");
    Ok(())
}

fn radv_flushes_no_colour_or_depth_cache_between_dispatches(target: &Target) -> Verdict {
    let device = open_radv(target)?;
    let (affine, data) =
        (target.kernel(&device, TestKernel::Affine)?, device.buffer_from(&[1u32; 64], Memory::Device)?);
    let stream = device.new_stream()?;
    // The counts of two submissions in a row, each of `dispatches` that depend on each other.
    let chain = |dispatches: u32| {
        let mut list = device.command_list();
        (0..dispatches)
            .try_for_each(|_| list.dispatch(&affine, &[data.slice(..)], bytes_of(&[2u32, 1]), [1; 3]))?;
        device.wait_idle()?;
        let _held = kernel()?.hold();
        let [first, second] = [(); 2].map(|()| calls(|| Ok(stream.submit(&list).map(drop)?)));
        let names = ["colour and depth flushes", "waits for graphics", "waits for compute"];
        Verdict::Ok([first?, second?].map(|counts| names.map(|name| counts.get(name))))
    };
    // On some GPUs the driver ends each submission with a wait of its own.
    let own = chain(1)?[0][2];
    assert_eq!(chain(101)?, [[0, 0, own + 100], [0, 0, own + 101]]);

    // A flush is seen where one is due.
    let image = device.new_image(&ImageDesc::d2(Format::Rgba8Unorm, [8; 2]).target())?;
    let pass = device.render_pass(&RenderPassDesc::new().color(&image))?;
    let counts = calls(|| {
        let fence = submit(&device, |list| {
            list.render(pass)?;
            list.copy_from_image(&image, &data, CopyLayout::PACKED)
        })?;
        Ok(fence.wait()?)
    })?;
    assert!(counts.get("colour and depth flushes") > 0, "{counts:?}");
    Ok(())
}

fn a_small_upload_through_a_resized_bar_is_no_submission(target: &Target) -> Verdict {
    let device = open_radv(target)?;
    require(std::env::var_os("SIM_DRM_RESIZED_BAR").is_some(), "the card has no resized BAR")?;
    let buffer = device.allocate(MIB, Memory::Device)?;
    submit(&device, |list| list.fill(&buffer, 0u8))?.wait()?;
    let before = device.counters();
    (0..2000).try_for_each(|index| buffer.upload(index * 512, &[index; 8]))?;
    device.wait_idle()?;
    assert_eq!(device.counters(), before);

    // Bytes that work still uses are staged, and wait for it.
    let held = kernel()?.hold();
    submit(&device, |list| list.fill(buffer.slice(..64), 1u8))?;
    [0, 64].into_iter().try_for_each(|offset| buffer.upload(offset, &[2u8; 64]))?;
    drop(held);
    device.wait_idle()?;
    assert_eq!(device.counters().staged_bytes, before.staged_bytes + 64);
    assert!(buffer.map::<u8>().is_err(), "reading through the BAR would be slow");
    Ok(())
}

fn an_apus_images_take_memory_that_the_host_cannot_map(target: &Target) -> Verdict {
    let device = open_radv(target)?;
    require(device.info().kind == AdapterKind::Integrated, "the GPU has memory of its own")?;
    let counts = calls(|| {
        Ok(device.new_image(&ImageDesc::d2(Format::Rgba8Unorm, [2048, 2048]).target()).map(drop)?)
    })?;
    assert!(counts.get("unmappable bytes") >= 16 * MIB, "{counts:?}");
    Ok(())
}
