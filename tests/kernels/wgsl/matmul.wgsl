// c = a * b for row-major matrices of any size, a tile at a time.

const TILE = 16u;

struct Shape { rows: u32, inner: u32, columns: u32 }

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
var<immediate> shape: Shape;
var<workgroup> a_tile: array<array<f32, TILE>, TILE>;
var<workgroup> b_tile: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) own: vec3u) {
    var sum = 0.0;
    for (var start = 0u; start < shape.inner; start += TILE) {
        var from_a = 0.0;
        var from_b = 0.0;
        if id.y < shape.rows && start + own.x < shape.inner {
            from_a = a[id.y * shape.inner + start + own.x];
        }
        if id.x < shape.columns && start + own.y < shape.inner {
            from_b = b[(start + own.y) * shape.columns + id.x];
        }
        a_tile[own.y][own.x] = from_a;
        b_tile[own.y][own.x] = from_b;
        workgroupBarrier();
        for (var k = 0u; k < TILE; k++) {
            sum += a_tile[own.y][k] * b_tile[k][own.x];
        }
        workgroupBarrier();
    }
    if id.y < shape.rows && id.x < shape.columns {
        c[id.y * shape.columns + id.x] = sum;
    }
}
