#version 450
// Zeroes each indirect draw or dispatch that goes past its limits, so that it does nothing.
// The buffer starts with one task for each workgroup. `indirect.rs` describes their words.

layout(local_size_x = 64) in;
layout(binding = 0) buffer Workspace { uint words[]; };
// Set for arguments that are valid, and that the driver cannot take.
layout(binding = 1) buffer Flag { uint flag; };

bool fits(uint first, uint count, uint limit) {
    return first <= limit && count <= limit - first;
}

void main() {
    uint task = 11 * gl_WorkGroupID.x;
    uint start = words[task], first = words[task + 1], end = words[task + 2], total = words[task + 3], stride = words[task + 4];
    uvec3 limits = uvec3(words[task + 5], words[task + 6], words[task + 7]);
    uint skipped = words[task + 8], max_total = words[task + 9], count_at = words[task + 10];
    uint count = count_at == 0 ? total : min(words[count_at], total);
    if (count_at != 0 && first + gl_LocalInvocationID.x == 0) {
        words[count_at + 1] = count;
    }
    for (uint index = first + gl_LocalInvocationID.x; index < end; index += 64) {
        uint at = start + index * stride;
        uvec3 head = uvec3(words[at], words[at + 1], words[at + 2]);
        uint last = words[at + stride - 1];
        bool sound = stride == 3
            ? all(lessThanEqual(head, limits))
            : index < count && fits(head.z, head.x, limits.x) && fits(last, head.y, limits.y);
        uvec3 counts = max(head, uvec3(1));
        bool taken = stride == 3
            ? max_total == 0 || head.z == 0 || counts.x <= max_total / counts.y / counts.z
            : last <= limits.z;
        if (sound && !taken && head.x != 0 && head.y != 0) {
            flag = 1;
        }
        if (sound && taken) {
            words[at + 2] += skipped;
        } else {
            for (uint word = 0; word < stride; word++) {
                words[at + word] = 0;
            }
        }
    }
}
