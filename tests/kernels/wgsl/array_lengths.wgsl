// A runtime array has as many whole elements as fit in its binding.

struct Tailed { head: vec3u, tail: array<vec2u> }

@group(0) @binding(0) var<storage> words: array<u32>;
@group(0) @binding(1) var<storage> triples: array<vec3f>;
@group(0) @binding(2) var<storage> tailed: Tailed;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let tail = &tailed.tail;
    out[0] = arrayLength(&words);
    out[1] = arrayLength(&triples);
    out[2] = arrayLength(tail);
    out[3] = arrayLength(&out);
    out[4] = tail[arrayLength(tail) - 1].y;
}
