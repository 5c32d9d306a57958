#version 450
#extension GL_EXT_shader_atomic_float : require

// Each invocation adds STEP times COUNT to a float, or subtracts it.

layout(local_size_x_id = 0) in;
layout(constant_id = 3) const float STEP = 1;
layout(constant_id = 4) const int COUNT = 1;
layout(constant_id = 9) const bool SUBTRACTS = false;
layout(binding = 0) buffer Total { float total; };

void main() {
    atomicAdd(total, STEP * float(SUBTRACTS ? -COUNT : COUNT));
}
