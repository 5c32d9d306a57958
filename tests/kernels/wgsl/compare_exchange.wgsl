// Multiplies atomically, which takes a loop of compare and exchange.

@group(0) @binding(0) var<storage, read_write> product: atomic<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<vec4i>;
var<workgroup> of_group: atomic<i32>;

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    var seen = 0u;
    loop {
        let attempt = atomicCompareExchangeWeak(&product, seen, seen * (2 * id.x + 3));
        if attempt.exchanged {
            break;
        }
        seen = attempt.old_value;
    }
    var done = false;
    while !done {
        let old = atomicLoad(&of_group);
        done = atomicCompareExchangeWeak(&of_group, old, old - i32(id.x)).exchanged;
    }
    workgroupBarrier();
    let refused = atomicCompareExchangeWeak(&of_group, 1, 2);
    out[id.x] = vec4(refused.old_value, i32(refused.exchanged), atomicLoad(&of_group), i32(group.x));
}
