// Each group sorts 64 keys where they lie, with only storage barriers between the steps.

@group(0) @binding(0) var<storage, read_write> keys: array<i32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    for (var run = 2u; run <= 64; run *= 2) {
        for (var reach = run / 2; reach > 0; reach /= 2) {
            let own = keys[id.x];
            let other = keys[id.x ^ reach];
            storageBarrier();
            let keeps_less = ((lane & run) == 0) == ((lane & reach) == 0);
            keys[id.x] = select(max(own, other), min(own, other), keeps_less);
            storageBarrier();
        }
    }
}
