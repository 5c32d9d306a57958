// A small machine: `break` leaves the switch, and `continue` goes on with the loop around it.

@group(0) @binding(0) var<storage> programs: array<array<i32, 12>>;
@group(0) @binding(1) var<storage, read_write> out: array<i32>;

const DOUBLE = 2;

fn run(index: u32) -> i32 {
    var value = 1;
    for (var at = 0; at < 12; at++) {
        switch programs[index][at] {
            case 0, 1: {
                value += 5;
            }
            case DOUBLE {
                value *= 2;
                continue;
            }
            case 3, default, 4: {
                value -= at;
            }
            case -1: {
                if value > 10 {
                    break;
                }
                value = -value;
            }
            case -2147483648: {
                switch u32(value) % 3u {
                    case 0u: { return value; }
                    case 1u: { continue; }
                    default: {}
                }
                value += 100;
            }
        }
        value ^= 1;
    }
    return value;
}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
    out[id.x] = run(id.x);
}
