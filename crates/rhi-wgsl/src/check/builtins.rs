//! The overloads of WGSL's operators, and of its built-in functions on values.

use super::overloads::Form::{self, *};
use super::overloads::{Callee, Overload};
use crate::ir::{Barrier, Derivative, Func, Subgroup};
use crate::numeric::Operation::{self as O, Each, Swapped};
use crate::syntax::ast::{Binary, Unary};
use crate::tree::Intrinsic;
use crate::types::Scalar::{AbstractFloat, AbstractInt, Bool, F16, F32, F64, I32, I64, U32, U64};
use crate::types::{Scalar, Scalars};

const BOOL: Scalars = only(Bool);
const BITS: Scalars = Scalars::of(&[I32, U32, I64, U64]);
const INTEGER: Scalars = BITS.and(only(AbstractInt));
/// No device has the transcendental functions for `f64`.
const SHORT_FLOAT: Scalars = Scalars::of(&[AbstractFloat, F32, F16]);
const FLOAT: Scalars = SHORT_FLOAT.and(only(F64));
const SIGNED: Scalars = FLOAT.and(Scalars::of(&[AbstractInt, I32, I64]));
const NUMBER: Scalars = INTEGER.and(FLOAT);
const ALL: Scalars = NUMBER.and(BOOL);

const WORD: Form = Fixed(U32, 1);

const fn only(scalar: Scalar) -> Scalars {
    Scalars::of(&[scalar])
}

fn pure(operation: O, scalars: Scalars, parameters: &'static [Form], result: Form) -> Overload {
    Overload { callee: Callee::Numeric(operation), scalars, parameters, result }
}

/// One whose `count` parameters and whose result all have one type.
fn alike(operation: O, scalars: Scalars, count: usize) -> Overload {
    pure(operation, scalars, &[Any; 3][..count], Any)
}

/// With its symbol. `None` for the operators of pointers.
pub(super) fn unary(operator: Unary) -> Option<(&'static str, Vec<Overload>)> {
    match operator {
        Unary::Negate => Some(("-", vec![alike(Each(Func::Neg), SIGNED, 1)])),
        Unary::Not => Some(("!", vec![alike(O::Not, BOOL, 1)])),
        Unary::Complement => Some(("~", vec![alike(Each(Func::Not), INTEGER, 1)])),
        Unary::AddressOf | Unary::Indirection => None,
    }
}

