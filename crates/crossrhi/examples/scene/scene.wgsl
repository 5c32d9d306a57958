// Boxes on a grid, lit by one sun and fading into the sky.

struct Camera { eye: vec3f, aspect: f32, focus: vec3f, zoom: f32 }
var<immediate> camera: Camera;

@group(0) @binding(0) var tiles: texture_2d<f32>;
@group(0) @binding(1) var smoothly: sampler;

const SUN = vec3f(0.48, 0.8, 0.36);
const SKY = vec3f(0.55, 0.7, 0.9);
const NEAR = 0.5;

struct Vertex {
    @builtin(position) clip: vec4f,
    @location(0) uv: vec2f,
    @location(1) light: vec3f,
    @location(2) depth: f32,
}

@vertex
fn place(
    @location(0) corner: vec3f,
    @location(1) normal: vec3f,
    @location(2) ground_and_height: vec3f,
    @location(3) tint: vec4f,
) -> Vertex {
    let local = corner * vec3f(0.8, ground_and_height.z, 0.8);
    let ray = local + vec3f(ground_and_height.x, 0, ground_and_height.y) - camera.eye;
    let forward = normalize(camera.focus - camera.eye);
    let right = normalize(cross(forward, vec3f(0, 1, 0)));
    let seen = vec3f(dot(ray, right), dot(ray, cross(right, forward)), dot(ray, forward));

    // The depth falls from 1 at the near plane to 0 at the horizon, which suits floats best.
    let clip = vec4f(seen.xy * camera.zoom / vec2f(camera.aspect, 1), NEAR, seen.z);
    let uv = select(vec2f(local.x + local.z, local.y), local.xz, normal.y != 0) / 0.8;
    return Vertex(clip, uv, tint.rgb * (0.25 + 0.85 * max(dot(normal, SUN), 0)), seen.z);
}

@fragment
fn shade(vertex: Vertex) -> @location(0) vec4f {
    let lit = textureSample(tiles, smoothly, vertex.uv).rgb * vertex.light;
    return vec4f(mix(lit, SKY, smoothstep(12, 50, vertex.depth)), 1);
}
