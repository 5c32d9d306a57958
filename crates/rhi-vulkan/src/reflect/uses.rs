//! What a module's functions can be seen to do with its variables. Nothing is followed through a call.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::module::Id;

#[derive(Default)]
pub(super) struct Uses {
    /// An image and the sampler that it is read through, which are one variable if they are combined.
    pub(super) samplings: Vec<Sampling>,
    /// A variable, and the constant that chooses a member of it.
    pub(super) members: FxHashSet<(Id, u64)>,
    /// For a pointer or a value, the variables that its image and its sampler come from.
    origins: FxHashMap<Id, [Id; 2]>,
}

pub(super) struct Sampling {
    pub(super) image: Id,
    pub(super) sampler: Id,
    pub(super) compares: bool,
}

impl Uses {
    /// Starts to follow a variable that holds images or samplers.
    pub(super) fn follow(&mut self, variable: Id) {
        self.origins.insert(variable, [variable; 2]);
    }

    /// Takes an instruction inside a function.
    pub(super) fn read(&mut self, op: Op, operands: &[u32], constant: impl Fn(Id) -> Option<u64>) {
        let &[_, result, first, ref rest @ ..] = operands else { return };
        let is_chain = matches!(op, Op::AccessChain | Op::InBoundsAccessChain);
        if is_chain && let [index] = *rest {
            self.members.extend(constant(index).map(|member| (first, member)));
        }
        let Some(&[image, sampler]) = self.origins.get(&first) else { return };
        match op {
            Op::AccessChain | Op::InBoundsAccessChain | Op::Load | Op::CopyObject | Op::Image => {
                self.origins.insert(result, [image, sampler]);
            }
            Op::SampledImage => {
                if let Some(&[_, sampler]) = rest.first().and_then(|sampler| self.origins.get(sampler)) {
                    self.origins.insert(result, [image, sampler]);
                }
            }
            Op::ImageSampleImplicitLod
            | Op::ImageSampleExplicitLod
            | Op::ImageSampleProjImplicitLod
            | Op::ImageSampleProjExplicitLod
            | Op::ImageGather => self.samplings.push(Sampling { image, sampler, compares: false }),
            Op::ImageSampleDrefImplicitLod
            | Op::ImageSampleDrefExplicitLod
            | Op::ImageSampleProjDrefImplicitLod
            | Op::ImageSampleProjDrefExplicitLod
            | Op::ImageDrefGather => self.samplings.push(Sampling { image, sampler, compares: true }),
            _ => {}
        }
    }
}
