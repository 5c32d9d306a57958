// Culling, and drawing what is left. Each view has its own part of the buffers of group 0.
enable draw_index, wgpu_binding_array;

struct Object { center: vec3f, size: f32, turn: f32, material: u32, first_index: u32, indices: u32 }
struct View { clip_from_world: mat4x4f, sun_from_world: mat4x4f, eye: vec4f, to_sun: vec4f }
struct Draw { indices: u32, instances: u32, first_index: u32, base_vertex: i32, first_instance: u32 }

@group(0) @binding(0) var<uniform> view: View;
@group(0) @binding(1) var<storage> objects: array<Object>;
// The object of each draw. Culling writes it, and the vertex shader reads it.
@group(0) @binding(2) var<storage, read_write> kept: array<u32>;
@group(0) @binding(2) var<storage> drawn: array<u32>;
@group(0) @binding(3) var<storage, read_write> draws: array<Draw>;
@group(0) @binding(4) var<storage, read_write> count: atomic<u32>;
var<immediate> culls: u32;

fn is_in_view(object: Object) -> bool {
    let rows = transpose(view.clip_from_world);
    let planes = array(rows[3] + rows[0], rows[3] - rows[0], rows[3] + rows[1], rows[3] - rows[1], rows[3] - rows[2]);
    for (var side = 0; side < 5; side++) {
        if dot(planes[side], vec4(object.center, 1)) < -sqrt(3.0) * object.size * length(planes[side].xyz) {
            return false;
        }
    }
    return true;
}

@compute @workgroup_size(64)
fn cull(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&objects) && (culls == 0 || is_in_view(objects[id.x])) {
        let draw = atomicAdd(&count, 1);
        kept[draw] = id.x;
        draws[draw] = Draw(objects[id.x].indices, 1, objects[id.x].first_index, 0, 0);
    }
}

struct Vertex {
    @builtin(position) clip: vec4f,
    @location(0) world: vec3f,
    @location(1) normal: vec3f,
    @location(2) uv: vec2f,
    @location(3) @interpolate(flat) material: u32,
}

fn turned(object: Object, v: vec3f) -> vec3f {
    return vec3(v.x * cos(object.turn) + v.z * sin(object.turn), v.y, v.z * cos(object.turn) - v.x * sin(object.turn));
}

@vertex
fn place_caster(@builtin(draw_index) draw: u32, @location(0) at: vec3f) -> @builtin(position) vec4f {
    let object = objects[drawn[draw]];
    return view.clip_from_world * vec4(object.center + object.size * turned(object, at), 1);
}

@vertex
fn place(@builtin(draw_index) draw: u32, @location(0) at: vec3f, @location(1) normal: vec3f, @location(2) uv: vec2f) -> Vertex {
    let object = objects[drawn[draw]];
    let world = object.center + object.size * turned(object, at);
    return Vertex(view.clip_from_world * vec4(world, 1), world, turned(object, normal), uv, object.material);
}

@group(1) @binding(0) var shadow_map: texture_depth_2d;
@group(1) @binding(1) var comparing: sampler_comparison;
@group(1) @binding(2) var repeating: sampler;
@group(1) @binding(3) var materials: binding_array<texture_2d<f32>>;

override sky_red: f32;
override sky_green: f32;
override sky_blue: f32;

fn sunlight(world: vec3f) -> f32 {
    let at = (view.sun_from_world * vec4(world, 1)).xyz;
    let uv = at.xy * vec2(0.5, -0.5) + 0.5;
    var lit = 0.0;
    for (var tap = 0u; tap < 4; tap++) {
        let offset = (vec2f(vec2(tap % 2, tap / 2)) - 0.5) / vec2f(textureDimensions(shadow_map));
        lit += textureSampleCompareLevel(shadow_map, comparing, uv + offset, at.z) / 4;
    }
    return mix(1, lit, view.to_sun.w * f32(all(abs(at.xy) < vec2(1)) && at.z < 1));
}

@fragment
fn shade(vertex: Vertex) -> @location(0) vec4f {
    let albedo = textureSample(materials[vertex.material], repeating, vertex.uv).rgb;
    let normal = normalize(vertex.normal);
    let to_eye = view.eye.xyz - vertex.world;
    let sky = vec3(sky_red, sky_green, sky_blue);
    let gloss = pow(max(dot(normal, normalize(normalize(to_eye) + view.to_sun.xyz)), 0), 60);
    let sun = vec3(2.6, 2.2, 1.7) * max(dot(normal, view.to_sun.xyz), 0) * sunlight(vertex.world + 0.04 * normal);
    let color = sun * (albedo + gloss) + albedo * sky * (0.22 + 0.1 * normal.y);
    return vec4(mix(color, sky, smoothstep(14, 80, length(to_eye))), 1);
}
