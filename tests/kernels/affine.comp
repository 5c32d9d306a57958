#version 450

layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
layout(push_constant) uniform Constants { uint m; uint c; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < data.length()) {
        data[i] = data[i] * m + c;
    }
}
