// Subgroup operations after some invocations have left a turn, a loop, a case, a function or the kernel.

enable subgroups;
diagnostic(off, subgroup_uniformity);

@group(0) @binding(0) var<storage> input: array<u32>;
struct Seen { place: vec4u, results: array<u32, 12> }
@group(0) @binding(1) var<storage, read_write> out: array<Seen>;

fn counted(word: u32) -> u32 {
    if word % 2 == 0 {
        if word % 3 == 0 { return subgroupAdd(1u); }
    }
    return 100 + subgroupAdd(1u);
}

@compute @workgroup_size(20, 4)
fn main(
    @builtin(local_invocation_index) own: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let word = input[own];
    let seen = &out[own].results;
    out[own].place = vec4(subgroup, lane, 0, 0);
    for (var turn = 0u; turn < 4; turn++) {
        if ((word >> (2 * turn)) & 3) == 0 { continue; }
        seen[2 * turn] = subgroupInclusiveAdd(1u);
        if ((word >> (8 + 2 * turn)) & 3) == 0 { break; }
        seen[2 * turn + 1] = subgroupAdd(word & 15);
    }
    seen[8] = subgroupAdd(1u);
    seen[9] = counted(word);
    switch word % 5 {
        case 0 { return; }
        case 1 { seen[10] = subgroupExclusiveAdd(1u); }
        default {}
    }
    seen[11] = subgroupAdd(1u);
}
