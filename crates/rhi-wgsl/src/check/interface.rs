//! Entry points: their stages, inputs and outputs.

use super::Checker;
use super::attributes::Attributes;
use super::declaration::known_before_dispatch;
use crate::fault::{Result, Span, fault, require};
use crate::syntax::ast;
use crate::tree::{Expr, Function, Parameter, Stage};
use crate::types::{Builtin, Count, Interpolation, Io, Sampling, Scalar, Type};

/// A stage, and whether the value is its output.
type Side = (Stage, bool);

/// A built-in value's name, its components and their number, and where it can stand.
type Row = (&'static str, Builtin, (Scalar, u32), &'static [Side]);

const BUILTINS: &[Row] = {
    use Builtin::*;
    use Scalar::{Bool, F32, U32};
    use Stage::{Compute, Fragment, Vertex};
    const KERNEL: &[Side] = &[(Compute, false)];
    const SUBGROUP: &[Side] = &[(Compute, false), (Fragment, false)];
    &[
        ("vertex_index", VertexIndex, (U32, 1), &[(Vertex, false)]),
        ("instance_index", InstanceIndex, (U32, 1), &[(Vertex, false)]),
        ("draw_index", DrawIndex, (U32, 1), &[(Vertex, false)]),
        ("clip_distances", ClipDistances, (F32, 8), &[(Vertex, true)]),
        ("primitive_index", PrimitiveIndex, (U32, 1), &[(Fragment, false)]),
        ("position", Position, (F32, 4), &[(Vertex, true), (Fragment, false)]),
        ("front_facing", FrontFacing, (Bool, 1), &[(Fragment, false)]),
        ("frag_depth", FragDepth, (F32, 1), &[(Fragment, true)]),
        ("sample_index", SampleIndex, (U32, 1), &[(Fragment, false)]),
        ("sample_mask", SampleMask, (U32, 1), &[(Fragment, false), (Fragment, true)]),
        ("local_invocation_id", LocalInvocationId, (U32, 3), KERNEL),
        ("local_invocation_index", LocalInvocationIndex, (U32, 1), KERNEL),
        ("global_invocation_id", GlobalInvocationId, (U32, 3), KERNEL),
        ("global_invocation_index", GlobalInvocationIndex, (U32, 1), KERNEL),
        ("workgroup_id", WorkgroupId, (U32, 3), KERNEL),
        ("workgroup_index", WorkgroupIndex, (U32, 1), KERNEL),
        ("num_workgroups", NumWorkgroups, (U32, 3), KERNEL),
        ("subgroup_invocation_id", SubgroupInvocationId, (U32, 1), SUBGROUP),
        ("subgroup_size", SubgroupSize, (U32, 1), SUBGROUP),
        ("subgroup_id", SubgroupId, (U32, 1), KERNEL),
        ("num_subgroups", NumSubgroups, (U32, 1), KERNEL),
    ]
};

impl<'a> Checker<'a> {
    /// What the attributes connect a member, a parameter or a result to.
    pub(super) fn io(
        &mut self,
        attributes: &mut Attributes<'a>,
        ty: &Type,
        span: Span,
    ) -> Result<Option<Io>> {
        if let Some([name]) = attributes.take("builtin", 1..=1)? {
            let text = name.word().unwrap_or_default();
            let Some(&(_, builtin, (scalar, width), _)) = BUILTINS.iter().find(|known| known.0 == text)
            else {
                return Err(fault!(Kernel, name.span, "no built-in value has this name"));
            };
            if builtin == Builtin::ClipDistances {
                let fits =
                    (1..=width).any(|count| *ty == Type::array(Type::Scalar(scalar), Count::Fixed(count)));
                require!(fits, Kernel, span, "{text} is an array of 1 to {width} {scalar}, not {ty}");
            } else {
                let wanted = Type::vector(scalar, width);
                require!(*ty == wanted, Kernel, span, "{text} is {wanted}, not {ty}");
            }
            let is_invariant = builtin == Builtin::Position && attributes.flag("invariant")?;
            return Ok(Some(Io::Builtin { builtin, is_invariant }));
        }
        let Some(location) = self.number_attribute(attributes, "location")? else { return Ok(None) };
        let blend_source = self.number_attribute(attributes, "blend_src")?;
        let fits = blend_source.is_none_or(|source| source <= 1 && location == 0);
        require!(fits, Kernel, span, "`@blend_src` is 0 or 1, and stands at location 0");
        let Some((scalar, _)) = ty.components().filter(|&(scalar, _)| scalar != Scalar::Bool) else {
            return Err(fault!(Kernel, span, "a location holds a number or a vector of numbers, not {ty}"));
        };
        require!(
            scalar.size() <= 4,
            Unsupported,
            span,
            "location {location} must hold numbers of 16 or 32 bits"
        );
        let arguments = attributes.take("interpolate", 1..=2)?.unwrap_or_default();
        let (interpolation, sampling) = interpolation(arguments, scalar.is_float())
            .ok_or_else(|| fault!(Kernel, span, "{ty} cannot be interpolated in this way"))?;
        Ok(Some(Io::Location { location, interpolation, sampling, blend_source }))
    }

