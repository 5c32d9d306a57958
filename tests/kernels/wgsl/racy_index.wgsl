// Some groups keep changing an index that others use. Whatever they read, they stay inside `marks`.

@group(0) @binding(0) var<storage, read_write> index: array<u32, 2>;
@group(0) @binding(1) var<storage, read_write> marks: array<u32>;

@compute @workgroup_size(4)
fn main(@builtin(workgroup_id) group: vec3u) {
    for (var turn = 0u; turn < 200; turn++) {
        if group.x % 2 == 0 {
            index[turn % 2] = select(0, 8 + turn % 5, turn % 3 != 0);
        } else {
            marks[index[turn % 2]] = 1;
        }
    }
}
