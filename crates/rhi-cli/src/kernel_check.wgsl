// Scrambles words, reverses those of each group through workgroup memory, and sums them all.

struct Results { sum: atomic<u32>, words: array<u32> }

@group(0) @binding(0) var<storage> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> results: Results;
var<immediate> factor: u32;
var<workgroup> near: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    near[lane] = (words[id.x] ^ (words[id.x] >> 15)) * factor;
    workgroupBarrier();
    results.words[id.x] = near[63 - lane];
    atomicAdd(&results.sum, near[lane]);
}
