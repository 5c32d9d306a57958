// The pull of all bodies on each, with the bodies shared a tile at a time.

struct Body { position: vec3f, mass: f32 }

@group(0) @binding(0) var<storage> bodies: array<Body>;
@group(0) @binding(1) var<storage, read_write> pulls: array<vec4f>;
var<immediate> softening: f32;
var<workgroup> tile: array<Body, 32>;

fn pull(on: vec3f, other: Body) -> vec4f {
    let towards = other.position - on;
    let nearness = inverseSqrt(dot(towards, towards) + softening);
    return other.mass * nearness * vec4(towards * nearness * nearness, -1);
}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let count = arrayLength(&bodies);
    let position = bodies[min(id.x, count - 1)].position;
    var sum = vec4f();
    for (var start = 0u; start < count; start += 32) {
        tile[lane] = Body();
        if start + lane < count {
            tile[lane] = bodies[start + lane];
        }
        workgroupBarrier();
        for (var k = 0; k < 32; k++) {
            sum += pull(position, tile[k]);
        }
        workgroupBarrier();
    }
    if id.x < count {
        pulls[id.x] = sum;
    }
}
