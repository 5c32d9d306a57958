// Overrides of each type: set by name, set by number, left alone and derived.

override lanes: u32;
override scale = 1.5;
@id(7) override offset: i32 = 1;
override negate = false;
override untouched = 40u;
override derived = 2 * lanes + untouched;

@group(0) @binding(0) var<storage, read_write> out: array<vec2i>;
var<workgroup> slots: array<i32, lanes>;
var<private> start = offset * 3;

@compute @workgroup_size(lanes)
fn main(@builtin(local_invocation_index) lane: u32) {
    slots[lane] = i32(f32(lane) * scale) + start;
    workgroupBarrier();
    let mirrored = slots[lanes - 1 - lane];
    out[lane] = vec2(select(mirrored, -mirrored, negate), i32(derived));
}
