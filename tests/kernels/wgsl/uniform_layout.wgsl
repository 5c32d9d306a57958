// A uniform buffer has the layout of a storage one, even for matrices of two rows.

struct Scale { factor: f32, offset: vec2f }
struct Settings {
    gain: f32,                   //   0
    turn: mat2x2f,               //   8
    axis: vec3f,                 //  32
    bias: f32,                   //  44
    scales: array<Scale, 2>,     //  48
    wide: mat3x2f,               //  80
    tall: mat2x3f,               // 112, of 144
}

@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var<uniform> extra: vec4f;
@group(0) @binding(2) var<storage, read_write> out: array<array<f32, 9>>;

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) i: u32) {
    let copy = settings;
    out[i] = array(
        settings.gain, settings.turn[i][1], settings.axis[i + 1], copy.bias, settings.scales[i].offset.y,
        copy.scales[i].factor, copy.wide[i + 1].x, settings.tall[i].z, extra[i + 2],
    );
}
