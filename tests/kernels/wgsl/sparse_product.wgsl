// y = m * x, for a matrix in compressed rows. Neighbouring invocations loop for different lengths.

struct Entry { column: u32, value: i32 }

@group(1) @binding(0) var<storage, read_write> y: array<i32>;
@group(0) @binding(7) var<storage> x: array<i32>;
@group(0) @binding(3) var<storage> entries: array<Entry>;
@group(0) @binding(1) var<storage> starts: array<u32>;

@compute @workgroup_size(48)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&y) {
        return;
    }
    var sum = 0;
    for (var i = starts[id.x]; i < starts[id.x + 1]; i++) {
        sum += entries[i].value * x[entries[i].column];
    }
    y[id.x] = sum;
}