pub(super) fn binary(operator: Binary) -> Vec<Overload> {
    let compare = |operation: O, scalars: Scalars| vec![pure(operation, scalars, &[Any, Any], Like(Bool))];
    let shift = |func: Func| vec![pure(Each(func), INTEGER, &[Any, Like(U32)], Any)];
    let arithmetic = |func: Func, of_matrices: &[Overload]| {
        let forms: [&'static [Form]; 3] = [&[Any, Any], &[Any, One], &[One, Any]];
        [&forms.map(|parameters| pure(Each(func), NUMBER, parameters, Any)), of_matrices].concat()
    };
    let sum = |func: Func| arithmetic(func, &[pure(Each(func), FLOAT, &[Matrix, Matrix], Matrix)]);
    match operator {
        Binary::Or | Binary::OrElse => vec![alike(Each(Func::Or), INTEGER.and(BOOL), 2)],
        Binary::And | Binary::AndThen => vec![alike(Each(Func::And), INTEGER.and(BOOL), 2)],
        Binary::Xor => vec![alike(Each(Func::Xor), INTEGER, 2)],
        Binary::Eq => compare(Each(Func::Eq), ALL),
        Binary::Ne => compare(Each(Func::Ne), ALL),
        Binary::Lt => compare(Each(Func::Lt), NUMBER),
        Binary::Le => compare(Each(Func::Le), NUMBER),
        Binary::Gt => compare(Swapped(Func::Lt), NUMBER),
        Binary::Ge => compare(Swapped(Func::Le), NUMBER),
        Binary::Shl => shift(Func::Shl),
        Binary::Shr => shift(Func::Shr),
        Binary::Add => sum(Func::Add),
        Binary::Sub => sum(Func::Sub),
        Binary::Div => arithmetic(Func::Div, &[]),
        Binary::Rem => arithmetic(Func::Rem, &[]),
        Binary::Mul => arithmetic(
            Func::Mul,
            &[
                pure(Each(Func::Mul), FLOAT, &[Matrix, One], Matrix),
                pure(Each(Func::Mul), FLOAT, &[One, Matrix], Matrix),
                pure(O::Product, FLOAT, &[Matrix, Row], Column),
                pure(O::Product, FLOAT, &[Column, Matrix], Row),
                pure(O::Product, FLOAT, &[Matrix, Factor], Product),
            ],
        ),
    }
}

/// `checks_derivatives` says whether a derivative must stand in uniform control flow.
pub(super) fn function(name: &str, checks_derivatives: bool) -> Option<Vec<Overload>> {
    let intrinsic = |intrinsic: Intrinsic, scalars: Scalars, parameters: &'static [Form], result: Form| {
        Overload { callee: Callee::Intrinsic(intrinsic), scalars, parameters, result }
    };
    let barrier = |barrier: Barrier| intrinsic(Intrinsic::Barrier(barrier), BOOL, &[], Nothing);
    Some(match name {
        "select" => vec![
            pure(Each(Func::Select), ALL, &[Any, Any, Fixed(Bool, 1)], Any),
            pure(Each(Func::Select), ALL, &[Any, Any, Like(Bool)], Any),
        ],
        "mix" => vec![alike(Each(Func::Mix), FLOAT, 3), pure(Each(Func::Mix), FLOAT, &[Any, Any, One], Any)],
        "workgroupBarrier" => vec![barrier(Barrier::Workgroup)],
        "storageBarrier" => vec![barrier(Barrier::Storage)],
        "textureBarrier" => vec![barrier(Barrier::Texture)],
        _ if let Some(derivative) = derivative(name) => {
            vec![intrinsic(Intrinsic::Derivative(derivative, checks_derivatives), only(F32), &[Any], Any)]
        }
        _ if let Some((function, scalars, parameters, result)) = subgroup(name) => {
            let overload = intrinsic(Intrinsic::Subgroup(function), scalars, parameters, result);
            // With no condition, a ballot gives the active invocations.
            let of_active =
                (function == Subgroup::Ballot).then_some(Overload { parameters: &[], ..overload });
            [overload].into_iter().chain(of_active).collect()
        }
        _ => {
            let each = per_component(name).map(|(func, scalars, count)| alike(Each(func), scalars, count));
            vec![each.or_else(|| other(name))?]
        }
    })
}

