// Copies tiles: rectangles of elements, each of which one workgroup moves. `mod.rs` cuts them and describes their
// words. The file that includes this one defines ELEMENT, the type that is loaded and stored.

layout(local_size_x = 32) in;

struct Tile {
    uint src, dst, src_pitch, dst_pitch;
    uint width, reciprocal, count, padding;
};

layout(binding = 0) readonly buffer Tiles { Tile tiles[]; };
layout(binding = 1) readonly buffer Source { ELEMENT source[]; };
layout(binding = 2) writeonly buffer Destination { ELEMENT destination[]; };

void main() {
    Tile tile = tiles[gl_WorkGroupID.x];
    for (uint index = gl_LocalInvocationID.x; index < tile.count; index += 32) {
        uint y = (index * tile.reciprocal) >> 20;
        uint x = index - y * tile.width;
        destination[tile.dst + y * tile.dst_pitch + x] = source[tile.src + y * tile.src_pitch + x];
    }
}
