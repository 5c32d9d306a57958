// All 128 bytes of constants, in WGSL's layout.

struct Constants {
    count: u32,                  //   0
    axis: vec3i,                 //  16
    scale: f32,                  //  28
    turn: mat2x2f,               //  32
    rows: mat4x4f,               //  48
    last: vec4u,                 // 112
}

@group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
var<immediate> constants: Constants;

@compute @workgroup_size(1)
fn main() {
    out[0] = vec4(bitcast<vec3u>(constants.axis), constants.count);
    out[1] = bitcast<vec4u>(vec4(constants.turn[1], constants.turn[0].y, constants.scale));
    out[2] = bitcast<vec4u>(constants.rows[0]);
    out[3] = constants.last.wzyx;
}
