//! The declarations outside functions.

use std::collections::HashSet;
use std::mem;

use rhi_core::BindingLocation;

use super::Checker;
use super::attributes::Attributes;
use super::scope::Item;
use super::types::{address_space, check_extent};
use crate::constant::Constant;
use crate::fault::{Result, Span, check_limit, fault, require};
use crate::limits;
use crate::syntax::ast::{self, Declared, Name};
use crate::tree::{Expr, Function, Global, Kind, Override, Parameter, Phase};
use crate::types::{AddressSpace, Field, Scalar, Scalars, Type};

impl<'a> Checker<'a> {
    pub(super) fn declaration(&mut self, declaration: &'a ast::Declaration<'a>) -> Result<Item> {
        let (name, mut attributes) = (declaration.name, Attributes::new(&declaration.attributes));
        let item = match &declaration.kind {
            Declared::Value(value) if value.keyword == "const" => self.constant(name, value)?,
            Declared::Value(value) if value.keyword == "override" => {
                self.overridable(name, value, &mut attributes)?
            }
            Declared::Value(value) => self.global(name, value, &mut attributes)?,
            Declared::Alias(ty) => Item::Type(self.ty(ty)?),
            Declared::Struct(members) => Item::Type(self.structure(name, members)?),
            Declared::Function(function) => self.function(name, function, &mut attributes)?,
        };
        attributes.finish().map(|()| item)
    }

    /// The type of any kind of value, and its first value as that type. Only a `const` stays abstract.
    pub(super) fn initial(
        &mut self,
        name: Name<'a>,
        value: &'a ast::Value<'a>,
    ) -> Result<(Type, Option<Expr>)> {
        let declared = value.ty.as_ref().map(|ty| self.ty(ty)).transpose()?;
        let Some(first) = value.first.as_ref().map(|first| self.value(first)).transpose()? else {
            return Ok((
                declared
                    .ok_or_else(|| fault!(Kernel, name.span, "`{}` needs a type or a value", name.text))?,
                None,
            ));
        };
        let first = match declared {
            Some(ty) => self.convert(first, &ty)?,
            None if value.keyword == "const" => first,
            None => self.concrete(first)?,
        };
        Ok((first.ty.clone(), Some(first)))
    }

    pub(super) fn constant(&mut self, name: Name<'a>, value: &'a ast::Value<'a>) -> Result<Item> {
        match self.initial(name, value)? {
            (ty, Some(Expr { kind: Kind::Constant(constant), .. })) => Ok(Item::Constant(ty, constant)),
            (_, first) => {
                let span = first.map_or(name.span, |first| first.span);
                Err(fault!(Kernel, span, "the value of a `const` must be a constant expression"))
            }
        }
    }

    pub(super) fn assertion(&mut self, expr: &'a ast::Expr<'a>) -> Result<()> {
        let holds = self.condition(expr)?.constant().map(Constant::int);
        require!(holds.is_some(), Kernel, expr.span, "`const_assert` takes a constant expression");
        require!(holds == Some(1), Kernel, expr.span, "this assertion is false");
        Ok(())
    }

    fn overridable(
        &mut self,
        name: Name<'a>,
        value: &'a ast::Value<'a>,
        attributes: &mut Attributes<'a>,
    ) -> Result<Item> {
        let (span, id, (ty, default)) =
            (name.span, self.number_attribute(attributes, "id")?, self.initial(name, value)?);
        require!(matches!(ty, Type::Scalar(_)), Kernel, span, "an `override` is a scalar, not {ty}");
        default.iter().try_for_each(known_before_dispatch)?;
        let overrides = &mut self.module.overrides;
        let is_unique = id.is_none() || overrides.iter().all(|other| other.id != id);
        require!(is_unique, Kernel, span, "another `override` has the same `@id`");
        overrides.push(Override { name: Some(name.text.into()), id, span, ty, default });
        Ok(Item::Override(overrides.len() - 1))
    }

    fn global(
        &mut self,
        name: Name<'a>,
        value: &'a ast::Value<'a>,
        attributes: &mut Attributes<'a>,
    ) -> Result<Item> {
        use AddressSpace::*;
        let (span, (ty, first)) = (name.span, self.initial(name, value)?);
        let (space, is_writable) = match &value.template[..] {
            [] if ty.is_handle() => (Handle, false),
            [space, access @ ..] if access.len() < 2 => address_space(space, access.first())?,
            _ => {
                return Err(fault!(
                    Kernel,
                    span,
                    "this variable needs an address space, as in `var<private>`"
                ));
            }
        };
        let traits = ty.traits();
        let is_shareable = ty.is_plain() && !traits.scalars.has(Scalar::Bool) && !traits.has_override_length;
        let (fits, rule) = match space {
            Handle => (true, ""),
            Function => (false, "anything outside a function"),
            Private => (
                ty.is_constructible(),
                "an atomic, a pointer, a texture, or an array whose length is no constant",
            ),
            Workgroup => (
                ty.is_plain() && !traits.has_runtime_length,
                "a pointer, a texture, or an array with no length",
            ),
            Uniform | Immediate => (
                is_shareable && ty.is_constructible(),
                "a bool, an atomic, a pointer, a texture, or an array whose length is no constant",
            ),
            Storage if traits.atomics != Scalars::default() && !is_writable => {
                (false, "an atomic, unless it is `read_write`")
            }
            Storage => {
                (is_shareable, "a bool, a pointer, a texture, or an array whose length is an override")
            }
        };
        require!(fits, Kernel, span, "`var<{space}>` cannot hold {rule}, and this is {ty}");
        require!(
            first.is_none() || space == Private,
            Kernel,
            span,
            "only `var<private>` can have a first value here"
        );
        first.iter().try_for_each(known_before_dispatch)?;

        let mut location = None;
        if matches!(space, Handle | Uniform | Storage) {
            let numbers = self
                .number_attribute(attributes, "group")?
                .zip(self.number_attribute(attributes, "binding")?);
            require!(numbers.is_some(), Kernel, span, "`{}` needs a `@group` and a `@binding`", name.text);
            location = numbers.map(|(set, binding)| BindingLocation { set, binding });
        }
        self.module.globals.push(Global {
            name: name.text.into(),
            span,
            space,
            is_writable,
            ty,
            location,
            first,
        });
        Ok(Item::Global(self.module.globals.len() - 1))
    }

