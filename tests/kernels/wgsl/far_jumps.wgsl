// Jumps that leave several loops and switches at once, also more than once in an invocation.

@group(0) @binding(0) var<storage, read_write> out: array<array<u32, 3>>;

// It ends in a loop that only `return` leaves.
fn search(n: u32) -> u32 {
    var sum = 0u;
    var i = 0u;
    loop {
        for (var j = 0u; j < 4; j++) {
            switch (n + i + j) % 5 {
                case 0 {
                    if n % 2 == 0 { continue; }
                    sum += 100;
                }
                case 1 {
                    if sum > n { return sum; }
                    sum += 3;
                }
                case 2 {
                    switch i % 2 {
                        case 1 { sum += 1; }
                        default {
                            if j == 3 && n % 3 == 0 { return 1000 + sum; }
                            sum += 3;
                        }
                    }
                }
                default { sum += 3; }
            }
            sum += 1;
        }
        i++;
    }
}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_index) n: u32) {
    var sum = 0u;
    for (var turn = 0u; turn < 3; turn++) {
        if (n + turn) % 4 == 0 { continue; }
        sum += search(n + turn);
    }
    out[n] = array(search(n), sum, 0);
    for (var i = 0u; ; i++) {
        if i == n || i == 40 {
            if n % 7 == 3 { return; }
            out[n][2] = i + 1;
            break;
        }
    }
}
