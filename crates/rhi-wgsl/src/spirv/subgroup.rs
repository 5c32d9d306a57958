//! Subgroup operations.

use spirv::{Capability, GroupOperation, Op, Scope};

use super::Emitter;
use super::arithmetic::by_kind;
use crate::ir::{Barrier, Func, Reg, Scalar, Subgroup};

fn arithmetic(func: Func, of: Scalar) -> Op {
    match func {
        Func::Add => by_kind(of, [Op::GroupNonUniformFAdd, Op::GroupNonUniformIAdd, Op::GroupNonUniformIAdd]),
        Func::Mul => by_kind(of, [Op::GroupNonUniformFMul, Op::GroupNonUniformIMul, Op::GroupNonUniformIMul]),
        Func::Min => by_kind(of, [Op::GroupNonUniformFMin, Op::GroupNonUniformSMin, Op::GroupNonUniformUMin]),
        Func::Max => by_kind(of, [Op::GroupNonUniformFMax, Op::GroupNonUniformSMax, Op::GroupNonUniformUMax]),
        Func::And => Op::GroupNonUniformBitwiseAnd,
        Func::Or => Op::GroupNonUniformBitwiseOr,
        _ => Op::GroupNonUniformBitwiseXor,
    }
}

impl Emitter<'_> {
    pub(super) fn subgroup(&mut self, reg: Reg, function: Subgroup, operands: &[Reg]) {
        use Capability as C;
        let (ty, mut operands) = (self.ty(reg), self.get_all(operands));
        let mut over = |func: Func, how: GroupOperation| {
            operands.insert(0, how as u32);
            (arithmetic(func, ty), C::GroupNonUniformArithmetic)
        };
        self.w.need(C::GroupNonUniform);
        let (op, capability) = match function {
            Subgroup::Barrier => return self.barrier(Scope::Subgroup, Barrier::Workgroup),
            Subgroup::Elect => (Op::GroupNonUniformElect, C::GroupNonUniform),
            Subgroup::All => (Op::GroupNonUniformAll, C::GroupNonUniformVote),
            Subgroup::Any => (Op::GroupNonUniformAny, C::GroupNonUniformVote),
            Subgroup::Ballot => (Op::GroupNonUniformBallot, C::GroupNonUniformBallot),
            Subgroup::Reduce(func) => over(func, GroupOperation::Reduce),
            Subgroup::InclusiveScan(func) => over(func, GroupOperation::InclusiveScan),
            Subgroup::ExclusiveScan(func) => over(func, GroupOperation::ExclusiveScan),
            Subgroup::Broadcast => (Op::GroupNonUniformBroadcast, C::GroupNonUniformBallot),
            Subgroup::BroadcastFirst => (Op::GroupNonUniformBroadcastFirst, C::GroupNonUniformBallot),
            Subgroup::Shuffle => (Op::GroupNonUniformShuffle, C::GroupNonUniformShuffle),
            Subgroup::ShuffleXor => (Op::GroupNonUniformShuffleXor, C::GroupNonUniformShuffle),
            Subgroup::ShuffleUp => (Op::GroupNonUniformShuffleUp, C::GroupNonUniformShuffleRelative),
            Subgroup::ShuffleDown => (Op::GroupNonUniformShuffleDown, C::GroupNonUniformShuffleRelative),
            Subgroup::QuadBroadcast => (Op::GroupNonUniformQuadBroadcast, C::GroupNonUniformQuad),
            Subgroup::QuadSwap(direction) => {
                operands.push(self.w.word(direction));
                (Op::GroupNonUniformQuadSwap, C::GroupNonUniformQuad)
            }
        };
        self.w.need(capability);
        operands.insert(0, self.w.word(Scope::Subgroup as u32));
        let result = if ty == Scalar::Tuple { self.w.vector(Scalar::U32, 4) } else { self.w.scalar(ty) };
        let value = self.w.value(op, result, &operands);
        if ty == Scalar::Tuple { self.set_tuple(reg, value, Scalar::U32, 4) } else { self.set(reg, value) }
    }
}
