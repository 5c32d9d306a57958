// Subgroups on a GPU. `mask` has the invocations that take part, and `lane` is this one.

#ifdef __CUDACC__
typedef u32 Mask;
FN Mask ballot(Mask mask, u32 condition) { return __ballot_sync(mask, condition); }
FN u32 shuffle_u32(u32 a, u32 from, Mask mask) { return __shfl_sync(mask, a, from); }
FN u32 subgroup_barrier(Mask mask) { return __syncwarp(mask), 0; }
FN u32 first_lane(Mask mask) { return __ffs(mask) - 1; }
#else
#if LANES == 64
typedef u64 Mask;
#define BALLOT __builtin_amdgcn_ballot_w64
#else
typedef u32 Mask;
#define BALLOT __builtin_amdgcn_ballot_w32
#endif
FN Mask ballot(Mask mask, u32 condition) { return BALLOT(condition) & mask; }
FN u32 shuffle_u32(u32 a, u32 from, Mask mask) { return __builtin_amdgcn_ds_bpermute(from * 4, a); }
FN u32 subgroup_barrier(Mask mask) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
    return 0;
}
FN u32 first_lane(Mask mask) { return __builtin_ctzll(mask); }
#endif

FN Mask lanes_below(u32 count) { return count >= LANES ? ~(Mask)0 : ((Mask)1 << count) - 1; }
FN Mask agreeing(Mask mask, u32 condition) { Mask yes = ballot(mask, condition); return condition ? yes : mask & ~yes; }

FN i32 shuffle_i32(i32 a, u32 from, Mask mask) { return (i32)shuffle_u32((u32)a, from, mask); }
FN u64 shuffle_u64(u64 a, u32 from, Mask mask) {
    const u32 low = shuffle_u32((u32)a, from, mask);
    return (u64)shuffle_u32((u32)(a >> 32), from, mask) << 32 | low;
}
FN i64 shuffle_i64(i64 a, u32 from, Mask mask) { return (i64)shuffle_u64((u64)a, from, mask); }
FN f32 shuffle_f32(f32 a, u32 from, Mask mask) { return as_float_u32(shuffle_u32(bits_f32(a), from, mask)); }
FN f64 shuffle_f64(f64 a, u32 from, Mask mask) { return as_float_u64(shuffle_u64(bits_f64(a), from, mask)); }

// Lanes with no gap before them take a step for each bit of a lane's number. Others take one for each lane.
#define SCANS(op, T) \
    FN T below_##op##_##T(T a, T total, Mask mask, u32 end) { \
        _Pragma("unroll 1") for (Mask left = mask; left; left &= left - 1) { \
            const T theirs = shuffle_##T(a, first_lane(left), mask); \
            if (first_lane(left) < end) total = op##_##T(total, theirs); \
        } \
        return total; \
    } \
    FN T inclusive_##op##_##T(T a, T identity, Mask mask, u32 lane) { \
        if (mask & (mask + 1)) return below_##op##_##T(a, identity, mask, lane + 1); \
        _Pragma("unroll") for (u32 step = 1; step < LANES; step *= 2) { \
            const T theirs = shuffle_##T(a, lane - step, mask); \
            if (lane >= step) a = op##_##T(theirs, a); \
        } \
        return a; \
    } \
    FN T exclusive_##op##_##T(T a, T identity, Mask mask, u32 lane) { \
        if (mask & (mask + 1)) return below_##op##_##T(a, identity, mask, lane); \
        const T theirs = shuffle_##T(inclusive_##op##_##T(a, identity, mask, lane), lane - 1, mask); \
        return lane ? theirs : identity; \
    } \
    FN T reduce_##op##_##T(T a, T identity, Mask mask, u32 lane) { \
        if (mask & (mask + 1)) return below_##op##_##T(a, identity, mask, LANES); \
        if (mask + 1) return shuffle_##T(inclusive_##op##_##T(a, identity, mask, lane), first_lane(~mask) - 1, mask); \
        _Pragma("unroll") for (u32 step = 1; step < LANES; step *= 2) a = op##_##T(a, shuffle_##T(a, lane ^ step, mask)); \
        return a; \
    }
