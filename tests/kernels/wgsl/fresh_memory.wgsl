// Each group finds zeros in workgroup memory and each invocation its own private variables, whatever ran before.

struct Mixed { flag: bool, pair: vec2f, count: atomic<u32>, list: array<i32, 70> }

@group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
var<workgroup> mixed: Mixed;
var<workgroup> basis: mat3x3f;
var<private> zeroed: array<u32, 5>;
var<private> preset = vec2(11u, 22u);

@compute @workgroup_size(35)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let found = u32(mixed.flag) + u32(mixed.pair.y) + atomicLoad(&mixed.count) + u32(basis[lane % 3].z);
    let listed = mixed.list[lane] | mixed.list[69 - lane];
    preset.y += id.x;
    out[id.x] = vec4(found, u32(listed), zeroed[lane % 5] + preset.x, preset.y);
    workgroupBarrier();

    zeroed = array(1, 1, 1, 1, 1);
    preset.x = 99;
    mixed.list[lane] = -1;
    mixed.list[69 - lane] = -1;
    atomicAdd(&mixed.count, 1u);
    if lane == 0 {
        mixed.flag = true;
        mixed.pair = vec2(5);
        basis = mat3x3f(vec3(1), vec3(2), vec3(3));
    }
    workgroupBarrier();
    // Reading it all back keeps a compiler from dropping the stores.
    let left = u32(mixed.flag) + u32(mixed.pair.y) + atomicLoad(&mixed.count) + u32(basis[lane % 3].z);
    out[id.x].w += 1000 * (left + u32(mixed.list[69 - lane] * mixed.list[lane]) + zeroed[lane % 5]);
}
