// A product of square matrices, with tiles in workgroup memory.

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<immediate> n: u32;

const TILE = 16u;
var<workgroup> left: array<array<f32, TILE>, TILE>;
var<workgroup> right: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) own: vec3u) {
    var sum = 0.0;
    for (var start = 0u; start < n; start += TILE) {
        left[own.y][own.x] = a[id.y * n + start + own.x];
        right[own.y][own.x] = b[(start + own.y) * n + id.x];
        workgroupBarrier();
        for (var k = 0u; k < TILE; k++) {
            sum += left[own.y][k] * right[k][own.x];
        }
        workgroupBarrier();
    }
    out[id.y * n + id.x] = sum;
}
