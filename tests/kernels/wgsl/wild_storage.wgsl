// Reads and writes storage buffers at any index.

struct Nested { head: u32, fixed: array<u32, 3>, after: u32, rows: array<array<vec2u, 2>> }

@group(0) @binding(0) var<storage> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;
@group(0) @binding(2) var<storage, read_write> nested: Nested;
@group(0) @binding(3) var<storage, read_write> seen: array<vec4u>;

struct Turn { number: u32, index: u32 }
var<immediate> turn: Turn;

@compute @workgroup_size(1)
fn main() {
    let i = turn.index;
    let signed = i32(i);
    seen[turn.number] = vec4(source[i], source[signed], nested.fixed[signed], nested.rows[i][signed][i]);
    words[i] += 1;
    words[signed] += 100;
    nested.fixed[i] += 1;
    nested.rows[signed][i][signed] += 1;
}
