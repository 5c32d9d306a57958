// Arrays with strides under 16 bytes, in uniform buffers that end in the middle of a row or a word, and in the constants.

enable f16;

@group(0) @binding(0) var<uniform> singles: array<f32, 7>;
@group(0) @binding(1) var<uniform> pairs: array<vec2f, 5>;
@group(0) @binding(2) var<uniform> halves: array<f16, 11>;
@group(0) @binding(3) var<storage, read_write> out: array<mat2x4f>;
var<immediate> few: array<f32, 3>;

@compute @workgroup_size(12)
fn main(@builtin(local_invocation_index) i: u32) {
    out[i] = mat2x4(
        vec4(singles[i], singles[6], pairs[i].y, few[i]),
        vec4f(vec4(halves[i], halves[10], halves[1], 0)),
    );
}