    fn structure(&mut self, name: Name<'a>, members: &'a [ast::Field<'a>]) -> Result<Type> {
        require!(!members.is_empty(), Kernel, name.span, "a structure needs a member");
        check_limit(members.len(), limits::MEMBERS, name.span, "this structure has more members")?;
        let (mut fields, mut names) = (Vec::new(), HashSet::new());
        for ast::Field { attributes, name: Name { text, span }, ty } in members {
            let (span, ty, mut attributes) = (*span, self.ty(ty)?, Attributes::new(attributes));
            require!(names.insert(text), Kernel, span, "two members are called `{text}`");
            let (traits, is_last) = (ty.traits(), fields.len() + 1 == members.len());
            require!(
                ty.is_plain() && !traits.has_override_length,
                Kernel,
                span,
                "a structure cannot hold {ty}"
            );
            require!(
                !traits.has_runtime_length || is_last && matches!(ty, Type::Array(_)),
                Kernel,
                span,
                "an array with no length can only be the last member of the outermost structure"
            );
            let (alignment, size) = (
                self.number_attribute(&mut attributes, "align")?,
                self.number_attribute(&mut attributes, "size")?,
            );
            require!(
                alignment.is_none_or(u32::is_power_of_two),
                Kernel,
                span,
                "`@align` takes a power of two"
            );
            require!(
                size.is_none() || !traits.has_runtime_length,
                Kernel,
                span,
                "an array with no length has no `@size`"
            );
            for (attribute, asked, least) in
                [("align", alignment, traits.alignment.into()), ("size", size, traits.size)]
            {
                let asked = asked.map_or(least, u64::from);
                require!(
                    asked >= least,
                    Kernel,
                    span,
                    "this member's `@{attribute}` is {asked}, but its type needs at least {least}"
                );
            }
            let io = self.io(&mut attributes, &ty, span)?;
            attributes.finish()?;
            fields.push(Field { name: (*text).into(), ty, alignment, size, io });
        }
        check_extent(Type::structure(name.text.into(), fields), name.span)
    }

    fn function(
        &mut self,
        name: Name<'a>,
        function: &'a ast::Function<'a>,
        attributes: &mut Attributes<'a>,
    ) -> Result<Item> {
        let Name { text, span } = name;
        let mut parameters = Vec::new();
        for ast::Field { attributes, name, ty } in &function.parameters {
            let parameter = self.parameter(name.text, name.span, attributes, ty)?;
            let ty = &parameter.ty;
            let fits = ty.is_constructible() || ty.is_handle() || matches!(ty, Type::Pointer(_));
            require!(fits, Kernel, name.span, "a parameter cannot be {ty}; pass a pointer to it");
            parameters.push(parameter);
        }
        let result = match &function.result {
            Some((attributes, ty)) => self.parameter("", ty.span, attributes, ty)?,
            None => Parameter { name: String::new(), span, ty: Type::Void, io: None },
        };
        let is_void = result.ty == Type::Void;
        require!(
            is_void || result.ty.is_constructible(),
            Kernel,
            result.span,
            "a function cannot return {}",
            result.ty
        );
        let (stage, workgroup_size) = self.stage(attributes, span)?;
        let must_use = attributes.flag("must_use")?;
        self.body.checks_derivatives = attributes.diagnostics(self.body.checks_derivatives)?;

        // The parameters' names are in scope only from here on.
        for (field, parameter) in function.parameters.iter().zip(&parameters) {
            let local = self.body.add_local(None);
            self.body.declare(field.name, Item::Local(local, parameter.ty.clone()))?;
        }
        self.body.result = result.ty.clone();
        let (body, ends) = self.statements(&function.body)?;
        require!(
            is_void || !ends.goes_on,
            Kernel,
            span,
            "`{text}` can reach its end, where it returns no {}",
            result.ty
        );

        let (locals, uses) = (self.body.targets.len(), mem::take(&mut self.body.uses));
        let function = Function {
            name: text.into(),
            span,
            stage,
            workgroup_size,
            must_use,
            parameters,
            result,
            locals,
            body,
            uses,
        };
        super::interface::check_entry_point(&function)?;
        self.module.functions.push(function);
        Ok(Item::Function(self.module.functions.len() - 1))
    }

    fn parameter(
        &mut self,
        name: &str,
        span: Span,
        attributes: &'a [ast::Attribute<'a>],
        ty: &'a ast::Expr<'a>,
    ) -> Result<Parameter> {
        let (ty, mut attributes) = (self.ty(ty)?, Attributes::new(attributes));
        let io = self.io(&mut attributes, &ty, span)?;
        attributes.finish().map(|()| Parameter { name: name.into(), span, ty, io })
    }
}

pub(super) fn known_before_dispatch(expr: &Expr) -> Result<()> {
    require!(expr.phase < Phase::Runtime, Kernel, expr.span, "this must be made of constants and overrides");
    Ok(())
}
