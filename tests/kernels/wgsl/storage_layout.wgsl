// Members lie where WGSL puts them, and a store leaves the padding between them alone.

struct Inner {
    id: u32,                     //   0
    pair: vec2u,                 //   8
}
struct Record {
    first: u32,                  //   0
    triple: vec3u,               //  16
    packed: u32,                 //  28
    @size(12) wide: u32,         //  32
    @align(16) aligned: u32,     //  48
    inner: Inner,                //  56
    triples: array<vec3u, 2>,    //  80
    basis: mat2x3f,              // 112
    last: u32,                   // 144, of 160
}

@group(0) @binding(0) var<storage> source: array<Record>;
@group(0) @binding(1) var<storage, read_write> whole: array<Record>;
@group(0) @binding(2) var<storage, read_write> parts: array<Record>;

@compute @workgroup_size(3)
fn main(@builtin(local_invocation_index) i: u32) {
    var record = source[i];
    record.packed += record.triple.z;
    record.triples[1].y += record.inner.pair.y;
    whole[i] = record;

    parts[i].triple = source[i].triples[1];
    parts[i].inner = Inner(record.wide, vec2(record.aligned, record.last));
    parts[i].basis[1] = source[i].basis[0];
}
