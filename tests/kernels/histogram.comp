#version 450

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Values { uint values[]; };
layout(binding = 1) buffer Bins { uint bins[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < values.length()) {
        atomicAdd(bins[values[i] % uint(bins.length())], 1);
    }
}
