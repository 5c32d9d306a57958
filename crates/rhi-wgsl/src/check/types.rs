//! Types, from the way that they are written.

use std::rc::Rc;

use rhi_core::{Format, ViewKind};

use super::Checker;
use super::scope::Item;
use crate::fault::{Result, Span, check_limit, fault, require};
use crate::limits;
use crate::syntax::ast::{Expr, ExprKind, Name};
use crate::tree::{Kind, Override, Phase};
use crate::types::{AddressSpace, Count, Pointer, Scalar, TexelFormat, Texture, TextureClass, Type};

/// The vector or matrix type that a name starts with, with `bool` components, and the rest of the name.
pub(super) fn numeric_shape(name: &str) -> Option<(Type, &str)> {
    let (scalar, size) = (Scalar::Bool, |digit: u8| u32::from(digit - b'0'));
    match *name.as_bytes() {
        [b'v', b'e', b'c', width @ b'2'..=b'4', ..] => Some((Type::Vector(scalar, size(width)), &name[4..])),
        [b'm', b'a', b't', columns @ b'2'..=b'4', b'x', rows @ b'2'..=b'4', ..] => {
            Some((Type::Matrix { scalar, columns: size(columns), rows: size(rows) }, &name[6..]))
        }
        _ => None,
    }
}

pub(super) fn check_extent(ty: Type, span: Span) -> Result<Type> {
    check_limit(ty.traits().depth, limits::NESTING, span, "this type is nested deeper")?;
    let (size, limit) = (ty.size(), limits::TYPE);
    require!(size <= limit, Kernel, span, "a type of {size} bytes is too large; the limit is {limit}");
    Ok(ty)
}

/// The address space that a template list starts with, and whether the access after it allows writing.
pub(super) fn address_space(space: &Expr<'_>, access: Option<&Expr<'_>>) -> Result<(AddressSpace, bool)> {
    use AddressSpace::*;
    let found = [Function, Private, Workgroup, Uniform, Storage, Immediate]
        .into_iter()
        .find(|known| space.word() == Some(&known.to_string()));
    match (found, access.map(Expr::word)) {
        (None, _) => Err(fault!(
            Kernel,
            space.span,
            "expected `function`, `private`, `workgroup`, `uniform`, `storage` or `immediate`"
        )),
        (Some(found), None) => Ok((found, matches!(found, Function | Private | Workgroup))),
        (Some(Storage), Some(Some(access @ ("read" | "read_write")))) => {
            Ok((Storage, access == "read_write"))
        }
        _ => {
            Err(fault!(Kernel, space.span, "only `storage` takes an access, which is `read` or `read_write`"))
        }
    }
}

impl<'a> Checker<'a> {
    pub(super) fn ty(&mut self, expr: &'a Expr<'a>) -> Result<Type> {
        let ExprKind::Name(name, template) = &expr.kind else {
            return Err(fault!(Kernel, expr.span, "expected a type"));
        };
        match self.deeper(expr.span, |this| this.lookup(*name))? {
            Some(Item::Type(ty)) if template.is_empty() => Ok(ty),
            Some(Item::Type(_)) => Err(fault!(Kernel, expr.span, "`{}` takes no template list", name.text)),
            Some(_) => Err(fault!(Kernel, expr.span, "`{}` is no type", name.text)),
            None => self
                .deeper(expr.span, |this| this.predeclared(*name, template))?
                .ok_or_else(|| unknown(*name)),
        }
    }

