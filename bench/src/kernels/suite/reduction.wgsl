// The sum of each 512 floats, by a tree in workgroup memory.

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<immediate> n: u32;

const SIZE = 256u;
var<workgroup> partial: array<f32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own: u32) {
    let i = group.x * 2 * SIZE + own;
    partial[own] = a[i] + a[i + SIZE];
    workgroupBarrier();
    for (var step = SIZE / 2; step > 0; step >>= 1) {
        if own < step { partial[own] += partial[own + step]; }
        workgroupBarrier();
    }
    if own == 0 { out[group.x] = partial[0]; }
}
