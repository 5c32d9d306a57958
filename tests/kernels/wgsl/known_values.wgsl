// A `let` is no constant, so its value gives what is defined for a running kernel. Also assignments to swizzles.

@group(0) @binding(0) var<storage, read_write> out: array<array<vec4u, 3>>;

@compute @workgroup_size(5)
fn main(@builtin(local_invocation_index) n: u32) {
    let zero = 0u;
    let far = 33u;
    let least = i32(-2147483648);
    var table = array(10u, 20, 30);
    out[n][0] = vec4((n + 9) / zero, n % zero, n << far, table[far]);

    var written = vec2(1u, 3);
    written[far] = 9;
    out[n][1] = vec4(written, u32(least / -1 == least), table[n]);

    var v = vec4(1u, 2, 3, 4);
    v.zx = vec2(7, n);
    v.wzy.zx *= vec2(10, 8);
    v.xw.y += 1;
    v.zyx[n] += 100;
    out[n][2] = v;
}
