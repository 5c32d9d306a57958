// Each row over its root mean square, times a weight for each column.

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<immediate> n: u32;

const SIZE = 256u;
var<workgroup> partial: array<f32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own: u32) {
    let row = group.x * n;
    var sum = 0.0;
    for (var i = own; i < n; i += SIZE) { sum += a[row + i] * a[row + i]; }
    partial[own] = sum;
    workgroupBarrier();
    for (var step = SIZE / 2; step > 0; step >>= 1) {
        if own < step { partial[own] += partial[own + step]; }
        workgroupBarrier();
    }
    let scale = inverseSqrt(partial[0] / f32(n) + 1e-6);
    for (var i = own; i < n; i += SIZE) { out[row + i] = a[row + i] * scale * b[i]; }
}
