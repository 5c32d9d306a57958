#version 450
// Every sort of type that reflection has to measure.
#extension GL_EXT_buffer_reference : require
layout(local_size_x_id = 0, local_size_x = 8, local_size_y = 4, local_size_z = 2) in;
layout(constant_id = 1) const uint LENGTH = 3;

struct Particle { vec3 position; double mass; };
layout(buffer_reference) buffer Node;
layout(buffer_reference) buffer Node { Node next; uint value; };

layout(binding = 0) buffer Particles { uint count; Particle particles[]; };
layout(binding = 1) uniform Camera { float weights[LENGTH]; layout(row_major) mat2x3 view; };
layout(binding = 2) readonly buffer Words { uint words[]; };
layout(binding = 2) buffer Vectors { uvec4 vectors[]; };
layout(push_constant) uniform Constants { Node head; uint index; };
shared uint tile[100];

void main() {
    tile[index] = head.next.value + words[0];
    vectors[0] = uvec4(tile[0]);
    particles[count].position = view * vec2(weights[0]);
}
