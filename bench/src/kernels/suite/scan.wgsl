// The running sums of each 256 floats, by Hillis and Steele's method.

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<immediate> n: u32;

const SIZE = 256u;
var<workgroup> partial: array<f32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) own: u32) {
    var sum = a[id.x];
    partial[own] = sum;
    for (var step = 1u; step < SIZE; step <<= 1) {
        workgroupBarrier();
        if own >= step { sum += partial[own - step]; }
        workgroupBarrier();
        partial[own] = sum;
    }
    out[id.x] = sum;
}
