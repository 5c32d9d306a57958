// From the scene's light to a display's values.

var<immediate> exposure: f32;
@group(0) @binding(0) var scene: texture_2d<f32>;

@vertex
fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
    return vec4(array(vec2f(-1, -1), vec2f(3, -1), vec2f(-1, 3))[corner], 0, 1);
}

@fragment
fn tone(@builtin(position) at: vec4f) -> @location(0) vec4f {
    let linear = 1 - exp(-1.4 * exposure * textureLoad(scene, vec2u(at.xy), 0).rgb);
    return vec4(select(1.055 * pow(linear, vec3(1 / 2.4)) - 0.055, 12.92 * linear, linear < vec3(0.0031308)), 1);
}
