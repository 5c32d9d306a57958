// Every atomic function, in storage and workgroup memory. The suite changes the type.

alias T = i32;

struct Cells { shared_by_all: array<atomic<T>, 7>, own: array<atomic<T>> }

@group(0) @binding(0) var<storage> values: array<T>;
@group(0) @binding(1) var<storage, read_write> cells: Cells;
@group(0) @binding(2) var<storage, read_write> of_groups: array<array<T, 7>>;
@group(0) @binding(3) var<storage, read_write> returned: array<array<T, 9>>;
var<workgroup> near: array<atomic<T>, 7>;

@compute @workgroup_size(32)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) lane: u32,
    @builtin(workgroup_id) group: vec3u,
) {
    let value = values[id.x];
    let bit = T(1) << (id.x % 29);
    atomicAdd(&cells.shared_by_all[0], value);
    atomicSub(&cells.shared_by_all[1], value);
    atomicMin(&cells.shared_by_all[2], value);
    atomicMax(&cells.shared_by_all[3], value);
    atomicAnd(&cells.shared_by_all[4], ~bit);
    atomicOr(&cells.shared_by_all[5], bit);
    atomicXor(&cells.shared_by_all[6], value);

    if lane < 7 {
        atomicStore(&near[lane], values[lane]);
    }
    workgroupBarrier();
    atomicAdd(&near[0], value);
    atomicSub(&near[1], value);
    atomicMin(&near[2], value);
    atomicMax(&near[3], value);
    atomicAnd(&near[4], ~bit);
    atomicOr(&near[5], bit);
    atomicXor(&near[6], value);
    workgroupBarrier();
    if lane < 7 {
        of_groups[group.x][lane] = atomicLoad(&near[lane]);
    }

    // Each returns what the one before it has left.
    let own = &cells.own[id.x];
    atomicStore(own, value);
    returned[id.x] = array(
        atomicAdd(own, value), atomicSub(own, bit), atomicMin(own, value), atomicMax(own, bit), atomicXor(own, value),
        atomicOr(own, bit), atomicAnd(own, value), atomicExchange(own, bit), atomicLoad(own),
    );
}
