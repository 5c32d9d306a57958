#version 450
// y = a * x + y, with a gap in the bindings and a uniform buffer for `a`.
layout(local_size_x = 64) in;
layout(binding = 5) buffer Y { float y[]; };
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 2) uniform Scale { float a; };
layout(push_constant) uniform Constants { uint count; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) y[i] += a * x[i];
}
