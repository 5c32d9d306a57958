// Operands run from left to right, `&&` and `||` stop early, and a loaded value does not change afterwards.

@group(0) @binding(0) var<storage, read_write> out: array<array<u32, 8>>;
var<private> trace: u32;

fn note(digit: u32) -> u32 {
    trace = 10 * trace + digit;
    return digit;
}

fn test(digit: u32, answer: bool) -> bool {
    _ = note(digit);
    return answer;
}

fn take() -> u32 {
    let all = trace;
    trace = 0;
    return all;
}

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) lane: u32) {
    let bit = (vec3(lane) & vec3(1, 2, 4)) != vec3(0);
    let row = &out[lane];
    _ = (test(1, bit.x) && test(2, bit.y)) || test(3, bit.z);
    row[0] = take();
    _ = (test(1, bit.x) & test(2, bit.y)) | test(3, bit.z);
    row[1] = take();
    _ = select(note(1), note(2), test(3, bit.x)) + vec2(note(4), note(5)).x;
    row[2] = take();

    var list = array(10u, 20u, 30u);
    list[note(1)] += note(2);
    row[3] = take();
    row[4] = list[1];

    trace = lane;
    row[5] = trace + note(1) + trace;
    let copy = list;
    list[lane % 3] = 0;
    row[6] = copy[lane % 3];
    let old = row[6];
    row[6] += 1;
    row[7] = old;
}
