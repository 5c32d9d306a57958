// Kahan's sum, of terms and of products. Each is far too small to change a plain sum.

@group(0) @binding(0) var<storage> terms: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: vec2f;

@compute @workgroup_size(1)
fn main() {
    var sum = vec2(1.0);
    var lost = vec2(0.0);
    for (var i = 0u; i < arrayLength(&terms); i++) {
        let term = vec2(terms[i] - lost.x, terms[i] * 2 - lost.y);
        let next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    sums = sum;
}
