// A gang as a subgroup.

// U is the unsigned integer of T's size.
#ifdef __clang__
#define SHUFFLES(T, U) FN v##T shuffle_##T(v##T a, vu32 from) { Lanes_##T result; EACH_LANE result.of[lane] = a[from[lane] % LANES]; return result.all; }
#else
#define SHUFFLES(T, U) FN v##T shuffle_##T(v##T a, vu32 from) { return __builtin_shuffle(a, __builtin_convertvector(from, v##U)); }
#endif
SHUFFLES(u32, u32) SHUFFLES(i32, u32) SHUFFLES(f32, u32) SHUFFLES(u64, u64) SHUFFLES(i64, u64) SHUFFLES(f64, u64)

// Each lane takes the value of the one that lies `step` before it, or else the identity.
#define SHIFTED(T, a, step) \
    v_select_##T(splat_##T(identity), shuffle_##T(a, LANE_NUMBERS - step), v_le_u32(splat_u32(step), LANE_NUMBERS))

#define SCANS(op, T) \
    LONG v##T inclusive_##op##_##T(v##T a, T identity, vu32 mask) { \
        Lanes_##T own = {v_select_##T(splat_##T(identity), a, mask)}; \
        UNROLLED(4) for (u32 step = 1; step < LANES; step *= 2) { \
            const Lanes_##T theirs = {SHIFTED(T, own.all, step)}; \
            EACH_LANE own.of[lane] = op##_##T(theirs.of[lane], own.of[lane]); \
        } \
        return own.all; \
    } \
    FN v##T exclusive_##op##_##T(v##T a, T identity, vu32 mask) { return SHIFTED(T, inclusive_##op##_##T(a, identity, mask), 1); } \
    FN T reduce_##op##_##T(v##T a, T identity, vu32 mask) { return inclusive_##op##_##T(a, identity, mask)[LANES - 1]; }
