// A step of heat flow on a grid whose edges repeat, from a tile with a halo.

struct Grid { size: vec2i, rate: f32, loss: f32 }

@group(0) @binding(0) var<storage> before: array<f32>;
@group(0) @binding(1) var<storage, read_write> after: array<f32>;
var<immediate> grid: Grid;
var<workgroup> tile: array<array<f32, 10>, 10>;

@compute @workgroup_size(8, 8)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_id) own: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    let corner = vec2i(group.xy) * 8;
    for (var i = i32(lane); i < 100; i += 64) {
        let at = clamp(corner + vec2(i % 10, i / 10) - 1, vec2(0), grid.size - 1);
        tile[i / 10][i % 10] = before[at.y * grid.size.x + at.x];
    }
    workgroupBarrier();
    let at = corner + vec2i(own.xy);
    if any(at >= grid.size) {
        return;
    }
    let x = own.x + 1;
    let y = own.y + 1;
    let around = tile[y - 1][x] + tile[y + 1][x] + tile[y][x - 1] + tile[y][x + 1];
    after[at.y * grid.size.x + at.x] = tile[y][x] + grid.rate * (around - 4 * tile[y][x]) - grid.loss;
}
