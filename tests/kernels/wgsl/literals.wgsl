// Constants reach the device bit for bit.

const THIRD = 1.0 / 3.0;
const MASK = (1 << 33) >> 30;
const_assert MASK == 8;

alias Bits = array<u32, 14>;

@group(0) @binding(0) var<storage> one: i32;
@group(0) @binding(1) var<storage, read_write> out: Bits;

fn bits(value: f32) -> u32 {
    return bitcast<u32>(value);
}

@compute @workgroup_size(1)
fn main() {
    out = Bits(
        0xffffffff, u32(i32(-2147483648) * one), u32(2147483647 * one), u32(one - -1), u32(-(-one)), MASK,
        bits(THIRD), bits(0.1), bits(0x1.fffffep+127), bits(0x1p-126), bits(-16777216), bits(1e10), bits(-0.5f),
        bits(1.0000001),
    );
}