    /// The stage that the attributes give a function, and a kernel's `@workgroup_size`.
    pub(super) fn stage(
        &mut self,
        attributes: &mut Attributes<'a>,
        span: Span,
    ) -> Result<(Option<Stage>, Vec<Expr>)> {
        for (name, stage) in [("vertex", Stage::Vertex), ("fragment", Stage::Fragment)] {
            if attributes.flag(name)? {
                return Ok((Some(stage), Vec::new()));
            }
        }
        if !attributes.flag("compute")? {
            return Ok((None, Vec::new()));
        }
        let missing = || fault!(Kernel, span, "a compute entry point needs a `@workgroup_size`");
        let sizes = attributes.take("workgroup_size", 1..=3)?.ok_or_else(missing)?;
        let sizes = sizes
            .iter()
            .map(|size| self.index_value(size, "a workgroup's size"))
            .collect::<Result<Vec<_>>>()?;
        sizes.iter().try_for_each(known_before_dispatch)?;
        Ok((Some(Stage::Compute), sizes))
    }
}

fn interpolation(arguments: &[ast::Expr<'_>], is_float: bool) -> Option<(Interpolation, Sampling)> {
    let word = |at: usize| arguments.get(at).map_or(Some(""), ast::Expr::word);
    let interpolation = match (word(0)?, is_float) {
        ("flat", _) | ("", false) => {
            return matches!(word(1)?, "" | "first" | "either")
                .then_some((Interpolation::Flat, Sampling::Center));
        }
        ("" | "perspective", true) => Interpolation::Perspective,
        ("linear", true) => Interpolation::Linear,
        _ => return None,
    };
    match word(1)? {
        "" | "center" => Some((interpolation, Sampling::Center)),
        "centroid" => Some((interpolation, Sampling::Centroid)),
        "sample" => Some((interpolation, Sampling::Sample)),
        _ => None,
    }
}

/// Any other function passes.
pub(super) fn check_entry_point(function: &Function) -> Result<()> {
    let Some(stage) = function.stage else { return Ok(()) };
    check_side(&function.parameters, (stage, false))?;
    let outputs = match function.result.ty {
        Type::Void => Vec::new(),
        _ => check_side(std::slice::from_ref(&function.result), (stage, true))?,
    };
    let count = |start: &str| outputs.iter().filter(|name| name.starts_with(start)).count();
    require!(
        matches!([count("blend source"), count("location")], [0, _] | [2, 0]),
        Kernel,
        function.span,
        "with `@blend_src`, the outputs are the sources 0 and 1, and no other location"
    );
    let has_position = outputs.contains(&"position".into());
    require!(
        stage != Stage::Vertex || has_position,
        Kernel,
        function.span,
        "a vertex shader must return a position"
    );
    Ok(())
}

/// Returns the name of each built-in value and location.
fn check_side(parameters: &[Parameter], side: Side) -> Result<Vec<String>> {
    let (mut seen, stage) = (std::collections::BTreeSet::new(), format!("{:?}", side.0).to_lowercase());
    let what = if side.1 { "output" } else { "input" };
    for Parameter { span, ty, io, .. } in parameters {
        let ios = match ty {
            Type::Struct(structure) => structure.members.iter().map(|member| member.io).collect(),
            _ => vec![*io],
        };
        for io in ios {
            let (name, fits) = match io {
                Some(Io::Location { blend_source: Some(source), .. }) => {
                    (format!("blend source {source}"), side == (Stage::Fragment, true))
                }
                Some(Io::Location { location, .. }) => {
                    (format!("location {location}"), side.0 != Stage::Compute)
                }
                Some(Io::Builtin { builtin, .. }) => {
                    let (name, .., sides) =
                        BUILTINS.iter().find(|known| known.1 == builtin).expect("each is listed");
                    (name.to_string(), sides.contains(&side))
                }
                None => return Err(fault!(Kernel, *span, "each {what} needs a `@builtin` or a `@location`")),
            };
            require!(fits, Kernel, *span, "{name} is no {what} of a {stage} entry point");
            require!(seen.insert(name.clone()), Kernel, *span, "two {what}s are {name}");
        }
    }
    Ok(seen.into_iter().collect())
}
