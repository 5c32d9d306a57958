//! The CPU's gangs of invocations, at the widths that the machine would not choose by itself.

use super::scalar::Scalar::{F16, F32};
use super::{algorithms, conversions, floats, language, random, subgroups, wild};
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["wgsl":
        device(vectors_of_128_bits_give_the_same_results).only("cpu"),
        device(vectors_of_256_bits_give_the_same_results).only("cpu"),
    ]
}

fn vectors_of_128_bits_give_the_same_results(target: &Target) -> Verdict {
    passes(&target.with_option("simd128"))
}

fn vectors_of_256_bits_give_the_same_results(target: &Target) -> Verdict {
    passes(&target.with_option("simd256"))
}

fn passes(target: &Target) -> Verdict {
    let shapes = [[64, 1], [8, 3], [4, 7], [5, 3], [1, 20]].map(wild::strides);
    let others = [
        algorithms::matmul(),
        language::composites(),
        floats::arithmetic(F16),
        conversions::split_bits(),
        subgroups::operations(F32, 76),
        subgroups::divergence(),
    ];
    shapes.iter().chain(&others).try_for_each(|sample| super::runs(target, sample))?;
    random::random_kernels_run_as_on_the_cpu(target)?;
    random::random_control_flow_runs_as_on_the_cpu(target)
}
