// The softmax of each row, with a workgroup for each.

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<immediate> n: u32;

const SIZE = 128u;
var<workgroup> partial: array<f32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own: u32) {
    let row = group.x * n;
    var most = -3e38f;
    for (var i = own; i < n; i += SIZE) { most = max(most, a[row + i]); }
    partial[own] = most;
    workgroupBarrier();
    for (var step = SIZE / 2; step > 0; step >>= 1) {
        if own < step { partial[own] = max(partial[own], partial[own + step]); }
        workgroupBarrier();
    }
    most = partial[0];
    workgroupBarrier();
    var sum = 0.0;
    for (var i = own; i < n; i += SIZE) {
        let weight = exp(a[row + i] - most);
        out[row + i] = weight;
        sum += weight;
    }
    partial[own] = sum;
    workgroupBarrier();
    for (var step = SIZE / 2; step > 0; step >>= 1) {
        if own < step { partial[own] += partial[own + step]; }
        workgroupBarrier();
    }
    for (var i = own; i < n; i += SIZE) { out[row + i] /= partial[0]; }
}
