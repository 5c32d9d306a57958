// Reads and writes at indices that follow from the invocation's place, of which some leave their arrays.

override WIDTH: u32;
override HEIGHT: u32;

@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> spread: array<u32>;
@group(0) @binding(2) var<storage, read_write> quads: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> back: array<u32, 90>;

var<private> sum: u32;

fn add(index: u32) {
    sum = 3 * sum + input[index];
}

@compute @workgroup_size(WIDTH, HEIGHT)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) own: vec3u) {
    let i = (group.x * HEIGHT + own.y) * WIDTH + own.x;
    add(i);
    add(2 * i + 1);
    add(4 * i + 3);
    add(100 - i);
    add(i / 4);
    add(i % 8 + 9 * own.y);
    add(9 * i);
    add(i - 3);
    add(input[i] % 300);
    spread[3 * i + 1] = sum;
    if sum % 3 != 0 {
        quads[i] = vec4(sum, i, own.xy);
        back[100 - i] = sum;
    }
}
