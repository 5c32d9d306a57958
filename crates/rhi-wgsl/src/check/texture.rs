//! The built-in functions of textures, whose parameters follow from the texture's type.

use std::ops::RangeInclusive;

use rhi_core::ViewKind;

use super::Checker;
use super::expression::{constant, runtime};
use super::overloads::no_overload;
use crate::constant::Constant;
use crate::fault::{Result, Span, require};
use crate::ir::{Atomic, Role, TextureFunction};
use crate::tree::{Expr, Kind, TextureCall};
use crate::types::{Scalar, Texture, TextureClass, Type};

/// What WGSL allows, and every device has.
const OFFSETS: RangeInclusive<i128> = -8..=7;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Function {
    Dimensions,
    NumLayers,
    NumLevels,
    NumSamples,
    Load,
    Store,
    Atomic(Atomic),
    /// With the parameters after the coordinates.
    Sample(&'static [Role]),
    SampleCompareLevel,
    SampleBaseClampToEdge,
    Gather,
    GatherCompare,
}

pub(super) fn function(name: &str) -> Option<Function> {
    Some(match name.strip_prefix("texture")? {
        "Dimensions" => Function::Dimensions,
        "NumLayers" => Function::NumLayers,
        "NumLevels" => Function::NumLevels,
        "NumSamples" => Function::NumSamples,
        "Load" => Function::Load,
        "Store" => Function::Store,
        "AtomicAdd" => Function::Atomic(Atomic::Add),
        "AtomicMin" => Function::Atomic(Atomic::Min),
        "AtomicMax" => Function::Atomic(Atomic::Max),
        "AtomicAnd" => Function::Atomic(Atomic::And),
        "AtomicOr" => Function::Atomic(Atomic::Or),
        "AtomicXor" => Function::Atomic(Atomic::Xor),
        "Sample" => Function::Sample(&[]),
        "SampleBias" => Function::Sample(&[Role::Bias]),
        "SampleLevel" => Function::Sample(&[Role::Level]),
        "SampleGrad" => Function::Sample(&[Role::GradientX, Role::GradientY]),
        "SampleCompare" => Function::Sample(&[Role::Reference]),
        "SampleCompareLevel" => Function::SampleCompareLevel,
        "SampleBaseClampToEdge" => Function::SampleBaseClampToEdge,
        "Gather" => Function::Gather,
        "GatherCompare" => Function::GatherCompare,
        _ => return None,
    })
}

/// The parameters of a function for one type of texture.
struct Signature {
    function: TextureFunction,
    required: Vec<Role>,
    optional: Option<Role>,
    result: Type,
}

/// `None` if the function does not take such a texture.
fn signature(function: Function, texture: &Texture) -> Option<Signature> {
    use {Function as F, TextureClass as C, TextureFunction as T};
    let (is_depth, is_external) = (texture.class == C::Depth, texture.class == C::External);
    let has_levels = texture.has_levels() && !is_external;
    let (word, texel) =
        (Type::Scalar(Scalar::U32), Type::vector(texture.scalar(), if is_depth { 1 } else { 4 }));
    let query = |function: T, optional: Option<Role>, result: Type| Signature {
        function,
        required: vec![Role::Texture],
        optional,
        result,
    };
    let access = |function: T, before: &[Role], after: &[Role], result: Type| {
        let is_sampled = matches!(function, T::Sample | T::Gather);
        let middle = [
            Some(Role::Texture),
            is_sampled.then_some(Role::Sampler),
            Some(Role::Coordinate),
            texture.has_layers().then_some(Role::Layer),
        ];
        let required = [before, &Vec::from_iter(middle.into_iter().flatten()), after].concat();
        let takes_offset = is_sampled && !texture.is_cube() && texture.kind != ViewKind::D1;
        Signature { function, required, optional: takes_offset.then_some(Role::Offset), result }
    };
    let (is_color, gathered) = (texture.class == C::Sampled(Scalar::F32), Type::Vector(texture.scalar(), 4));
    Some(match (function, texture.class) {
        (F::Dimensions, _) => {
            query(T::Size, has_levels.then_some(Role::Level), Type::vector(Scalar::U32, texture.dimensions()))
        }
        (F::NumLayers, _) if texture.has_layers() => query(T::Size, None, word),
        (F::NumLevels, _) if has_levels => query(T::Levels, None, word),
        (F::NumSamples, _) if texture.is_multisampled => query(T::Samples, None, word),
        (F::Load, C::Storage { reads: false, .. }) => return None,
        (F::Load, _) if texture.is_multisampled => access(T::Load, &[], &[Role::Sample], texel),
        (F::Load, _) if !texture.is_cube() => {
            access(T::Load, &[], &[Role::Level][..has_levels.into()], texel)
        }
        (F::Store, C::Storage { writes: true, .. }) => access(T::Store, &[], &[Role::Value], Type::Void),
        (F::Atomic(atomic), C::Storage { is_atomic: true, .. }) => {
            access(T::Atomic(atomic), &[], &[Role::Value], Type::Void)
        }
        (F::SampleBaseClampToEdge, _)
            if texture.has_levels() && texture.kind == ViewKind::D2 && (is_color || is_external) =>
        {
            Signature { optional: None, ..access(T::Sample, &[], &[], texel) }
        }
        _ if !has_levels => return None,
        (F::Sample(after @ ([] | [Role::Level] | [Role::Reference])), C::Depth) => {
            access(T::Sample, &[], after, texel)
        }
        (F::Sample(after), _) if is_color && after != [Role::Reference] => {
            access(T::Sample, &[], after, texel)
        }
        (F::SampleCompareLevel, C::Depth) => access(T::Sample, &[], &[Role::Reference], texel),
        (F::GatherCompare, C::Depth) => access(T::Gather, &[], &[Role::Reference], gathered),
        (F::Gather, _) if texture.dimensions() == 2 => {
            access(T::Gather, &[Role::Component][..(!is_depth).into()], &[], gathered)
        }
        _ => return None,
    })
}

impl Signature {
    /// The type of a parameter. Where it may be signed or not, it goes by the argument's.
    fn ty(&self, role: Role, texture: &Texture, argument: &Type) -> Type {
        let whole = if argument.scalar() == Some(Scalar::U32) { Scalar::U32 } else { Scalar::I32 };
        let (is_sampled, width) =
            (self.required.contains(&Role::Sampler), texture.dimensions() + u32::from(texture.is_cube()));
        match role {
            Role::Texture => Type::Texture(*texture),
            Role::Sampler => Type::Sampler { compares: self.required.contains(&Role::Reference) },
            Role::Coordinate if !is_sampled => Type::vector(whole, width),
            Role::Coordinate | Role::GradientX | Role::GradientY => Type::vector(Scalar::F32, width),
            Role::Level if is_sampled && texture.class != TextureClass::Depth => Type::Scalar(Scalar::F32),
            Role::Level | Role::Layer | Role::Sample | Role::Component => Type::Scalar(whole),
            Role::Bias | Role::Reference => Type::Scalar(Scalar::F32),
            Role::Offset => Type::vector(Scalar::I32, width),
            Role::Value => {
                Type::vector(texture.scalar(), if self.function == TextureFunction::Store { 4 } else { 1 })
            }
        }
    }
}

impl Checker<'_> {
    pub(super) fn call_with_texture(
        &mut self,
        name: &str,
        function: Function,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let texture = arguments
            .iter()
            .find_map(|it| if let Type::Texture(texture) = it.ty { Some(texture) } else { None });
        let found = texture.and_then(|texture| {
            let signature = signature(function, &texture)?;
            let roles = Vec::from_iter(
                signature.required.iter().copied().chain(signature.optional).take(arguments.len()),
            );
            let types = Vec::from_iter(
                roles.iter().zip(&arguments).map(|(&role, it)| signature.ty(role, &texture, &it.ty)),
            );
            let fits = roles.len() == arguments.len().max(signature.required.len())
                && arguments.iter().zip(&types).all(|(argument, ty)| argument.ty.converts_to(ty));
            fits.then_some((texture, signature, roles, types))
        });
        let (texture, signature, roles, types) = found.ok_or_else(|| no_overload(name, &arguments, span))?;
        let mut arguments = Vec::from_iter(roles.into_iter().zip(self.convert_each(arguments, types)?));
        for (role, argument) in &arguments {
            match role {
                Role::Offset => check_constant(argument, OFFSETS, "an offset")?,
                Role::Component => check_constant(argument, 0..=3, "the component")?,
                _ => {}
            }
        }
        let clamps_to_edge = function == Function::SampleBaseClampToEdge;
        if clamps_to_edge
            || function == Function::SampleCompareLevel
            || function == Function::Load && texture.class == TextureClass::External
        {
            arguments.push((Role::Level, constant(Constant::Zeros, Type::Scalar(Scalar::U32), span)));
        }
        let call = TextureCall {
            function: signature.function,
            counts_layers: function == Function::NumLayers,
            clamps_to_edge,
            needs_uniformity: self.body.checks_derivatives,
        };
        Ok(runtime(Kind::Texture(call, arguments), signature.result, span))
    }
}

fn check_constant(argument: &Expr, range: RangeInclusive<i128>, what: &str) -> Result<()> {
    let numbers = argument.constant().map(|value| value.numbers(&argument.ty));
    let fits = numbers.is_some_and(|numbers| numbers.iter().all(|number| range.contains(&number.int())));
    require!(fits, Kernel, argument.span, "{what} is a constant from {} to {}", range.start(), range.end());
    Ok(())
}
