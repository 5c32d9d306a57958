//! The parts of the workload. Each returns the first error that it meets, and panics at a wrong byte.

use bytemuck::{bytes_of, cast_slice};
use crossrhi::{
    Access, Advice, Attachment, Buffer, BufferDesc, BufferSlice, Capabilities, ClearValue, CompareOp,
    CopyBatch, CopyLayout, DepthState, Device, Dispatch, Event, Fence, Filter, Format, HandleKind,
    HostBuffer, ImageDesc, Kernel, Memory, Mirror, Pinned, Priority, ReadbackBatch, Registered,
    RenderPassDesc, RenderPipelineDesc, ResourceSetDesc, Result, Route, SamplerDesc, Schedule, Side,
    StreamDesc, SubmitDesc, UploadBatch, compile_shader, copy_via,
};

use crate::check::{KIB, gives_times, noise, same_bytes};
use crate::{Target, TestKernel};

/// Two chunks of the sweep's staging memory.
const LARGE: u64 = 130 * KIB + 1;
/// One workgroup's words.
const SMALL: u64 = 256;

const DOUBLE: &str = "
    @group(0) @binding(0) var<storage, read_write> data: array<u32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { data[id.x] *= 2u; }";

const PAINT: &str = "
    @group(0) @binding(0) var texels: texture_2d<f32>;
    @group(0) @binding(1) var nearest: sampler;
    @vertex fn corner(@builtin(vertex_index) n: u32) -> @builtin(position) vec4f {
        return vec4f(f32(n & 1u) * 4.0 - 1.0, f32(n >> 1u) * 4.0 - 1.0, 0.5, 1.0);
    }
    @fragment fn paint(@builtin(position) at: vec4f) -> @location(0) vec4f {
        return textureSample(texels, nearest, at.xy / 8.0);
    }";

/// What a part works with.
pub(super) struct Bench<'a> {
    pub(super) target: &'a Target,
    pub(super) device: &'a Device,
    pub(super) peer: &'a Device,
    /// Another for each run on one device, so that what an earlier one has left is not taken for a result.
    pub(super) seed: u64,
}

impl Bench<'_> {
    fn filled(&self, size: u64, memory: Memory) -> Result<(Buffer, Vec<u8>)> {
        let bytes = noise(self.seed, size);
        Ok((self.device.buffer_from(&bytes, memory)?, bytes))
    }

    /// `None` if the backend has not supplied it.
    fn kernel(&self, kernel: TestKernel) -> Result<Option<Kernel>> {
        self.target.kernels.and_then(|load| load(self.device, kernel)).transpose()
    }
}

#[track_caller]
fn holds<'a>(slice: impl Into<BufferSlice<'a>>, expected: &[u8]) -> Result<()> {
    same_bytes(&slice.into().to_vec::<u8>()?, expected, "a buffer");
    Ok(())
}

fn map_words(bytes: &[u8], map: impl Fn(u32) -> u32) -> Vec<u8> {
    bytes.as_chunks().0.iter().flat_map(|&word| map(u32::from_ne_bytes(word)).to_ne_bytes()).collect()
}

/// The least that a new device must do.
pub(super) fn opening(bench: &Bench<'_>) -> Result<()> {
    let (buffer, bytes) = bench.filled(SMALL, Memory::Device)?;
    holds(&buffer, &bytes)
}

/// Uploads and readbacks: staged, gathered, strided, spilled, by closure and by ticket.
pub(super) fn transfers(bench: &Bench<'_>) -> Result<()> {
    let (device, now, gate) = (bench.device, Schedule::new(), Event::new());
    let (buffer, mut bytes) = bench.filled(LARGE, Memory::Device)?;
    buffer.upload(3, &[1u8; 5])?;
    bytes[3..8].fill(1);
    let (rows, extent) = (CopyLayout::plane(100), [4, 2, 1]);
    let upload = UploadBatch::new()
        .write_strided(&[2u8; 8], CopyLayout::PACKED, buffer.slice(100..), rows, extent)
        .write_with(buffer.slice(300..310), |_, part: &mut [u8]| part.fill(3));
    device.upload_with(upload, &now.clone().after(&gate.fence()))?;
    [(100..104, 2), (200..204, 2), (300..310, 3)]
        .into_iter()
        .for_each(|(range, byte)| bytes[range].fill(byte));
    let ticket = buffer.slice(..400).readback_async_with::<u8>(&now)?;
    gate.signal();
    same_bytes(&ticket.wait()?, &bytes[..400], "a ticket");

    let mut packed = [0u8; 8];
    device.readback_with(
        ReadbackBatch::new().read_strided(buffer.slice(100..), rows, &mut packed, CopyLayout::PACKED, extent),
        &now,
    )?;
    same_bytes(&packed, &[2; 8], "a strided readback");
    holds(&buffer, &bytes)
}