    /// `None` if WGSL has no type by that name.
    pub(super) fn predeclared(&mut self, name: Name<'a>, template: &'a [Expr<'a>]) -> Result<Option<Type>> {
        use Scalar::*;
        let Name { text, span } = name;
        let scalar =
            [Bool, I32, U32, I64, U64, F16, F32, F64].into_iter().find(|scalar| scalar.to_string() == text);
        let ty = match (text, template) {
            (_, []) if let Some(scalar) = scalar => Type::Scalar(self.enabled(scalar, span)?),
            _ if let Some((shape, suffix @ ("" | "i" | "u" | "f" | "h"))) = numeric_shape(text) => {
                let scalar = match (suffix, template) {
                    ("i", []) => I32,
                    ("u", []) => U32,
                    ("f", []) => F32,
                    ("h", []) => self.enabled(F16, span)?,
                    ("", [component]) => self.scalar_type(component, |_| true, "a scalar")?,
                    _ => return Err(wrong_template(name)),
                };
                require!(
                    scalar.is_float() || shape.components().is_some(),
                    Kernel,
                    span,
                    "a matrix holds floats"
                );
                shape.with_scalar(scalar)
            }
            ("atomic", [of]) => {
                let fits = |scalar: Scalar| scalar.is_integer() || scalar == Scalar::F32;
                Type::Atomic(self.scalar_type(of, fits, "an integer or f32")?)
            }
            ("array", [element, count @ ..]) if count.len() < 2 => {
                let ty = self.ty(element)?;
                let is_sized =
                    ty.is_plain() && !ty.traits().has_runtime_length && !ty.traits().has_override_length;
                require!(is_sized, Kernel, element.span, "an array cannot hold {ty}");
                check_extent(Type::array(ty, self.count(count.first())?), span)?
            }
            ("binding_array", [element, count @ ..]) if count.len() < 2 => {
                self.require_extension("wgpu_binding_array", span)?;
                let ty = self.ty(element)?;
                require!(
                    matches!(ty, Type::Texture(_) | Type::Sampler { .. }),
                    Unsupported,
                    span,
                    "a binding_array holds textures or samplers, not buffers"
                );
                Type::BindingArray(Rc::new(ty), self.count(count.first())?)
            }
            ("ptr", [space, to, access @ ..]) if access.len() < 2 => {
                let ((space, is_writable), to) = (address_space(space, access.first())?, self.ty(to)?);
                require!(to.is_plain(), Kernel, span, "nothing can point to {to}");
                Type::Pointer(Rc::new(Pointer { space, is_writable, to }))
            }
            ("sampler" | "sampler_comparison", []) => Type::Sampler { compares: text != "sampler" },
            ("atomic" | "array" | "binding_array" | "ptr" | "sampler" | "sampler_comparison", _) => {
                return Err(wrong_template(name));
            }
            _ if scalar.is_some() => return Err(wrong_template(name)),
            _ => return Ok(self.texture_type(name, template)?.map(Type::Texture)),
        };
        Ok(Some(ty))
    }

    pub(super) fn enabled(&self, scalar: Scalar, span: Span) -> Result<Scalar> {
        match scalar {
            Scalar::F16 => self.require_extension("f16", span)?,
            Scalar::F64 => self.require_extension("wgpu_f64", span)?,
            _ => {}
        }
        Ok(scalar)
    }

    fn scalar_type(&mut self, expr: &'a Expr<'a>, fits: fn(Scalar) -> bool, wanted: &str) -> Result<Scalar> {
        match self.ty(expr)? {
            Type::Scalar(scalar) if fits(scalar) => Ok(scalar),
            other => Err(fault!(Kernel, expr.span, "expected {wanted}, not {other}")),
        }
    }

    fn count(&mut self, expr: Option<&'a Expr<'a>>) -> Result<Count> {
        let Some(expr) = expr else { return Ok(Count::Runtime) };
        let count = self.index_value(expr, "an array's length")?;
        Ok(match count.kind {
            Kind::Override(index) => Count::Override(index),
            _ if count.phase == Phase::Override => {
                let (span, ty) = (count.span, count.ty.clone());
                self.module.overrides.push(Override { name: None, id: None, span, ty, default: Some(count) });
                Count::Override(self.module.overrides.len() - 1)
            }
            _ => Count::Fixed(super::expression::whole_number(&count, 1)?),
        })
    }

    fn texture_type(&mut self, name: Name<'a>, template: &'a [Expr<'a>]) -> Result<Option<Texture>> {
        use ViewKind::*;
        let Some(rest) = name.text.strip_prefix("texture_") else { return Ok(None) };
        let (family, shape) = ["storage_", "depth_"]
            .into_iter()
            .find_map(|family| Some((family, rest.strip_prefix(family)?)))
            .unwrap_or(("", rest));
        let kind = match (family, shape) {
            ("" | "storage_", "1d") => D1,
            (_, "2d") | ("" | "depth_", "multisampled_2d") | ("", "external") => D2,
            (_, "2d_array") => D2Array,
            ("" | "storage_", "3d") => D3,
            ("" | "depth_", "cube") => Cube,
            ("" | "depth_", "cube_array") => CubeArray,
            _ => return Ok(None),
        };
        let class = match (family, template) {
            ("", []) if shape == "external" => TextureClass::External,
            ("", [of]) if shape != "external" => {
                let is_texel = |scalar: Scalar| scalar.size() == 4;
                TextureClass::Sampled(self.scalar_type(of, is_texel, "f32, i32 or u32")?)
            }
            ("depth_", []) => TextureClass::Depth,
            ("storage_", [format, access]) => {
                let unknown = || fault!(Kernel, format.span, "expected a texel format, such as `rgba8unorm`");
                let format = format.word().and_then(TexelFormat::named).ok_or_else(unknown)?;
                let is_word = matches!(format.format, Format::R32Uint | Format::R32Sint);
                let word = match access.word() {
                    Some(word @ ("read" | "write" | "read_write")) => word,
                    Some("atomic") if is_word => "atomic",
                    _ => {
                        return Err(fault!(
                            Kernel,
                            access.span,
                            "expected `read`, `write` or `read_write`, or `atomic` for r32uint and r32sint"
                        ));
                    }
                };
                TextureClass::Storage {
                    format,
                    reads: word != "write",
                    writes: word != "read",
                    is_atomic: word == "atomic",
                }
            }
            _ => return Err(wrong_template(name)),
        };
        Ok(Some(Texture { kind, class, is_multisampled: shape == "multisampled_2d" }))
    }
}

pub(super) fn unknown(Name { text, span }: Name<'_>) -> crate::fault::Fault {
    fault!(Kernel, span, "`{text:.100}` has no definition here")
}

fn wrong_template(Name { text, span }: Name<'_>) -> crate::fault::Fault {
    fault!(Kernel, span, "`{text}` has the wrong number of arguments between `<` and `>`")
}
