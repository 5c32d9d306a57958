// Every texture function, interpolation and built-in value. These are loaded for the validation layer to judge.
enable f16;
enable wgpu_binding_array;

@group(0) @binding(0) var through: sampler;
@group(0) @binding(1) var comparing: sampler_comparison;
@group(0) @binding(2) var line: texture_1d<f32>;
@group(0) @binding(3) var plane: texture_2d<f32>;
@group(0) @binding(4) var layers: texture_2d_array<i32>;
@group(0) @binding(5) var volume: texture_3d<f32>;
@group(0) @binding(6) var cube: texture_cube<f32>;
@group(0) @binding(7) var cubes: texture_cube_array<f32>;
@group(0) @binding(8) var samples: texture_multisampled_2d<u32>;
@group(1) @binding(0) var depth: texture_depth_2d;
@group(1) @binding(1) var depths: texture_depth_2d_array;
@group(1) @binding(2) var depth_cube: texture_depth_cube;
@group(1) @binding(3) var depth_samples: texture_depth_multisampled_2d;
@group(2) @binding(0) var written_line: texture_storage_1d<rgba8unorm, write>;
@group(2) @binding(1) var changed_layers: texture_storage_2d_array<r32uint, read_write>;
@group(2) @binding(2) var read_volume: texture_storage_3d<rg16float, read>;
@group(3) @binding(0) var planes: binding_array<texture_2d<f32>, 3>;
@group(3) @binding(1) var samplers: binding_array<sampler, 2>;
@group(3) @binding(2) var written_planes: binding_array<texture_storage_2d<r32float, write>, 2>;
var<immediate> n: u32;

struct Between {
    @builtin(position) @invariant at: vec4f,
    @location(0) @interpolate(linear, centroid) uv: vec2f,
    @location(3) @interpolate(flat, either) index: i32,
    @location(1) @interpolate(perspective) weight: f32,
}

@vertex
fn vertex(@builtin(vertex_index) index: u32, @builtin(instance_index) instance: u32, @location(5) at: vec3f) -> Between {
    let height = textureSampleLevel(plane, through, at.xy, at.z).x + textureLoad(line, index, instance).x;
    return Between(vec4(at, height), at.xy, i32(index / instance), 1);
}

@vertex
fn halves(@location(0) at: vec4h) -> @builtin(position) vec4f {
    return vec4f(at * at);
}

@fragment
fn sampling(in: Between) -> @location(0) vec4f {
    let uv = in.uv;
    let uvw = vec3(uv, in.weight);
    var sum = textureSample(line, through, uv.x) + textureSample(plane, through, uv, vec2(-8, 7));
    sum += textureSample(volume, through, uvw, vec3(1)) + textureSample(cube, through, uvw);
    sum += textureSampleBias(plane, through, uv, in.weight) + textureSampleLevel(cube, through, uvw, 1.5);
    sum += textureSampleGrad(plane, through, uv, dpdxFine(uv), dpdyCoarse(uv), vec2(1, 2));
    sum += textureSampleBaseClampToEdge(plane, through, fwidth(uv)) + textureGather(2, cube, through, uvw);
    sum += textureSample(depth, through, uv) + textureSampleLevel(depths, through, uv, in.index, 1);
    sum += textureSampleCompare(depth_cube, comparing, uvw, 0.5);
    sum += textureSampleCompareLevel(depths, comparing, uv, n, 0.5, vec2(1));
    sum += textureGather(depth, through, uv) + textureGatherCompare(depths, comparing, uv, in.index, 0.5);
    return sum + vec4f(textureGather(1, layers, through, uv, n));
}

@fragment
fn offset_gathers(in: Between) -> @location(0) vec4f {
    return textureGather(0, plane, through, in.uv, vec2(-8, 7)) + textureGatherCompare(depth, comparing, in.uv, 0.5, vec2(1));
}

@fragment
fn cube_arrays(in: Between) -> @location(0) vec4f {
    return textureSample(cubes, through, in.at.xyz, in.index) + f32(textureNumLayers(cubes) + textureDimensions(cubes, n).y);
}

@fragment
fn loading(in: Between) -> @location(0) vec4u {
    let at = vec2i(in.at.xy);
    var sum = vec4u(textureLoad(layers, vec2u(at), in.index, n)) + textureLoad(samples, at, n);
    sum += vec4u(textureLoad(volume, vec3(n), in.index) + textureLoad(read_volume, vec3(at, 1)));
    sum += u32(textureLoad(depths, at, n, 0) + textureLoad(depth_samples, vec2(n), in.index));
    sum += textureDimensions(line, in.index) + textureDimensions(cube).x + textureDimensions(depths, n).y;
    sum += textureNumLevels(volume) + textureNumLayers(layers) + textureNumSamples(samples);
    return sum + textureDimensions(samples).x + textureDimensions(read_volume).z;
}

fn mark(image: texture_storage_2d_array<r32uint, read_write>, at: vec2i) {
    textureStore(image, at, n, textureLoad(image, at, n) + textureNumLayers(image));
}

@fragment
fn storing(in: Between) {
    mark(changed_layers, vec2i(in.at.xy));
    textureStore(written_line, n, in.at);
}

fn look(image: texture_2d<f32>, with_sampler: sampler) -> vec4f {
    return textureSampleLevel(image, with_sampler, vec2(0.5), 0);
}

fn choose(index: u32) -> vec4f {
    _ = planes[2];
    let colour = look(planes[index], samplers[index]) + look(plane, samplers[index]) + look(planes[1], through);
    textureStore(written_planes[index], textureDimensions(planes[index]), colour);
    return colour + textureLoad(planes[index], vec2(0), 0);
}

@fragment
fn uniform_indices() -> @location(0) vec4f {
    return choose(n);
}

@fragment
fn differing_indices(in: Between) -> @location(0) vec4f {
    return choose(u32(in.index));
}

struct Outputs {
    @builtin(frag_depth) depth: f32,
    @builtin(sample_mask) mask: u32,
    @location(0) count: i32,
}

fn leave() {
    discard;
}

@fragment
fn built_ins(@builtin(front_facing) front: bool, @builtin(sample_mask) mask: u32) -> Outputs {
    for (var i = 0u; i < mask; leave()) {
        i += n;
        if front { discard; }
    }
    return Outputs(f32(n), mask >> n, 1);
}

@fragment
fn each_sample(@builtin(sample_index) index: u32, @location(1) @interpolate(perspective, sample) at: f32) -> @location(0) f32 {
    return at * f32(index);
}