/// Each kind of memory that the host can map, new and recycled.
pub(super) fn mappings(bench: &Bench<'_>) -> Result<()> {
    let (device, bytes) = (bench.device, noise(bench.seed, SMALL));
    let upload =
        device.allocate_with(&BufferDesc::new(SMALL, Memory::Upload).label("source").alignment(4096))?;
    upload.map_write()?.write(0, &bytes)?;
    drop(bench.filled(SMALL, Memory::Shared)?);
    let [shared, readback] =
        [device.allocate(SMALL, Memory::Shared)?, device.allocate(SMALL, Memory::Readback)?];
    shared.slice(..).advise(Advice::ReadMostly)?;
    shared.map_mut::<u8>()?[7] += 9;

    let mut list = device.command_list();
    list.prefetch(&shared, Side::Device)?;
    list.copy(upload.slice(100..), shared.slice(100..))?;
    list.copy(&shared, &readback)?;
    device.stream()?.submit(&list)?;
    let expected = [&[0; 7], &[9][..], &[0; 92], &bytes[100..]].concat();
    same_bytes(&readback.map::<u8>()?, &expected, "a mapping");
    holds(&shared, &expected)
}

/// Fills, copies and scopes, on streams that wait for each other, in a list that runs again.
pub(super) fn lists(bench: &Bench<'_>) -> Result<()> {
    let (device, gate) = (bench.device, Event::new());
    let (buffer, mut bytes) = bench.filled(SMALL, Memory::Device)?;
    let (mut first, mut second) = (device.command_list().with_label("first"), device.command_list());
    first.fill(buffer.slice(1..7), 5u8)?;
    first.fill(buffer.slice(16..48), u64::from_ne_bytes([1, 2, 3, 4, 5, 6, 7, 8]))?;
    first.update(&[6u8; 4], buffer.slice(50..54))?;
    bytes[1..7].fill(5);
    bytes[16..48].copy_from_slice(&[1, 2, 3, 4, 5, 6, 7, 8].repeat(4));
    bytes[50..54].fill(6);
    let is_timed = gives_times(device) || !device.info().features.timestamps;
    if is_timed {
        second.begin_scope("rows");
    }
    second.copy_strided(
        buffer.slice(..64),
        CopyLayout::PACKED,
        buffer.slice(128..),
        CopyLayout::plane(64),
        [32, 2, 1],
    )?;
    if is_timed {
        second.end_scope()?;
    }
    bytes.copy_within(..32, 128);
    bytes.copy_within(32..64, 192);

    let urgent = device.new_stream_with(&StreamDesc::new().label("urgent").priority(Priority::High))?;
    let fences = [
        device.stream()?.submit(&first)?,
        device.stream()?.submit_with(&first, &SubmitDesc::new().after(&gate.fence()))?,
        urgent.submit(&second)?,
    ];
    gate.signal();
    bytes.extend([0; 10]);
    holds(&buffer.resized(SMALL + 10)?, &bytes)?;
    Fence::wait_all(&fences)
}

