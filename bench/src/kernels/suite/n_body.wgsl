// The pull of all bodies on each. A body is a place and a mass.

@group(0) @binding(0) var<storage> a: array<vec4f>;
@group(0) @binding(1) var<storage> b: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;
var<immediate> n: u32;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let here = a[id.x].xyz;
    var pull = vec3(0.0);
    for (var other = 0u; other < n; other++) {
        let way = a[other].xyz - here;
        let nearness = inverseSqrt(dot(way, way) + 0.01);
        pull += way * (a[other].w * nearness * nearness * nearness);
    }
    out[id.x] = vec4(pull, 0);
}
