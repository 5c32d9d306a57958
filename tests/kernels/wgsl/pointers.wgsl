// Pointers into each address space, as arguments and as names.

struct Pair { low: u32, high: array<u32, 3> }

@group(0) @binding(0) var<storage, read_write> out: array<array<u32, 6>>;
var<private> own: Pair;
var<workgroup> slots: array<u32, 16>;

fn swap(a: ptr<function, u32>, b: ptr<function, u32>) {
    let kept = *a;
    *a = *b;
    *b = kept;
}

fn bump(pair: ptr<private, Pair>, index: u32) {
    (*pair).low += 1;
    pair.high[index] += pair.low;
}

fn put(slot: ptr<workgroup, u32>, value: u32) {
    *slot = value;
}

fn add(cell: ptr<storage, u32, read_write>, value: u32) {
    *cell += value;
}

fn total(list: ptr<function, array<u32, 3>>) -> u32 {
    return (*list)[0] + 10 * list[1] + 100 * list[2];
}

fn forward(pair: ptr<function, Pair>) -> u32 {
    return total(&pair.high);
}

@compute @workgroup_size(16)
fn main(@builtin(local_invocation_index) lane: u32) {
    var single = lane;
    var pair = Pair(9, array(1, 2, 3));
    swap(&single, &pair.high[lane % 3]);
    let row = &out[lane];
    (*row)[0] = single;
    row[1] = forward(&pair);

    bump(&own, lane % 3);
    bump(&own, 0);
    row[2] = own.high[0] + 10 * own.high[1] + 100 * own.high[2];

    // A pointer keeps the index that it was made with.
    var index = lane;
    let slot = &slots[index];
    index = 0;
    put(slot, 3 * lane);
    workgroupBarrier();
    row[3] = slots[15 - lane];
    row[4] = *&*slot;
    let cell = &row[5];
    *cell = index;
    add(cell, 7);
}