/// A native kernel and one from WGSL, neither of which may run twice, and one that follows addresses.
pub(super) fn kernels(bench: &Bench<'_>) -> Result<()> {
    let (device, mut list) = (bench.device, bench.device.command_list());
    let (data, mut bytes) = bench.filled(SMALL, Memory::Device)?;
    if let Some(affine) = bench.kernel(TestKernel::Affine)? {
        list.dispatch(&affine, &[data.slice(..)], bytes_of(&[3u32, 1]), [1; 3])?;
        bytes = map_words(&bytes, |word| word.wrapping_mul(3).wrapping_add(1));
    }
    if has_compiler(device) {
        list.dispatch(&crossrhi::compile(device, DOUBLE, "main")?, &[data.slice(..)], &[], [1; 3])?;
        bytes = map_words(&bytes, |word| word.wrapping_mul(2));
    }
    let seen = device.allocate(4, Memory::Device)?;
    let mut first = [0; 4];
    if device.info().features.buffer_addresses
        && let Some(follow) = bench.kernel(TestKernel::Follow)?
    {
        let table = device.buffer_from(&[data.address()?], Memory::Device)?;
        let set = device.new_buffer_set([(&data, Access::ReadWrite)])?;
        let dispatch = Dispatch::new(&follow, [1; 3]).buffer(&table).buffer(&seen).constants(&0u32);
        list.dispatch_with(&dispatch.reaching(&set))?;
        first.copy_from_slice(&bytes[..4]);
    }
    device.stream()?.submit(&list)?;
    holds(&seen, &first)?;
    holds(&data, &bytes)
}

fn has_compiler(device: &Device) -> bool {
    let identity = || rhi_core::backend::toolchain(device)?.compiler()?.identity();
    identity().is_ok()
}

/// Images: uploaded, cleared, copied and read back.
pub(super) fn images(bench: &Bench<'_>) -> Result<()> {
    let (device, bytes) = (bench.device, noise(bench.seed, SMALL));
    let desc = ImageDesc::d2(Format::Rgba8Uint, [8, 8]).label("texels");
    let (src, dst) = (device.new_image(&desc)?, device.new_image(&desc.layers(3))?);
    src.upload(&bytes)?;
    let mut list = device.command_list();
    list.clear_image(dst.layer(0), [7u32; 4])?;
    list.copy_image(&src, dst.layer(2))?;
    device.stream()?.submit(&list)?;
    let expected = [&[7; SMALL as usize][..], &[0; SMALL as usize], &bytes].concat();
    same_bytes(&dst.to_vec::<u8>()?, &expected, "an image");
    Ok(())
}

/// A pass that paints a texture onto the upper half of a target, behind a depth test.
pub(super) fn rendering(bench: &Bench<'_>) -> Result<()> {
    let (device, mut bytes) = (bench.device, noise(bench.seed, SMALL));
    let target = |format| device.new_image(&ImageDesc::d2(format, [8, 8]).target());
    let (texture, canvas, depth) =
        (target(Format::Rgba8Unorm)?, target(Format::Rgba8Unorm)?, target(Format::Depth32Float)?);
    texture.upload(&bytes)?;
    let sampler = device.new_sampler(&SamplerDesc::new(Filter::Nearest))?;
    let set = device.new_resource_set(&ResourceSetDesc::new().image(0, &texture).sampler(1, &sampler))?;
    let (vertex, fragment) =
        (compile_shader(device, PAINT, "corner")?, compile_shader(device, PAINT, "paint")?);
    let raster = RenderPipelineDesc::new(&vertex).fragment(&fragment).color(Format::Rgba8Unorm);
    let pipeline =
        device.new_render_pipeline(&raster.depth(DepthState::new(Format::Depth32Float, CompareOp::Less)))?;

    let (mut list, far) = (device.command_list(), Attachment::new(&depth).clear(ClearValue::Depth(1.0)));
    let mut pass = device
        .render_pass(&RenderPassDesc::new().color(Attachment::new(&canvas).clear([1.0; 4])).depth(far))?;
    pass.set_pipeline(&pipeline)?;
    pass.set_resources(0, &set)?;
    pass.set_scissor([0, 0], [8, 4])?;
    pass.draw(0..3, 0..1)?;
    list.render(pass)?;
    device.stream()?.submit(&list)?;
    bytes[SMALL as usize / 2..].fill(255);
    same_bytes(&canvas.to_vec::<u8>()?, &bytes, "the target");
    Ok(())
}

/// The application's own memory, pinned and registered.
pub(super) fn lending(bench: &Bench<'_>) -> Result<()> {
    let (device, size, now) = (bench.device, 3 * HostBuffer::page_size(), Schedule::new());
    let (buffer, bytes) = bench.filled(size, Memory::Device)?;
    if !device.info().features.pinning {
        return holds(&buffer, &bytes);
    }
    let pinned = Pinned::new(HostBuffer::new(size)?, &[device])?;
    crossrhi::copy(&buffer, pinned.buffer(device)?)?;
    same_bytes(&pinned.unpin()?, &bytes, "pinned memory");

    let mut registered = Registered::<u8, _>::new(vec![0; size as usize], device)?;
    registered.readback(&buffer, 0, &now)?;
    same_bytes(&registered.unregister()?, &bytes, "a registered slice");
    Ok(())
}