/// With its types, and the number of its arguments.
fn per_component(name: &str) -> Option<(Func, Scalars, usize)> {
    Some(match name {
        "abs" => (Func::Abs, NUMBER, 1),
        "sign" => (Func::Sign, SIGNED, 1),
        "min" => (Func::Min, NUMBER, 2),
        "max" => (Func::Max, NUMBER, 2),
        "clamp" => (Func::Clamp, NUMBER, 3),
        "ceil" => (Func::Ceil, FLOAT, 1),
        "floor" => (Func::Floor, FLOAT, 1),
        "round" => (Func::Round, FLOAT, 1),
        "trunc" => (Func::Trunc, FLOAT, 1),
        "fract" => (Func::Fract, FLOAT, 1),
        "sqrt" => (Func::Sqrt, FLOAT, 1),
        "inverseSqrt" => (Func::InverseSqrt, FLOAT, 1),
        "step" => (Func::Step, FLOAT, 2),
        "fma" => (Func::Fma, FLOAT, 3),
        "quantizeToF16" => (Func::Quantize, only(F32), 1),
        "sin" => (Func::Sin, SHORT_FLOAT, 1),
        "cos" => (Func::Cos, SHORT_FLOAT, 1),
        "tan" => (Func::Tan, SHORT_FLOAT, 1),
        "asin" => (Func::Asin, SHORT_FLOAT, 1),
        "acos" => (Func::Acos, SHORT_FLOAT, 1),
        "atan" => (Func::Atan, SHORT_FLOAT, 1),
        "atan2" => (Func::Atan2, SHORT_FLOAT, 2),
        "sinh" => (Func::Sinh, SHORT_FLOAT, 1),
        "cosh" => (Func::Cosh, SHORT_FLOAT, 1),
        "tanh" => (Func::Tanh, SHORT_FLOAT, 1),
        "asinh" => (Func::Asinh, SHORT_FLOAT, 1),
        "acosh" => (Func::Acosh, SHORT_FLOAT, 1),
        "atanh" => (Func::Atanh, SHORT_FLOAT, 1),
        "exp" => (Func::Exp, SHORT_FLOAT, 1),
        "exp2" => (Func::Exp2, SHORT_FLOAT, 1),
        "log" => (Func::Log, SHORT_FLOAT, 1),
        "log2" => (Func::Log2, SHORT_FLOAT, 1),
        "pow" => (Func::Pow, SHORT_FLOAT, 2),
        "countLeadingZeros" => (Func::LeadingZeros, BITS, 1),
        "countTrailingZeros" => (Func::TrailingZeros, BITS, 1),
        "countOneBits" => (Func::Ones, BITS, 1),
        "reverseBits" => (Func::Reverse, BITS, 1),
        "firstLeadingBit" => (Func::FirstLeading, BITS, 1),
        "firstTrailingBit" => (Func::FirstTrailing, BITS, 1),
        _ => return None,
    })
}

fn other(name: &str) -> Option<Overload> {
    let is_signed = name.ends_with("snorm");
    Some(match name {
        "all" => pure(O::Reduce(Func::And), BOOL, &[Any], One),
        "any" => pure(O::Reduce(Func::Or), BOOL, &[Any], One),
        "saturate" => alike(O::Saturate, FLOAT, 1),
        "radians" => alike(O::Radians, FLOAT, 1),
        "degrees" => alike(O::Degrees, FLOAT, 1),
        "smoothstep" => alike(O::Smoothstep, FLOAT, 3),
        "ldexp" => pure(Each(Func::Ldexp), FLOAT, &[Any, Like(I32)], Any),
        "modf" => pure(O::Modf, FLOAT, &[Any], Split(false)),
        "frexp" => pure(O::Frexp, FLOAT, &[Any], Split(true)),
        "extractBits" => pure(Each(Func::Extract), BITS, &[Any, WORD, WORD], Any),
        "insertBits" => pure(Each(Func::Insert), BITS, &[Any, Any, WORD, WORD], Any),
        "dot" => pure(O::Dot, NUMBER, &[Vector, Vector], One),
        "dot4I8Packed" => pure(O::DotBytes, only(I32), &[WORD, WORD], One),
        "dot4U8Packed" => pure(O::DotBytes, only(U32), &[WORD, WORD], One),
        "cross" => pure(O::Cross, FLOAT, &[Wide(3), Wide(3)], Wide(3)),
        "length" => pure(O::Length, FLOAT, &[Any], One),
        "distance" => pure(O::Distance, FLOAT, &[Any, Any], One),
        "normalize" => pure(O::Normalize, FLOAT, &[Vector], Vector),
        "faceForward" => pure(O::FaceForward, FLOAT, &[Vector; 3], Vector),
        "reflect" => pure(O::Reflect, FLOAT, &[Vector; 2], Vector),
        "refract" => pure(O::Refract, FLOAT, &[Vector, Vector, One], Vector),
        "transpose" => pure(O::Transpose, FLOAT, &[Matrix], Transposed),
        "determinant" => pure(O::Determinant, FLOAT, &[Square], One),
        "pack4x8snorm" | "pack4x8unorm" => pure(O::PackNormalized { is_signed }, only(F32), &[Wide(4)], WORD),
        "pack2x16snorm" | "pack2x16unorm" => {
            pure(O::PackNormalized { is_signed }, only(F32), &[Wide(2)], WORD)
        }
        "pack2x16float" => pure(O::PackHalves, only(F32), &[Wide(2)], WORD),
        "pack4xI8" | "pack4xU8" | "pack4xI8Clamp" | "pack4xU8Clamp" => {
            let scalar = if name.contains('I') { I32 } else { U32 };
            pure(O::PackBytes { clamps: name.ends_with("Clamp") }, only(scalar), &[Wide(4)], WORD)
        }
        "unpack4x8snorm" | "unpack4x8unorm" => {
            pure(O::UnpackNormalized { is_signed }, only(F32), &[WORD], Wide(4))
        }
        "unpack2x16snorm" | "unpack2x16unorm" => {
            pure(O::UnpackNormalized { is_signed }, only(F32), &[WORD], Wide(2))
        }
        "unpack2x16float" => pure(O::UnpackHalves, only(F32), &[WORD], Wide(2)),
        "unpack4xI8" => pure(O::UnpackBytes, only(I32), &[WORD], Wide(4)),
        "unpack4xU8" => pure(O::UnpackBytes, only(U32), &[WORD], Wide(4)),
        _ => return None,
    })
}

