// An inclusive scan in place. Phase 0 scans each group's part, and phase 1 adds the parts before it.

const SIZE = 64u;

@group(0) @binding(0) var<storage, read_write> values: array<i32>;
@group(0) @binding(1) var<storage, read_write> totals: array<i32>;
var<immediate> phase: u32;
var<workgroup> partial: array<i32, SIZE>;

fn scan(lane: u32, own: i32) -> i32 {
    var sum = own;
    for (var reach = 1u; reach < SIZE; reach <<= 1) {
        partial[lane] = sum;
        workgroupBarrier();
        if lane >= reach {
            sum += partial[lane - reach];
        }
        workgroupBarrier();
    }
    return sum;
}

@compute @workgroup_size(SIZE)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    let i = group.x * SIZE + lane;
    let inside = i < arrayLength(&values);
    var value = 0;
    if inside {
        value = values[i];
    }
    if phase == 0 {
        value = scan(lane, value);
        if lane == SIZE - 1 {
            totals[group.x] = value;
        }
    } else {
        for (var earlier = 0u; earlier < group.x; earlier++) {
            value += totals[earlier];
        }
    }
    if inside {
        values[i] = value;
    }
}
