// The mean of each 3 x 3 pixels, rounded down. Past the frame's border, the border repeats.
@group(0) @binding(0) var<storage> sharp: array<u32>;
@group(0) @binding(1) var<storage, read_write> blurred: array<u32>;
var<immediate> extent: vec2u;

@compute @workgroup_size(32, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= extent) { return; }
    var sum = vec4u();
    for (var i = 0; i < 9; i++) {
        let at = vec2u(clamp(vec2i(id.xy) + vec2(i % 3, i / 3) - 1, vec2(0), vec2i(extent) - 1));
        sum += unpack4xU8(sharp[at.y * extent.x + at.x]);
    }
    blurred[id.y * extent.x + id.x] = pack4xU8(sum / 9);
}
