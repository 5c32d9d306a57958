#version 450
layout(location = 0) in vec3 position;
layout(location = 2) in mat2x3 turn;
layout(location = 4) in dvec3 far;
layout(location = 1) out Between {
    vec2 uv[2];
    layout(location = 6) flat ivec3 cell;
} between;
layout(location = 0, component = 0) out vec2 low;
layout(location = 0, component = 2) out float high;
layout(set = 1, binding = 4) uniform Camera { mat4 matrix; };

void main() {
    gl_Position = matrix * vec4(position + turn[1] + vec3(far), 1);
#ifdef POINTS
    gl_PointSize = 2;
#endif
}
