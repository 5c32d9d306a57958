//! Instructions at which the threads of a block or a warp meet.

use super::{Decoded, Decoder, condition, register, unknown};
use crate::parse::Operand;
use crate::program::{Condition, Exchange, Op, SINK, Shuffle, Vote};
use crate::types::Type;

pub(super) fn barrier(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    d.flag("cta");
    d.flag("aligned");
    let kind = d.one_of(&["sync", "red"]).ok_or_else(unknown)?;
    let warp = kind == "sync" && d.flag("warp");
    // Every thread must reach the same instruction, so the barrier's number adds nothing.
    match (kind, d.operands) {
        ("sync", [mask]) if warp => {
            let exchange = Exchange::Vote { to: SINK, vote: Vote::All, condition: Condition::ALWAYS };
            Ok(Op::Warp { mask: d.source(mask, Type::U32)?, exchange })
        }
        ("sync", [Operand::Literal(_)]) => {
            Ok(Op::Barrier { to: SINK, vote: Vote::All, condition: Condition::ALWAYS })
        }
        ("red", [to, Operand::Literal(_), own]) => {
            let vote = d
                .choice(&[("popc", Vote::Count), ("and", Vote::All), ("or", Vote::Any)])
                .ok_or_else(unknown)?;
            let t = d.ty()?;
            Ok(Op::Barrier { to: d.destination(to, t)?, vote, condition: condition(own, d.scope)? })
        }
        _ => Err("only barriers of the whole block, with a literal number, are supported".into()),
    }
}

pub(super) fn vote(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let t = d.ty()?;
    let votes = [("all", Vote::All), ("any", Vote::Any), ("uni", Vote::Uniform), ("ballot", Vote::Ballot)];
    let vote = d.choice(&votes).filter(|_| d.flag("sync")).ok_or_else(unknown)?;
    let [to, own, mask] = d.operands()?;
    let exchange = Exchange::Vote { to: d.destination(to, t)?, vote, condition: condition(own, d.scope)? };
    Ok(Op::Warp { mask: d.source(mask, Type::U32)?, exchange })
}

pub(super) fn shuffle(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let t = Type::U32;
    let modes =
        [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Butterfly), ("idx", Shuffle::Index)];
    let mode = d.choice(&modes).filter(|_| d.flag("sync") && d.flag("b32")).ok_or_else(unknown)?;
    let [to, value, lane, bounds, mask] = d.operands()?;
    let (to, in_range) = match *to {
        Operand::Pair(to, in_range) => (register(to, t, d.scope)?, register(in_range, Type::PRED, d.scope)?),
        _ => (d.destination(to, t)?, SINK),
    };
    let from = [d.source(value, t)?, d.source(lane, t)?, d.source(bounds, t)?];
    Ok(Op::Warp { mask: d.source(mask, t)?, exchange: Exchange::Shuffle { to, in_range, mode, from } })
}
