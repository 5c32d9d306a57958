// Loops whose indices step through an array, and may leave it at either end or wrap round.

@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> marks: array<u32>;
@group(0) @binding(2) var<storage, read_write> sums: array<vec2u>;
struct Walk { number: u32, first: u32, end: u32, step: u32, factor: u32, offset: u32 }
var<immediate> walk: Walk;

@compute @workgroup_size(1)
fn main() {
    var sum = vec2(0u);
    var turns = 0;
    for (var i = walk.first; i < walk.end; i += walk.step) {
        sum.x = 3 * sum.x + input[i * walk.factor + walk.offset];
        marks[i + walk.offset] += 1;
        turns++;
        if turns == 50 { break; }
    }
    turns = 0;
    for (var i = i32(walk.first); i <= i32(walk.end); i += i32(walk.step)) {
        turns++;
        if turns > 50 { break; }
        if i % 3 == 0 { continue; }
        sum.y = 3 * sum.y + input[i32(walk.offset) + i];
    }
    sums[walk.number] = sum;
}
