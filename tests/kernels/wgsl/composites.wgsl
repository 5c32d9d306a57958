// Arrays and structs are values: built, passed, returned, indexed and copied whole.

struct Span { start: i32, open: bool, steps: array<vec2i, 2> }

const PRIMES = array(2, 3, 5, 7, 11);
const GRID = array(array(1, 2, 3), array(4, 5, 6));
const UNIT = Span(1, true, array(vec2(2, 3), vec2(4, 5)));

@group(0) @binding(0) var<storage, read_write> out: array<array<i32, 6>>;

fn shifted(span: Span, by: i32) -> Span {
    var result = span;
    result.start += by;
    result.open = !span.open;
    result.steps[by % 2] *= by;
    return result;
}

fn reversed(list: array<i32, 3>) -> array<i32, 3> {
    return array(list[2], list[1], list[0]);
}

@compute @workgroup_size(10)
fn main(@builtin(local_invocation_index) lane: u32) {
    let n = i32(lane);
    var spans = array(UNIT, Span());
    spans[1] = shifted(spans[0], n);
    // The right side is complete before the left one changes.
    var list = GRID[n % 2];
    list = array(list[1], list[2], list[0]);
    out[n] = array(
        PRIMES[n % 5],
        GRID[n % 2][n % 3],
        spans[1].start + 100 * i32(spans[1].open) + 1000 * i32(spans[0].open),
        shifted(spans[1], 2).steps[n % 2].y,
        reversed(list)[n % 3],
        array<Span, 2>()[n % 2].steps[1].x,
    );
}