/// Memory that two devices have in common: an alias, and a descriptor.
pub(super) fn sharing(bench: &Bench<'_>) -> Result<()> {
    let (device, peer, bytes) = (bench.device, bench.peer, noise(bench.seed, SMALL));
    for (owner, other) in [(device, peer), (peer, device)] {
        let buffer = owner.allocate_with(&BufferDesc::new(SMALL, Memory::Device).exportable())?;
        buffer.upload(0, &bytes)?;
        // Lavapipe refuses a simulated card's descriptors, with no fault of ours.
        let is_foreign =
            other == peer && peer.info().backend == "vulkan" && device.info().backend != "vulkan";
        let (Ok(way), false) = (rhi_core::interop::reach(other, &buffer), is_foreign) else {
            holds(&buffer, &bytes)?;
            continue;
        };
        let (alias, mut list) = (buffer.share(other)?, other.command_list());
        list.fill(alias.slice(..8), 4u8)?;
        other.stream()?.submit(&list)?;
        let expected = [&[4; 8], &bytes[8..]].concat();
        holds(&buffer, &expected)?;
        if let rhi_core::interop::Reach::Descriptor(kind @ (HandleKind::OpaqueFd | HandleKind::DmaBuf)) = way
        {
            // SAFETY: all work on the buffer has ended, and the description is the exporter's own.
            holds(&unsafe { other.import(buffer.export(kind)?) }?, &expected)?;
        }
    }
    Ok(())
}

/// A mirror that moves from the host to each device and back, and a batch.
pub(super) fn mirrors(bench: &Bench<'_>) -> Result<()> {
    let mut bytes = noise(bench.seed, SMALL);
    let mut mirror = Mirror::from(bytes.clone());
    mirror.write(bench.device)?.upload(0, &[8u8; 4])?;
    bytes[..4].fill(8);
    let copy = bench.device.allocate(SMALL, Memory::Device)?;
    let there = mirror.read(bench.peer)?;
    let halves =
        CopyBatch::new().copy(there.slice(..9), copy.slice(..9)).copy(there.slice(9..), copy.slice(9..));
    halves.submit()?;
    same_bytes(cast_slice(&mirror.read_host()?), &bytes, "the host's side");
    holds(&copy, &bytes)
}

pub(super) fn direct_copies(bench: &Bench<'_>) -> Result<()> {
    round_trip(bench, Route::Direct)
}

pub(super) fn staged_copies(bench: &Bench<'_>) -> Result<()> {
    round_trip(bench, Route::Staging)
}

pub(super) fn bounced_copies(bench: &Bench<'_>) -> Result<()> {
    round_trip(bench, Route::HostBounce)
}

/// A kernel's result goes to the peer and back, with no wait in between. Where `route` is closed, it bounces.
fn round_trip(bench: &Bench<'_>, route: Route) -> Result<()> {
    let (device, peer, mut list) = (bench.device, bench.peer, bench.device.command_list());
    let desc = BufferDesc::new(LARGE, Memory::Device).exportable();
    let (start, away) = (device.allocate_with(&desc)?, peer.allocate_with(&desc)?);
    let (home, mut bytes) = (device.allocate_with(&desc)?, noise(bench.seed, LARGE));
    start.upload(0, &bytes)?;
    if let Some(affine) = bench.kernel(TestKernel::Affine)? {
        list.dispatch(&affine, &[start.slice(..SMALL)], bytes_of(&[0u32, 0]), [1; 3])?;
        bytes[..SMALL as usize].fill(0);
    }
    device.stream()?.submit(&list)?;
    for (src, dst) in [(&start, &away), (&away, &home)] {
        let open = Capabilities::of(src.device(), dst.device())?.is_open(route);
        copy_via(src, dst, if open { route } else { Route::HostBounce })?;
    }
    // The peer's copy is right or an error, whatever has become of the way back.
    let at_home = holds(&home, &bytes);
    holds(&away, &bytes).and(at_home)
}
