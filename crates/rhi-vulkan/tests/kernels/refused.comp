#version 450
#extension GL_EXT_nonuniform_qualifier : require
layout(binding = 0) buffer Out { ivec4 value; };
#if defined(UNSIZED)
layout(binding = 1) uniform sampler2D many[];
#define VALUE textureSize(many[value.x], 0).xyxy
#elif defined(BUFFERS)
layout(binding = 1) buffer In { ivec4 value; } many[2];
#define VALUE many[1].value
#else
layout(binding = 1) uniform writeonly image2D shapeless;
#define VALUE imageSize(shapeless).xyxy
#endif

void main() {
    value = VALUE;
}
