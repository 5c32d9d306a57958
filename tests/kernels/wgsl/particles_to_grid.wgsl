// The first step of the material point method: each particle adds its mass and momentum to the nine nodes around it.

const SIDE = 8;
struct Particle { place: vec2f, velocity: vec2f }
struct Node { mass: atomic<f32>, momentum: array<atomic<f32>, 2> }
@group(0) @binding(0) var<storage> particles: array<Particle>;
@group(0) @binding(1) var<storage, read_write> grid: array<Node>;
@group(0) @binding(2) var<storage, read_write> of_groups: array<vec4f>;
var<workgroup> speed: atomic<f32>;
var<workgroup> own: array<atomic<f32>, 32>;

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let particle = particles[id.x];
    let base = vec2i(particle.place - 0.5);
    let f = particle.place - vec2f(base);
    let weights = array(0.5 * (1.5 - f) * (1.5 - f), 0.75 - (f - 1) * (f - 1), 0.5 * (f - 0.5) * (f - 0.5));
    for (var k = 0; k < 9; k++) {
        let weight = weights[k % 3].x * weights[k / 3].y;
        let node = &grid[(base.y + k / 3) * SIDE + base.x + k % 3];
        atomicAdd(&node.mass, weight);
        atomicAdd(&node.momentum[0], weight * particle.velocity.x);
        atomicSub(&node.momentum[1], -weight * particle.velocity.y);
    }
    // Out of range, so it adds nothing.
    atomicAdd(&grid[id.x + 1000].mass, 1);

    atomicAdd(&speed, particle.velocity.x);
    atomicStore(&own[lane], 1.5);
    let olds = vec2(atomicExchange(&own[lane], 4), atomicSub(&own[lane], 0.25));
    let total = workgroupUniformLoad(&speed);
    if lane == 0 { of_groups[id.x / 32] = vec4(total, olds, atomicLoad(&own[0])); }
}
