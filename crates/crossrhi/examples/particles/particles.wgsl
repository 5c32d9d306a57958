struct Particle { position: vec2f, velocity: vec2f }

@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;

// For `advance`, the time that passes. For `corner`, how much wider than high the window is.
var<immediate> scale: f32;

// Each particle orbits a soft mass at the origin.
@compute @workgroup_size(64)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    var particle = particles[id.x];
    let soft = dot(particle.position, particle.position) + 0.02;
    particle.velocity -= particle.position * (0.1 * scale / (soft * sqrt(soft)));
    particle.position += particle.velocity * scale;
    particles[id.x] = particle;
}

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) offset: vec2f,
    @location(1) color: vec3f,
}

@vertex
fn corner(@builtin(vertex_index) index: u32, @location(0) particle: vec4f) -> Corner {
    let offset = vec2f(f32(index & 1), f32(index >> 1)) * 2 - 1;
    let position = (particle.xy + offset * 0.008) / vec2f(scale, 1);
    let color = mix(vec3f(0.03, 0.08, 0.3), vec3f(0.3, 0.12, 0.03), smoothstep(0.3, 0.55, length(particle.zw)));
    return Corner(vec4f(position, 0, 1), offset, color);
}

@fragment
fn glow(corner: Corner) -> @location(0) vec4f {
    return vec4f(corner.color * max(1 - dot(corner.offset, corner.offset), 0), 1);
}
