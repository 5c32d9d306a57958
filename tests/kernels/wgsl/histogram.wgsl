// Counts bytes in workgroup memory, and then adds each group's counts to the whole.

@group(0) @binding(0) var<storage> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 256>;
var<workgroup> counts: array<atomic<u32>, 256>;

@compute @workgroup_size(64)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) lane: u32,
    @builtin(num_workgroups) groups: vec3u,
) {
    for (var i = id.x; i < arrayLength(&words); i += 64 * groups.x) {
        let bytes = unpack4xU8(words[i]);
        for (var k = 0; k < 4; k++) {
            atomicAdd(&counts[bytes[k]], 1u);
        }
    }
    workgroupBarrier();
    for (var bin = lane; bin < 256; bin += 64) {
        atomicAdd(&bins[bin], atomicLoad(&counts[bin]));
    }
}
