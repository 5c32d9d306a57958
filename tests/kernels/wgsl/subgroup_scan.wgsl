// The running sums of each workgroup's words: first within subgroups, and then across them.

enable subgroups;

const SIZE = 128u;
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
var<workgroup> totals: array<u32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) size: u32,
) {
    let at = group.x * SIZE + subgroup * size + lane;
    var sum = subgroupInclusiveAdd(words[at]);
    if lane == size - 1 { totals[subgroup] = sum; }
    workgroupBarrier();
    var before = 0u;
    for (var other = lane; other < subgroup; other += size) { before += totals[other]; }
    words[at] = sum + subgroupAdd(before);
}
