// Matrices of several shapes, cut from two of 4 by 4. Each result is padded to that size.

@group(0) @binding(0) var<storage> inputs: array<array<mat4x4f, 2>>;
@group(0) @binding(1) var<storage, read_write> out: array<array<mat4x4f, 7>>;

fn columns(a: vec4f, b: vec4f) -> mat4x4f {
    return mat4x4(a, b, vec4f(), vec4f());
}

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) lane: u32) {
    let a = inputs[lane][0];
    let b = inputs[lane][1];
    let tall = mat2x3(a[0].xyz, a[1].xyz);
    let wide = mat3x2(b[0].x, b[0].y, b[1].x, b[1].y, b[2].x, b[2].y);
    let square = tall * wide;
    let small = wide * tall;
    let flipped = transpose(wide);
    var changed = a;
    changed[lane % 4] = b[0];
    changed[1][lane % 4] = 9;
    changed *= 2.0;
    let determinants = vec4(determinant(a), determinant(mat3x3(a[0].xyz, a[1].xyz, a[2].xyz)), determinant(small), 0);
    out[lane] = array(
        a * b,
        3 * (a + b) - transpose(b) * 0.5,
        mat4x4(a * b[0], b[0] * a, vec4(tall * b[0].xy, 0), vec4(b[0].xyz * tall, 0, 0)),
        mat4x4(vec4(square[0], 0), vec4(square[1], 0), vec4(square[2], 0), vec4(small[0], small[1])),
        columns(vec4(flipped[0], 0), vec4(flipped[1], 0)),
        changed,
        columns(determinants, mat4x4f()[lane % 4]),
    );
}
