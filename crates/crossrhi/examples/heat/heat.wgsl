// One step of the heat equation. `before` has a row more than `after` at each end.
@group(0) @binding(0) var<storage> before: array<f32>;
@group(0) @binding(1) var<storage, read_write> after: array<f32>;

override WIDTH: u32;
override RATE: f32;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= WIDTH { return; }
    let at = (id.y + 1) * WIDTH + id.x;
    let left = select(0.0, before[at - 1], id.x > 0);
    let right = select(0.0, before[at + 1], id.x < WIDTH - 1);
    let around = left + right + before[at - WIDTH] + before[at + WIDTH];
    after[at - WIDTH] = before[at] + RATE * (around - 4 * before[at]);
}
