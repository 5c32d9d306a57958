//! A shader's inputs and outputs, location by location.

use std::collections::BTreeMap;

use rhi_core::{Result, Varying, ensure, error};
use spirv::{BuiltIn, StorageClass};

use super::module::{Decorations, EntryPoint, Id, Module};
use super::types::Type;

/// Types that are visited for all inputs, or for all outputs. No device has a tenth as many locations.
const PARTS: usize = 4096;
/// Arrays and structures around a number.
const NESTING: usize = 16;

/// All inputs, or all outputs.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Varyings {
    /// In ascending order of location.
    pub(crate) located: Vec<Varying>,
    /// A fragment shader's second colour, for blending.
    pub(crate) second_source: Option<Varying>,
    /// The 32-bit components of the built-in ones, which count against the same limits.
    pub(crate) built_in: u64,
    /// The code names `PointSize`.
    pub(crate) point_size: bool,
}

pub(super) fn read(module: &Module, entry: &EntryPoint, class: StorageClass) -> Result<Varyings> {
    let mut reader = Reader { module, located: BTreeMap::new(), rest: Varyings::default(), parts: 0 };
    for variable in &module.variables {
        if variable.class == class && entry.interface.contains(&variable.id) {
            let (name, own) = (module.name(variable), module.decorations(variable.id));
            let mut at = Cursor {
                variable: variable.id,
                name,
                location: None,
                is_flat: own.flat,
                is_second: own.second_source,
            };
            reader.part(&mut at, variable.pointee, own, true, 0).map_err(|error| {
                let side = if class == StorageClass::Input { "input" } else { "output" };
                error.context(format_args!("the {side} %{} {name:?}", variable.id))
            })?;
        }
    }
    Ok(Varyings { located: reader.located.into_values().collect(), ..reader.rest })
}

struct Reader<'m> {
    module: &'m Module,
    located: BTreeMap<u32, Varying>,
    rest: Varyings,
    parts: usize,
}

/// A place in one variable.
struct Cursor<'m> {
    variable: Id,
    name: &'m str,
    /// The one that the next part takes, unless it names its own.
    location: Option<u32>,
    is_flat: bool,
    is_second: bool,
}

impl Reader<'_> {
    /// Adds a variable, or a part of one. `is_used` is false for a member that the code leaves alone.
    fn part(
        &mut self,
        at: &mut Cursor<'_>,
        ty: Id,
        own: Decorations,
        is_used: bool,
        depth: usize,
    ) -> Result<()> {
        let module = self.module;
        self.parts += 1;
        ensure!(self.parts <= PARTS && depth <= NESTING, InvalidUsage, "it is larger than any device allows");
        if let Some(built_in) = own.built_in {
            let components = module.shape(ty)?.size.unwrap_or(0) / 4;
            self.rest.built_in = self.rest.built_in.saturating_add(components);
            self.rest.point_size |= is_used && built_in == BuiltIn::PointSize as u32;
            return Ok(());
        }
        at.location = own.location.or(at.location);
        match module.ty(ty) {
            Some(Type::Number(..)) => self.vector(at, ty, own, 1),
            Some(&Type::Vector(number, count)) => self.vector(at, number, own, count),
            Some(&Type::Array(element, Some(length))) => {
                let each = Decorations { location: None, ..own };
                (0..length).try_for_each(|_| self.part(at, element, each, is_used, depth + 1))
            }
            Some(Type::Struct(members)) => (0..).zip(members).try_for_each(|(index, &member)| {
                // GLSL declares all of `gl_PerVertex`, whatever a shader writes.
                let is_used = module.uses.members.contains(&(at.variable, index.into()));
                self.part(at, member, module.member(ty, index), is_used, depth + 1)
            }),
            _ => Err(error!(Unsupported, "it has no size that can be worked out")),
        }
    }

    /// Vectors that share a location count as one.
    fn vector(&mut self, at: &mut Cursor<'_>, number: Id, own: Decorations, count: u32) -> Result<()> {
        // In components of 32 bits.
        let first = own.component;
        let (Some(&Type::Number(scalar, bits)), 0..4, 1..=4) = (self.module.ty(number), first, count) else {
            return Err(error!(InvalidUsage, "it is no number, or vector of up to four"));
        };
        let (room, mut left) = if bits == 64 { (2, first / 2 + count) } else { (4, first + count) };
        while left > 0 {
            let location = at.location.ok_or_else(|| error!(InvalidUsage, "it has no location"))?;
            let new = || Varying::new(location, at.name, scalar, 0);
            ensure!(!at.is_second || location == 0, Unsupported, "only location 0 has a second source");
            let varying = match at.is_second {
                true => self.rest.second_source.get_or_insert_with(new),
                false => self.located.entry(location).or_insert_with(new),
            };
            varying.is_flat |= at.is_flat || own.flat;
            (varying.bits, varying.components) = (bits, varying.components.max(left.min(room)));
            (at.location, left) = (location.checked_add(1), left.saturating_sub(room));
        }
        Ok(())
    }
}
