//! The loop guard (workaround `limited-loops`), which fails work whose loops the driver has cut short.
//!
//! Older lavapipe gives all of an invocation's loops 65,535 iterations to share. Once those are spent, every loop
//! ends after its first iteration, with no error. So the code gets one more loop wherever an invocation ends, and
//! sets an error flag if that one is cut short. In GLSL, with `body` for the old entry point:
//!
//! ```glsl
//! buffer Parameter { uint flag; uint one; };
//!
//! void check() {                            // Also called before each `discard`.
//!     uint turns = 0, wanted = flag + 3;    // A constant would let the driver unroll the loop.
//!     do { turns++; } while (turns < wanted);
//!     if (turns < 3) { flag = 1; }
//! }
//!
//! void main() {
//!     if (flag < 2) { if (0 < one) { body(); check(); } }
//! }
//! ```
//!
//! Both conditions in `main` hold for every invocation. They keep out the elements of a vector that are none. Inside
//! a branch those load zeros, on which the code's own loops might never end, and so use up the iterations. The driver
//! keeps a discarded fragment running in the same way, so that one returns.

use rhi_core::BindingLocation;
use spirv::{Capability, ExecutionModel, Op};

use super::Source;
use super::rewrite::{Id, Rewrite};
use crate::reflect::{Instruction, instructions};

/// The module with the guard in it, whose flag is bound at `location`.
pub(super) fn guard(source: &Source, location: BindingLocation) -> Vec<u32> {
    let mut w = Rewrite::new(source, location, true);
    let is_fragment = source.model == ExecutionModel::Fragment;
    let needs_helpers =
        is_fragment && instructions(&source.words).any(|it| it.op.is_some_and(reads_neighbours));
    let check = w.function(write_check);
    let run = |w: &mut Rewrite<'_>| {
        w.call_body();
        w.call(check);
    };
    let main = w.function(|w, _| {
        if !source.has_idle_lanes {
            return run(w);
        }
        let (flag, two) = (w.load(0), w.number(2));
        let always = w.is_less(flag, two);
        w.branch(always, |w| {
            let (zero, mut one) = (w.number(0), w.load(1));
            // Helper invocations load zeros too.
            if needs_helpers {
                one = any_of_quad(w, one);
            }
            let exists = w.is_less(zero, one);
            w.branch(exists, run);
        });
    });
    if !is_fragment {
        return w.finish(main, |_, _| true);
    }
    let kill = w.function(|w, _| {
        let unreachable = w.id();
        w.code.write(Op::Kill, &[]);
        w.code.write(Op::Label, &[unreachable]);
    });
    let mut discards = Discards { check, kill, needs_helpers, result: 0, loops: Vec::new() };
    w.finish(main, |w, instruction| discards.edit(w, instruction))
}

/// A number that is not 0 if `value` is 1 anywhere in the fragment's quad.
fn any_of_quad(w: &mut Rewrite<'_>, value: Id) -> Id {
    w.capabilities.write(Op::Capability, &[Capability::DerivativeControl as u32]);
    let float = w.ty(Op::TypeFloat, &[32]);
    let mut any = w.value(Op::ConvertUToF, float, &[value]);
    for derivative in [Op::DPdxFine, Op::DPdyFine] {
        let step = w.value(derivative, float, &[any]);
        let square = w.value(Op::FMul, float, &[step, step]);
        any = w.value(Op::FAdd, float, &[any, square]);
    }
    w.value(Op::ConvertFToU, w.uint, &[any])
}

/// Follows a fragment shader's code, to edit its discards.
struct Discards {
    /// The functions that check the loops, and that only discard.
    check: Id,
    kill: Id,
    needs_helpers: bool,
    /// The type of the current function's result, and the label after each loop that encloses the instruction.
    result: Id,
    loops: Vec<Id>,
}

impl Discards {
    fn edit(&mut self, w: &mut Rewrite<'_>, instruction: &Instruction<'_>) -> bool {
        match (instruction.op, instruction.operands) {
            (Some(Op::Function), &[result, ..]) => self.result = result,
            (Some(Op::LoopMerge), &[end, ..]) => self.loops.push(end),
            (Some(Op::Label), [label]) => _ = self.loops.pop_if(|end| end == label),
            // Outside loops, code may count on the driver's habit for its derivatives.
            (Some(Op::Kill | Op::TerminateInvocation), _)
                if !self.needs_helpers || !self.loops.is_empty() =>
            {
                w.call(self.check);
                w.call(self.kill);
                if self.result == w.void {
                    w.code.write(Op::Return, &[]);
                } else {
                    let anything = w.value(Op::Undef, self.result, &[]);
                    w.code.write(Op::ReturnValue, &[anything]);
                }
                return false;
            }
            (Some(Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation), _) => {
                w.call(self.check)
            }
            _ => {}
        }
        true
    }
}

fn write_check(w: &mut Rewrite<'_>, start: Id) {
    let ([zero, one, three], [header, end, turns]) =
        ([0, 1, 3].map(|n| w.number(n)), [(); 3].map(|()| w.id()));
    let flag = w.load(0);
    let wanted = w.value(Op::IAdd, w.uint, &[flag, three]);
    w.code.write(Op::Branch, &[header]);
    w.code.write(Op::Label, &[header]);
    let before = w.value(Op::Phi, w.uint, &[zero, start, turns, header]);
    w.code.write(Op::IAdd, &[w.uint, turns, before, one]);
    let again = w.is_less(turns, wanted);
    w.code.write(Op::LoopMerge, &[end, header, 0]);
    w.code.write(Op::BranchConditional, &[again, header, end]);
    w.code.write(Op::Label, &[end]);
    let is_cut = w.is_less(turns, three);
    w.branch(is_cut, |w| {
        let flag = w.word(0);
        w.code.write(Op::Store, &[flag, one]);
    });
}

/// Whether a fragment's result can depend on what helper invocations compute.
fn reads_neighbours(op: Op) -> bool {
    use Op::*;
    let is_in = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    is_in(DPdx, FwidthCoarse)
        || is_in(GroupNonUniformElect, GroupNonUniformQuadSwap)
        || matches!(op, ImageQueryLod | ImageSampleImplicitLod | ImageSampleDrefImplicitLod)
        || matches!(op, ImageSampleProjImplicitLod | ImageSampleProjDrefImplicitLod)
}
