#version 450
layout(location = 1) in vec2 uv;
layout(location = 3) out uvec4 colour;
layout(set = 0, binding = 0) uniform sampler plain;
layout(set = 0, binding = 1) uniform samplerShadow comparing;
layout(set = 0, binding = 2) uniform sampler idle;
layout(set = 1, binding = 0) uniform texture2DArray maps[3];
layout(set = 1, binding = 1) uniform textureCube shadow;
layout(set = 2, binding = 0) uniform isampler2DMS combined;
layout(set = 2, binding = 1, rg16f) uniform readonly image3D volume;
layout(set = 2, binding = 2) buffer Counts { uint count; } counts;
layout(push_constant) uniform Constants { layout(offset = 16) uint map; };

void main() {
    vec4 light = texture(sampler2DArray(maps[map], plain), uv.xyx) + texture(sampler2DArray(maps[0], plain), uv.xyy);
    colour = uvec4(light * texture(samplerCubeShadow(shadow, comparing), uv.xyxy));
}
