// A matrix of f16 times a vector, with a workgroup for each row.

enable f16;

@group(0) @binding(0) var<storage> a: array<f16>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<immediate> n: u32;

const SIZE = 64u;
var<workgroup> partial: array<f32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own: u32) {
    var sum = 0.0;
    for (var i = own; i < n; i += SIZE) { sum += f32(a[group.x * n + i]) * b[i]; }
    partial[own] = sum;
    workgroupBarrier();
    for (var step = SIZE / 2; step > 0; step >>= 1) {
        if own < step { partial[own] += partial[own + step]; }
        workgroupBarrier();
    }
    if own == 0 { out[group.x] = partial[0]; }
}
