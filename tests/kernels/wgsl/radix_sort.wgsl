// One stable pass over four bits of the keys, by one group. Passes go to and fro between the halves of `keys`.

const LANES = 32u;
const DIGITS = 16u;

@group(0) @binding(0) var<storage, read_write> keys: array<u32>;
var<immediate> digit_index: u32;
var<workgroup> counts: array<array<u32, LANES>, DIGITS>;
var<workgroup> totals: array<u32, DIGITS>;

fn digit_of(key: u32) -> u32 {
    return extractBits(key, 4 * digit_index, 4);
}

@compute @workgroup_size(LANES)
fn main(@builtin(local_invocation_index) lane: u32) {
    let count = arrayLength(&keys) / 2;
    let source = count * (digit_index % 2);
    let share = (count + LANES - 1) / LANES;
    let first = min(lane * share, count);
    let last = min(first + share, count);

    for (var i = first; i < last; i++) {
        counts[digit_of(keys[source + i])][lane]++;
    }
    workgroupBarrier();
    if lane < DIGITS {
        for (var other = 0u; other < LANES; other++) {
            let own = counts[lane][other];
            counts[lane][other] = totals[lane];
            totals[lane] += own;
        }
    }
    workgroupBarrier();

    var next: array<u32, DIGITS>;
    var smaller = 0u;
    for (var digit = 0u; digit < DIGITS; digit++) {
        next[digit] = smaller + counts[digit][lane];
        smaller += totals[digit];
    }
    for (var i = first; i < last; i++) {
        let key = keys[source + i];
        let place = &next[digit_of(key)];
        keys[count - source + *place] = key;
        *place += 1;
    }
}
