#version 450

layout(local_size_x = 1) in;
layout(binding = 0) buffer Out { uint cells[]; };

void main() {
    uvec3 id = gl_WorkGroupID;
    uint i = id.x + gl_NumWorkGroups.x * (id.y + gl_NumWorkGroups.y * id.z);
    if (i < cells.length()) {
        cells[i] += 1 + id.x + (id.y << 10) + (id.z << 20);
    }
}
