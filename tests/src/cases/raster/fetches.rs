//! What a draw fetches past its vertex buffer, and draws that a driver cannot make.

use crossrhi::{
    Attachment, BufferDesc, Device, ErrorKind, Format, ImageDesc, IndexFormat, Memory, RenderPassDesc,
    RenderPipelineDesc, Topology, VertexLayout,
};
use sim_vulkan_control::Driver;

use super::canvas::{ALL, Canvas, RED};
use crate::cases::gate::submit;
use crate::cases::vulkan::stand_for;
use crate::check::fails;
use crate::{Case, Target, Verdict, assert_computed, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(a_wild_index_never_fetches_a_dropped_buffers_bytes),
        device(a_wild_index_fetches_no_dropped_bytes_without_robustness2).only("vulkan"),
        device(an_indirect_first_instance_that_the_driver_lacks_fails).only("vulkan"),
    ]
}

const DROPPED: u32 = 0xdead_beef;

/// Each draw is a point at the pixel of its instance, in the colour of the word that it has fetched.
fn check_fetches(device: &Device) -> Verdict {
    const SHADERS: &str = "
        struct Point { @builtin(position) place: vec4f, @location(0) @interpolate(flat) word: u32 }
        @vertex fn place(@location(0) word: u32, @builtin(instance_index) pixel: u32) -> Point {
            return Point(vec4f((f32(pixel) + 0.5) / 8 - 1, 0, 0, 1), word);
        }
        @fragment fn show(point: Point) -> @location(0) u32 { return point.word; }";
    require(device.info().features.rendering, "the device does not render")?;
    let [place, show] = ["place", "show"].map(|entry| crossrhi::compile_shader(device, SHADERS, entry));
    let (place, show, words) = (place?, show?, VertexLayout::per_vertex(4).attribute(0, Format::R32Uint, 0));
    let desc =
        RenderPipelineDesc::new(&place).fragment(&show).vertex_buffer(words).topology(Topology::Points);
    let pipeline = device.new_render_pipeline(&desc.color(Format::R32Uint))?;
    let image = device.new_image(&ImageDesc::d2(Format::R32Uint, [16, 1]).target())?;
    // Inside the slice; in the rest of the buffer; in the slack after each size of buffer; and before the slice.
    let fetches = [(1, 0), (4, 0), (500, 0), (0, 500), (1000, 0), (1, 1005), (16_370, 0), (0, -2)];
    let indices = device.buffer_from(&fetches.map(|(index, _)| index as u32), Memory::Device)?;
    let arguments = (0..).zip(fetches).map(|(at, (_, base))| [1, 1, at, base, 0]);
    let arguments = device.buffer_from(&Vec::<[i32; 5]>::from_iter(arguments), Memory::Device)?;

    let host = crossrhi::open("cpu")?;
    let own =
        [(device, Memory::Device, false), (device, Memory::Upload, false), (device, Memory::Device, true)];
    let shared = device.info().features.pinning.then_some((&host, Memory::Shared, false));
    for (owner, memory, exportable) in own.into_iter().chain(shared) {
        let allocate = |size: u64| {
            let desc = BufferDesc::new(size, memory);
            owner.allocate_with(&if exportable { desc.exportable() } else { desc })
        };
        // Large enough for the host's to be whole pages.
        let size = if memory == Memory::Shared { 64 << 10 } else { 4096 };
        let dropped = allocate(size)?;
        submit(owner, |list| list.fill(&dropped, DROPPED))?.wait()?;
        drop(dropped);
        let vertices = allocate(size - 96)?.share(device)?;
        vertices.upload(16, &[10u32, 11, 12, 13])?;
        let draw = |record: &dyn Fn(&mut crossrhi::RenderPass) -> crossrhi::Result<()>| -> Verdict<Vec<u32>> {
            let mut pass =
                device.render_pass(&RenderPassDesc::new().color(Attachment::new(&image).clear([7u32; 4])))?;
            pass.set_pipeline(&pipeline)?;
            pass.set_vertex_buffer(0, vertices.slice(16..32))?;
            pass.set_index_buffer(&indices, IndexFormat::U32)?;
            record(&mut pass)?;
            submit(device, |list| list.render(pass))?;
            Ok(image.to_vec()?)
        };
        let direct = draw(&|pass| {
            (0..).zip(fetches).try_for_each(|(at, (_, base))| pass.draw_indexed(at..at + 1, base, at..at + 1))
        })?;
        for (at, fetch) in fetches.into_iter().enumerate() {
            let start = 20 * at as u64;
            let indirect = draw(&|pass| pass.draw_indexed_indirect(arguments.slice(start..start + 20)))?[0];
            let allowed: &[u32] = if at == 0 { &[11] } else { &[0, 10, 11, 12, 13] };
            assert_computed!(
                allowed.contains(&direct[at]) && allowed.contains(&indirect),
                "{fetch:?} fetches {:#x}, and {indirect:#x} indirectly, from {memory:?} memory",
                direct[at]
            );
        }
    }
    Ok(())
}

fn a_wild_index_never_fetches_a_dropped_buffers_bytes(target: &Target) -> Verdict {
    check_fetches(&target.open()?)
}

fn a_wild_index_fetches_no_dropped_bytes_without_robustness2(target: &Target) -> Verdict {
    [Driver::Minimal, Driver::OldIntel].into_iter().try_for_each(|driver| {
        let _driver = stand_for(driver)?;
        check_fetches(&target.open()?)
    })
}

fn an_indirect_first_instance_that_the_driver_lacks_fails(target: &Target) -> Verdict {
    let _driver = stand_for(Driver::Minimal)?;
    let canvas = Canvas::open(target)?;
    let draw = |first_instance: u32| {
        canvas.render(canvas.cleared(), |pass| {
            pass.set_pipeline(&canvas.pipeline(canvas.desc())?)?;
            pass.set_vertex_buffer(0, &canvas.buffer(&ALL.triangles(0.0, RED))?)?;
            Ok(pass.draw_indirect(&canvas.buffer(&[[0, 0, 0, 9], [6, 1, 0, first_instance]])?)?)
        })
    };
    draw(1)?;
    fails(canvas.image.to_vec::<u8>(), ErrorKind::Unsupported, &["drawIndirectFirstInstance"]);
    draw(0)?;
    canvas.shows("a draw of instance 0", |_, _| RED)
}
