// A histogram of 256 bins for each workgroup's share of the floats.

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<immediate> n: u32;

var<workgroup> bins: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own: u32) {
    for (var i = own; i < n; i += 256) {
        atomicAdd(&bins[u32(a[group.x * n + i] * 256)], 1);
    }
    workgroupBarrier();
    out[group.x * 256 + own] = f32(atomicLoad(&bins[own]));
}
