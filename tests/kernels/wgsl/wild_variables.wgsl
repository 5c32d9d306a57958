// Writes function, private and workgroup variables at any index, and shows them with their neighbours.

struct Fenced { before: u32, list: array<u32, 4>, lanes: vec3u, after: u32, turn: mat2x2f }

@group(0) @binding(0) var<storage> indices: array<u32>;
@group(0) @binding(1) var<storage, read_write> seen: array<array<array<u32, 13>, 3>>;
var<private> own: Fenced;
var<workgroup> near: Fenced;

fn flat(f: Fenced) -> array<u32, 13> {
    let turn = vec4u(vec4(f.turn[0], f.turn[1]));
    return array(
        f.before, f.list[0], f.list[1], f.list[2], f.list[3], f.lanes.x, f.lanes.y, f.lanes.z, f.after,
        turn.x, turn.y, turn.z, turn.w,
    );
}

fn mark(list: ptr<function, array<u32, 4>>, i: u32) {
    list[i] = 1;
}

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) group: vec3u) {
    let i = indices[group.x];
    let signed = i32(i);
    var local: Fenced;
    mark(&local.list, i);
    local.lanes[signed] = local.list[signed] + 1;
    local.turn[i][signed] = 3;
    own.list[signed] = 1;
    own.lanes[i] = own.list[i] + 1;
    own.turn[signed][i] = 3;
    near.list[i] = 1;
    near.lanes[i] = near.list[signed] + 1;
    near.turn[signed][signed] = 3;
    workgroupBarrier();
    seen[group.x] = array(flat(local), flat(own), flat(near));
}
