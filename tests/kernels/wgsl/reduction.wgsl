// Each group sums its part of `values` by halving a tree in workgroup memory.

const SIZE = 128u;

@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
var<workgroup> tree: array<u32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    let i = group.x * SIZE + lane;
    if i < arrayLength(&values) {
        tree[lane] = values[i];
    }
    for (var reach = SIZE / 2; reach > 0; reach /= 2) {
        workgroupBarrier();
        if lane < reach {
            tree[lane] += tree[lane + reach];
        }
    }
    if lane == 0 {
        sums[group.x] = tree[0];
    }
}
