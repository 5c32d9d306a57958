#version 450

layout(set = 0, binding = 0) uniform Terms { uint a, b; };
layout(set = 1, binding = 0) buffer Sum { uint sum; };

void main() {
    sum = a + b;
}
