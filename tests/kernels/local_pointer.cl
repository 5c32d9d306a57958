// OpenCL passes dynamic group memory as a parameter, and can fix the size of a workgroup.
// out[t] = (63 - t) + 1000 * (t ^ 1), with 256 bytes for `dynamic`.
kernel __attribute__((reqd_work_group_size(64, 1, 1))) void local_pointer(global uint *out, local uint *dynamic) {
    local uint fixed[64];
    uint t = __builtin_amdgcn_workitem_id_x();
    fixed[t] = t;
    dynamic[t] = 1000 * t;
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    __builtin_amdgcn_s_barrier();
    out[t] = fixed[63 - t] + dynamic[t ^ 1];
}
