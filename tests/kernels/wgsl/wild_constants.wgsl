// Reads a uniform buffer, the constants and plain values at any index.

struct Table { rows: array<vec4u, 3>, turn: mat3x2f, after: vec2u }

struct Constants { rows: mat3x4f, turn: mat3x2f, after: vec2u }

const LIST = array(5u, 6u, 7u);

@group(0) @binding(0) var<storage> indices: array<u32>;
@group(0) @binding(1) var<uniform> table: Table;
@group(0) @binding(2) var<storage, read_write> seen: array<array<u32, 8>>;
var<immediate> constants: Constants;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) group: vec3u) {
    let i = indices[group.x];
    let signed = i32(i);
    let rows = table.rows;
    let turn = table.turn;
    seen[group.x] = array(
        table.rows[i][signed], bitcast<u32>(table.turn[signed][i]),
        bitcast<u32>(constants.rows[signed][i]), bitcast<u32>(constants.turn[i][signed]),
        rows[i][i], bitcast<u32>(turn[i][i]), LIST[signed], vec3(i, 1, 2)[i],
    );
}
