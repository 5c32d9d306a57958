// Building vectors, taking them apart, and mixing them with scalars.

@group(0) @binding(0) var<storage> inputs: array<vec4i>;
@group(0) @binding(1) var<storage, read_write> out: array<array<vec4i, 8>>;

@compute @workgroup_size(16)
fn main(@builtin(local_invocation_index) lane: u32) {
    let v = inputs[lane];
    var changed = v;
    changed.y = 7;
    changed[lane % 4] += 100;
    changed = changed.wxyz;
    let positive = v > vec4(0);
    out[lane] = array(
        v.wzyx + v.rrgg,
        vec4(v.zw, v.xy).xzyw,
        vec4(v.w, vec3(v[lane % 4])),
        changed,
        (100 - v) * 3 + v / 2 + 50 % v,
        select(v, -v, positive) + select(vec4(), vec4(1000), v.x < v.y),
        vec4i(vec4(all(positive), any(positive), all(positive.xy), any(!positive.yzw))),
        vec4i((positive & positive.yzwx) | (positive == positive.wzyx)),
    );
}
