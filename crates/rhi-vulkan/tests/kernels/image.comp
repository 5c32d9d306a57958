#version 450
layout(binding = 0, r32ui) uniform uimage2D image;

void main() {
    imageStore(image, ivec2(0), uvec4(1));
}
