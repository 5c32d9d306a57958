// Every built-in input, on a grid with three different sides, as arguments and in a struct.

struct Place {
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) lane: u32,
    @builtin(num_workgroups) groups: vec3u,
}

@group(0) @binding(0) var<storage, read_write> out: array<array<vec4u, 3>>;

@compute @workgroup_size(5, 3, 2)
fn main(@builtin(global_invocation_id) id: vec3u, place: Place, @builtin(local_invocation_id) own: vec3u) {
    let group = place.group.x + place.groups.x * (place.group.y + place.groups.y * place.group.z);
    out[30 * group + place.lane] =
        array(vec4(id, place.groups.x), vec4(own, place.groups.y), vec4(place.group, place.groups.z));
}
