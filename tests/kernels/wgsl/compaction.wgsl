// Keeps the multiples of three, in any order.

struct Kept { count: atomic<u32>, values: array<u32> }

@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> kept: Kept;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&values) && values[id.x] % 3 == 0 {
        kept.values[atomicAdd(&kept.count, 1u)] = values[id.x];
    }
}