fn derivative(name: &str) -> Option<Derivative> {
    let axes = [("dpdx", Some(0)), ("dpdy", Some(1)), ("fwidth", None)];
    let (axis, suffix) =
        axes.into_iter().find_map(|(start, axis)| Some((axis, name.strip_prefix(start)?)))?;
    let precisions = [("", None), ("Coarse", Some(false)), ("Fine", Some(true))];
    precisions.into_iter().find(|it| it.0 == suffix).map(|(_, is_fine)| Derivative { axis, is_fine })
}

fn subgroup(name: &str) -> Option<(Subgroup, Scalars, &'static [Form], Form)> {
    use Subgroup as S;
    let of = |function: S, scalars: Scalars| (function, scalars, &[Any][..], Any);
    let choosing = |function: S| (function, NUMBER, &[Any, Index][..], Any);
    Some(match name {
        "subgroupBarrier" => (S::Barrier, BOOL, &[], Nothing),
        "subgroupElect" => (S::Elect, BOOL, &[], One),
        "subgroupAll" => (S::All, BOOL, &[One], One),
        "subgroupAny" => (S::Any, BOOL, &[One], One),
        "subgroupBallot" => (S::Ballot, BOOL, &[One], Fixed(U32, 4)),
        "subgroupAdd" => of(S::Reduce(Func::Add), NUMBER),
        "subgroupMul" => of(S::Reduce(Func::Mul), NUMBER),
        "subgroupMin" => of(S::Reduce(Func::Min), NUMBER),
        "subgroupMax" => of(S::Reduce(Func::Max), NUMBER),
        "subgroupAnd" => of(S::Reduce(Func::And), BITS),
        "subgroupOr" => of(S::Reduce(Func::Or), BITS),
        "subgroupXor" => of(S::Reduce(Func::Xor), BITS),
        "subgroupInclusiveAdd" => of(S::InclusiveScan(Func::Add), NUMBER),
        "subgroupInclusiveMul" => of(S::InclusiveScan(Func::Mul), NUMBER),
        "subgroupExclusiveAdd" => of(S::ExclusiveScan(Func::Add), NUMBER),
        "subgroupExclusiveMul" => of(S::ExclusiveScan(Func::Mul), NUMBER),
        "subgroupBroadcastFirst" => of(S::BroadcastFirst, NUMBER),
        "subgroupBroadcast" => choosing(S::Broadcast),
        "subgroupShuffle" => choosing(S::Shuffle),
        "subgroupShuffleXor" => choosing(S::ShuffleXor),
        "subgroupShuffleUp" => choosing(S::ShuffleUp),
        "subgroupShuffleDown" => choosing(S::ShuffleDown),
        "quadBroadcast" => choosing(S::QuadBroadcast),
        "quadSwapX" => of(S::QuadSwap(0), NUMBER),
        "quadSwapY" => of(S::QuadSwap(1), NUMBER),
        "quadSwapDiagonal" => of(S::QuadSwap(2), NUMBER),
        _ => return None,
    })
}
