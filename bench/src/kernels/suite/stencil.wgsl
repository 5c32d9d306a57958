// A blur of 3 x 3 on a square, whose edges repeat.

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<immediate> n: u32;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n || id.y >= n { return; }
    var sum = 0.0;
    for (var dy = -1; dy <= 1; dy++) {
        for (var dx = -1; dx <= 1; dx++) {
            let at = clamp(vec2i(id.xy) + vec2(dx, dy), vec2(0), vec2(i32(n) - 1));
            sum += a[u32(at.y) * n + u32(at.x)];
        }
    }
    out[id.y * n + id.x] = sum / 9;
}
