// Each entry point takes something else from its pass. What they draw does not matter.

@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var filtering: sampler;
@group(0) @binding(2) var<storage, read_write> words: array<u32>;
var<immediate> number: u32;

@vertex fn cover(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(f32(index & 1) * 4 - 1, f32(index & 2) * 2 - 1, 0.5, 1);
}

@vertex fn fetch(@location(0) corner: vec2f) -> @builtin(position) vec4f {
    return vec4f(corner, 0.5, 1);
}

@fragment fn plain() -> @location(0) vec4f {
    return vec4f(1);
}

@fragment fn sampled(@builtin(position) at: vec4f) -> @location(0) vec4f {
    return textureSample(image, filtering, at.xy);
}

@fragment fn loaded() -> @location(0) vec4f {
    words[number] = 1;
    return textureLoad(image, vec2(number), number);
}

@fragment fn counted() -> @location(0) vec4u {
    return vec4(number);
}
