@group(0) @binding(0) var<storage, read_write> values: array<u32>;

@compute @workgroup_size(4)
fn twice(@builtin(global_invocation_id) id: vec3u) {
    values[id.x] *= 2;
}
