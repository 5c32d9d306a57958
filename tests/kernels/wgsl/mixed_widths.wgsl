// Scalars of two, four and eight bytes in one struct.

enable f16;
enable wgpu_f64;

struct Record {
    small: f16,                  //  0
    triple: vec3h,               //  8
    tail: f16,                   // 14
    word: u32,                   // 16
    turn: mat2x2h,               // 20
    big: i64,                    // 32
    fine: vec2<f64>,             // 48, of 64
}

@group(0) @binding(0) var<storage, read_write> records: array<Record>;

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) i: u32) {
    let old = records[i];
    records[i].small = old.tail * 0.5h;
    records[i].triple = vec3(old.turn * old.triple.xy, old.small);
    records[i].big = old.big * -0x100000001li + i64(old.word);
    records[i].fine = old.fine.yx + 0.1lf;
}
