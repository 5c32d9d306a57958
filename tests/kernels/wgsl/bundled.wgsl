// Two kernels that take all that core passes to code: a list with an unused place, constants, images, a sampler, and a grid.
// `version-1.rhi` was built from this, and must not be built again.

@group(0) @binding(0) var<storage> spare: array<vec3u>;
@group(0) @binding(1) var<storage, read_write> counts: array<u32>;
var<immediate> scale: u32;

@compute @workgroup_size(4)
fn count(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    counts[id.x] += scale * groups.x + id.x;
}

@group(1) @binding(0) var picture: texture_2d<f32>;
@group(1) @binding(1) var between: sampler;
@group(2) @binding(0) var halved: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(1)
fn halve(@builtin(global_invocation_id) id: vec3u) {
    let at = (vec2f(id.xy) + 0.5) / vec2f(textureDimensions(halved));
    textureStore(halved, id.xy, textureSampleLevel(picture, between, at, 1));
}
