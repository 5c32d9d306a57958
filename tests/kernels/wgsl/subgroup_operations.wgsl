// Every subgroup operation: by all invocations, and in workgroup 1 by those whose input has its top bit set.

enable f16;
enable subgroups;
enable wgpu_f64;

alias T = i32;
override SIZE: u32;
struct Seen { place: vec4u, results: array<u32, 28> }
@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<Seen>;

@compute @workgroup_size(SIZE)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(num_subgroups) count: u32,
) {
    out[id.x].place = vec4(subgroup, lane, size, count);
    let word = input[id.x];
    if group.x == 1 && word >> 31 == 0 { return; }
    let value = T(word & 15);
    let factor = T(1 + u32(word % 11 == 0));
    let ballot = subgroupBallot(word % 3 == 0);
    let pair = subgroupAdd(vec2(value, factor));
    out[id.x].results = array(
        u32(subgroupElect()), u32(subgroupAll(word % 16 != 0)), u32(subgroupAny(word % 16 == 0)),
        ballot.x, ballot.y, ballot.z | ballot.w,
        u32(pair.x), u32(pair.y), u32(subgroupMul(factor)), u32(subgroupMin(value + 1)), u32(subgroupMax(value)),
        subgroupAnd(word | 0xfff0), subgroupOr(word & 0x8001), subgroupXor(word),
        u32(subgroupInclusiveAdd(value)), u32(subgroupExclusiveAdd(value)),
        u32(subgroupInclusiveMul(factor)), u32(subgroupExclusiveMul(factor)),
        u32(subgroupBroadcastFirst(value)), u32(subgroupBroadcast(value, 2)),
        u32(subgroupShuffle(value, (word >> 8) % size)), u32(subgroupShuffleXor(value, 3)),
        u32(subgroupShuffleUp(value, 1)), u32(subgroupShuffleDown(value, 2)),
        u32(quadBroadcast(value, 1)), u32(quadSwapX(value)), u32(quadSwapY(value)), u32(quadSwapDiagonal(value)),
    );
}
