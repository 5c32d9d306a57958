// Atomics out of range give the last element, and change nothing. Nor do stores at a fixed index out of range.

@group(0) @binding(0) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;
@group(0) @binding(2) var<storage, read_write> seen: array<u32, 7>;

@compute @workgroup_size(1)
fn main() {
    let past = arrayLength(&counts);
    atomicStore(&counts[past], 1);
    words[2] = 1;
    let matching = atomicCompareExchangeWeak(&counts[past], 6, 1);
    let other = atomicCompareExchangeWeak(&counts[9], 0, 1);
    var pair = vec2u();
    pair[past] = 1;
    seen = array(
        atomicExchange(&counts[past], 1), atomicAdd(&counts[3], 1),
        matching.old_value, u32(matching.exchanged), other.old_value, u32(other.exchanged), pair.x + pair.y,
    );
}
