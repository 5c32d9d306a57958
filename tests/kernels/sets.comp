#version 450

layout(set = 0, binding = 2) uniform Place { vec2 at; };
layout(set = 0, binding = 5, rgba32f) uniform writeonly image2D found;
layout(set = 3, binding = 0) uniform sampler2D maps[2];
layout(set = 3, binding = 1) uniform sampler2DShadow shadow;
layout(push_constant) uniform Constants { float depth; };

void main() {
    float lit = textureLod(shadow, vec3(at, depth), 0);
    imageStore(found, ivec2(0), vec4(textureLod(maps[0], at, 0).x, textureLod(maps[1], at, 0).xz, lit));
}
