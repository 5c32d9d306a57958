// A product of square matrices, in which each invocation keeps 4 x 4 sums.

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<immediate> n: u32;

var<workgroup> left: array<f32, 1024>;
var<workgroup> right: array<f32, 1024>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own: u32) {
    let column = own % 16 * 4;
    let row = own / 16 * 4;
    var sums: array<array<f32, 4>, 4>;
    for (var start = 0u; start < n; start += 16) {
        for (var i = own; i < 1024; i += 256) {
            left[i] = a[(group.y * 64 + i / 16) * n + start + i % 16];
            right[i] = b[(start + i / 64) * n + group.x * 64 + i % 64];
        }
        workgroupBarrier();
        for (var k = 0u; k < 16; k++) {
            var across: array<f32, 4>;
            for (var j = 0u; j < 4; j++) { across[j] = right[k * 64 + column + j]; }
            for (var i = 0u; i < 4; i++) {
                let down = left[(row + i) * 16 + k];
                for (var j = 0u; j < 4; j++) { sums[i][j] += down * across[j]; }
            }
        }
        workgroupBarrier();
    }
    for (var i = 0u; i < 4; i++) {
        for (var j = 0u; j < 4; j++) {
            out[(group.y * 64 + row + i) * n + group.x * 64 + column + j] = sums[i][j];
        }
    }
}
