// One pixel of a target that is 100 wide, in a colour of its own.

struct Dot { index: u32, color: u32 }
@group(0) @binding(0) var<uniform> it: Dot;

@vertex
fn place() -> @builtin(position) vec4f {
    let centre = (vec2f(vec2u(it.index % 100, it.index / 100)) + 0.5) / 50;
    return vec4f(centre.x - 1, 1 - centre.y, 0, 1);
}

@fragment
fn shade() -> @location(0) u32 {
    return it.color;
}
