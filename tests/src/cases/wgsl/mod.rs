//! WGSL kernels. Each [`Sample`](sample::Sample) runs on every device and under the sanitizers, and is built for
//! cards that need not be here.

mod algorithms;
mod bundles;
mod checked;
mod constants;
mod control_flow;
mod conversions;
mod cooperation;
mod floats;
mod gangs;
mod integers;
mod interface;
mod language;
mod layout;
mod random;
mod refusals;
mod sample;
mod sanitizers;
mod scalar;
mod subgroups;
mod table;
mod targets;
mod wild;

use std::env;
use std::fmt::Display;

use crossrhi::{CompileDesc, Device, ErrorKind, Kernel};

use self::scalar::Scalar::{F16, F32, F64, I32, I64, U32, U64};
use crate::{Case, Stop, Target, Verdict};

/// Set to `1`, this makes a missing compiler a failure.
const EXPECT_COMPILERS: &str = "RHI_EXPECT_COMPILERS";

/// The cases of each named sample.
macro_rules! samples {
    ($($name:ident: $sample:expr,)+) => {
        vec![$(
            Case::device("wgsl", stringify!($name), |target| runs(target, &$sample)).per_model(),
            Case::once("wgsl-sanitized", stringify!($name), |_| sanitizers::passes(&$sample)),
            Case::once("wgsl-built", concat!(stringify!($name), "/sm_90"), |_| targets::assembles(&$sample)),
            Case::once("wgsl-built", concat!(stringify!($name), "/gfx90a"), |_| targets::links(&$sample, "gfx90a")),
            Case::once("wgsl-built", concat!(stringify!($name), "/gfx1100"), |_| targets::links(&$sample, "gfx1100")),
        )+]
    };
}

pub(crate) fn cases() -> Vec<Case> {
    let samples = samples! {
        saxpy: algorithms::saxpy(),
        reduction: algorithms::reduction(),
        prefix_scan: algorithms::prefix_scan(),
        histogram: algorithms::histogram(),
        radix_sort: algorithms::radix_sort(),
        matmul: algorithms::matmul(),
        stencil: algorithms::stencil(),
        n_body: algorithms::n_body(),
        bitonic_sort: algorithms::bitonic_sort(),
        sparse_product: algorithms::sparse_product(),
        compaction: algorithms::compaction(),
        compensated_sum: algorithms::compensated_sum(),

        invocation_ids: language::invocation_ids(),
        loops: language::loops(),
        switches: language::switches(),
        far_jumps: language::far_jumps(),
        known_values: language::known_values(),
        evaluation_order: language::evaluation_order(),
        pointers: language::pointers(),
        composites: language::composites(),
        vectors: language::vectors(),
        matrices: language::matrices(),
        overrides: language::overrides(),
        literals: language::literals(),
        names: language::names(),

        storage_layout: layout::storage_layout(),
        uniform_layout: layout::uniform_layout(),
        packed_constants: layout::packed_constants(),
        immediates: layout::immediates(),
        fresh_memory: layout::fresh_memory(),
        array_lengths: layout::array_lengths(),
        mixed_widths: layout::mixed_widths(),

        barrier_calls: cooperation::barrier_calls(),
        uniform_load: cooperation::uniform_load(),
        atomics_i32: cooperation::atomics(I32),
        atomics_u32: cooperation::atomics(U32),
        atomics_i64: cooperation::atomics(I64),
        atomics_u64: cooperation::atomics(U64),
        compare_exchange: cooperation::compare_exchange(),
        particles_to_grid: cooperation::particles_to_grid(),

        subgroup_prefix_sum: subgroups::prefix_sum(),
        subgroup_divergence: subgroups::divergence(),
        subgroups_u32: subgroups::operations(U32, 128),
        subgroups_f32: subgroups::operations(F32, 76),
        subgroups_f16: subgroups::operations(F16, 12),
        subgroups_i64: subgroups::operations(I64, 64),

        wild_storage: wild::storage(),
        wild_constants: wild::constants(),
        wild_variables: wild::variables(),
        wild_atomics: wild::atomics(),
        wild_results: wild::results(),
        wild_strides_64: wild::strides([64, 1]),
        wild_strides_4x7: wild::strides([4, 7]),
        wild_loops: wild::loops(),
        racy_index: wild::racy_index(),

        arithmetic_i32: integers::arithmetic(I32),
        arithmetic_u32: integers::arithmetic(U32),
        arithmetic_i64: integers::arithmetic(I64),
        arithmetic_u64: integers::arithmetic(U64),
        bits_i32: integers::bits(I32),
        bits_u32: integers::bits(U32),
        bits_i64: integers::bits(I64),
        bits_u64: integers::bits(U64),

        arithmetic_f16: floats::arithmetic(F16),
        arithmetic_f32: floats::arithmetic(F32),
        arithmetic_f64: floats::arithmetic(F64),
        transcendental_f16: floats::transcendental(F16),
        transcendental_f32: floats::transcendental(F32),
        formulas_f16: floats::formulas(F16),
        formulas_f32: floats::formulas(F32),
        formulas_f64: floats::formulas(F64),

        convert_i32: conversions::convert(I32, false),
        convert_u32: conversions::convert(U32, false),
        convert_f32: conversions::convert(F32, false),
        widen_i32: conversions::convert(I32, true),
        widen_u32: conversions::convert(U32, true),
        widen_f32: conversions::convert(F32, true),
        convert_i64: conversions::convert(I64, true),
        convert_u64: conversions::convert(U64, true),
        convert_f16: conversions::convert(F16, true),
        convert_f64: conversions::convert(F64, true),
        split_bits: conversions::split_bits(),
        pack_floats: conversions::pack_floats(),
        pack_integers: conversions::pack_integers(),
    };
    let on_devices = [
        bundles::cases(),
        checked::cases(),
        constants::cases(),
        conversions::cases(),
        floats::cases(),
        gangs::cases(),
        interface::cases(),
        layout::cases(),
        refusals::cases(),
        random::cases(),
    ];
    samples
        .into_iter()
        .chain(on_devices.into_iter().flatten().map(Case::per_model))
        .chain(sanitizers::cases())
        .chain(targets::cases())
        .collect()
}

fn runs(target: &Target, sample: &sample::Sample) -> Verdict {
    sample.verify(&sample.run(&target.open()?)?);
    Ok(())
}

/// Ends a case whose compiler is missing.
#[track_caller]
fn no_compiler(reason: impl Display) -> Stop {
    let expected = env::var_os(EXPECT_COMPILERS).is_some_and(|value| value == "1");
    if expected { Stop::failed(reason) } else { Stop::unsupported(reason) }
}

/// The result of a call that needs a compiler, if that was there.
#[track_caller]
fn given_compiler<T>(result: crossrhi::Result<T>) -> Verdict<crossrhi::Result<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Unavailable => Err(no_compiler(error)),
        result => Ok(result),
    }
}

/// Unsupported on a backend that has no toolchain.
#[track_caller]
pub(super) fn try_compile(device: &Device, desc: &CompileDesc<'_>) -> Verdict<crossrhi::Result<Kernel>> {
    rhi_core::backend::toolchain(device).map_err(Stop::unsupported)?;
    given_compiler(crossrhi::compile_with(device, desc))
}
