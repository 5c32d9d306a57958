// The Mandelbrot set, by the share of 256 turns that each point lasts.

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<immediate> n: u32;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let c = vec2f(id.xy) / f32(n) * 3 - vec2(2, 1.5);
    var z = vec2(0.0);
    var turns = 0u;
    while turns < 256 && dot(z, z) < 4 {
        z = vec2(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
        turns++;
    }
    out[id.y * n + id.x] = f32(turns) / 256;
}
