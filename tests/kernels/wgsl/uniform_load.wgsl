// `workgroupUniformLoad` makes a value fit to decide about barriers. Groups leave after different numbers of turns.

struct Progress { left: u32, leader: u32 }

@group(0) @binding(0) var<storage> starts: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
var<workgroup> progress: Progress;

@compute @workgroup_size(20)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    if lane == 19 {
        progress.left = starts[group.x];
    }
    var sum = 0u;
    loop {
        let now = workgroupUniformLoad(&progress);
        if now.left == 0 {
            break;
        }
        sum += now.left * lane + now.leader;
        if lane == now.leader {
            progress = Progress(now.left / 2, (lane + 7) % 20);
        }
    }
    out[20 * group.x + lane] = sum;
}
