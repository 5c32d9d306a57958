// Names that mean something in C, CUDA or a prelude are only names. */ #error "so is a comment" ??/
/* nested /* comments */ too \
*/

struct int { float: u32, char: u32, x: u32 }

@group(0) @binding(0) var<storage, read_write> threadIdx: array<u32>;
var<private> errno = 2u;
var<workgroup> blockDim: u32;

fn memcpy(double: int, größe: u32) -> u32 {
    let 数 = double.float + double.char * größe;
    return 数 + double.x;
}

fn sqrtf(unsigned: u32) -> u32 {
    let min = unsigned + errno;
    {
        let min = min * 10;
        errno = min;
    }
    return min + errno;
}

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) _Bool: u32) {
    let uint32_t = memcpy(int(_Bool, 2, 3), 5);
    threadIdx[_Bool] = sqrtf(uint32_t) + blockDim;
}
