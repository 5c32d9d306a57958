#version 450

layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
layout(push_constant) uniform Constants { uint n; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < data.length()) {
        uint x = data[i];
        for (uint step = 0; step < n; step++) {
            x = (x ^ (x >> 15)) * 2654435761u + 1;
        }
        data[i] = x;
    }
}
