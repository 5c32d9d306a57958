// Counts at any index.

@group(0) @binding(0) var<storage> indices: array<u32>;
@group(0) @binding(1) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(2) var<storage, read_write> of_group: array<u32, 5>;
var<workgroup> near: array<atomic<u32>, 5>;

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) lane: u32) {
    if lane < arrayLength(&indices) {
        let i = indices[lane];
        atomicAdd(&counts[i], 1u);
        atomicAdd(&counts[i32(i)], 100u);
        atomicAdd(&near[i], 1u);
        _ = atomicCompareExchangeWeak(&counts[i], 0xffffffffu, atomicLoad(&near[i32(i)]));
    }
    workgroupBarrier();
    if lane < 5 {
        of_group[lane] = atomicLoad(&near[lane]);
    }
}
