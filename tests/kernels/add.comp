#version 450

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { uint src[]; };
layout(binding = 1) buffer Destination { uint dst[]; };
layout(push_constant) uniform Constants { uint c; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < src.length() && i < dst.length()) {
        dst[i] = src[i] + c;
    }
}
