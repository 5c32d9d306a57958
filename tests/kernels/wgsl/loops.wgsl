// Each kind of loop, and each way to leave one.

@group(0) @binding(0) var<storage, read_write> out: array<array<u32, 6>>;

fn collatz_steps(start: u32) -> u32 {
    var n = start;
    var steps = 0u;
    while n != 1 {
        n = select(3 * n + 1, n / 2, n % 2 == 0);
        steps++;
    }
    return steps;
}

// `continue` must still run `continuing`, which sees what the body has declared.
fn odd_squares(limit: u32) -> u32 {
    var i = 0u;
    var sum = 0u;
    loop {
        let next = i + 1;
        if i % 2 == 0 {
            continue;
        }
        sum += i * i;
        continuing {
            i = next;
            break if i > limit;
        }
    }
    return sum;
}

fn smallest_factors(n: u32) -> u32 {
    for (var a = 2u; a < n; a++) {
        for (var b = a; ; b++) {
            if a * b == n {
                return 100 * a + b;
            } else if a * b > n {
                break;
            }
        }
    }
    return 0;
}

// A variable starts anew each time that its declaration is reached.
fn fresh_variables(turns: u32) -> u32 {
    var sum = 0u;
    for (var i = 0u; i < turns; i++) {
        var zeroed: u32;
        var seven = 7u;
        var list: array<u32, 3>;
        zeroed += i;
        seven += i;
        list[i % 3] += 1;
        sum += zeroed + seven + list[0] + list[1] + list[2];
    }
    return sum;
}

// `break if` tests a value as it was when it was computed.
fn stale_condition(limit: u32) -> u32 {
    var i = 0u;
    loop {
        continuing {
            let done = i >= limit;
            i += 2;
            break if done;
        }
    }
    return i;
}

// NVRTC 12.0 crashes on this, unless the sum is hidden from it.
fn first_even_sum(limit: u32) -> u32 {
    var sum = 1u;
    for (var k = 0u; k < limit; k++) {
        sum += k;
        if sum % 2 == 0 {
            break;
        }
    }
    return sum;
}

@compute @workgroup_size(40)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let n = id.x;
    out[n] = array(
        collatz_steps(n + 1), odd_squares(n), smallest_factors(n), fresh_variables(n), stale_condition(n),
        first_even_sum(n),
    );
}
