// Values, arguments and pointers live on across barriers in nested calls, loops and switches.

@group(0) @binding(0) var<storage, read_write> out: array<vec2u>;
var<immediate> turns: u32;
var<workgroup> ring: array<u32, 24>;
var<private> passes: u32;

fn from_neighbour(lane: u32, value: u32) -> u32 {
    ring[lane] = value;
    workgroupBarrier();
    let received = ring[(lane + 1) % 24];
    workgroupBarrier();
    passes++;
    return received;
}

fn add_two_away(lane: u32, sum: ptr<function, u32>) {
    *sum += from_neighbour(lane, from_neighbour(lane, *sum));
}

@compute @workgroup_size(24)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    let early = 1000 * lane;
    var values = array(lane * lane + group.x, 0);
    for (var turn = 0u; turn < turns + group.x; turn++) {
        switch turn % 3 {
            case 0: {
                add_two_away(lane, &values[0]);
            }
            case 1: {
                values[0] = 3 * values[0] + from_neighbour(lane, turn + lane);
                continue;
            }
            default: {}
        }
        values[0] ^= turn;
    }
    out[24 * group.x + lane] = vec2(values[0], early + passes);
}
