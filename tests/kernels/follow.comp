#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require

layout(local_size_x = 64) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
// Pairs of words, so that the kernel needs no 64-bit integers.
layout(binding = 0) readonly buffer Table { uvec2 table[]; };
layout(binding = 1) buffer Out { uint seen[]; };
layout(push_constant) uniform Constants { uint c; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < table.length() && i < seen.length()) {
        Word word = Word(table[i]);
        seen[i] = word.value;
        word.value += c;
    }
}
