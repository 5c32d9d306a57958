//! The attributes of a declaration or a statement.

use std::ops::RangeInclusive;

use super::Checker;
use crate::fault::{Result, fault, require};
use crate::syntax::ast::{Attribute, Expr, Name};

/// Those that have not been taken yet. Any that is left at the end is an error.
pub(super) struct Attributes<'a>(Vec<&'a Attribute<'a>>);

impl<'a> Attributes<'a> {
    pub(super) fn new(all: &'a [Attribute<'a>]) -> Self {
        Self(all.iter().collect())
    }

    /// The arguments of the one with this name.
    pub(super) fn take(
        &mut self,
        name: &str,
        counts: RangeInclusive<usize>,
    ) -> Result<Option<&'a [Expr<'a>]>> {
        let mut found = self.0.extract_if(.., |attribute| attribute.name.text == name);
        let Some(Attribute { name: Name { span, .. }, arguments }) = found.next() else { return Ok(None) };
        require!(found.next().is_none(), Kernel, *span, "`@{name}` stands twice");
        let count = arguments.len();
        require!(counts.contains(&count), Kernel, *span, "`@{name}` cannot take {count} arguments");
        Ok(Some(arguments))
    }

    pub(super) fn flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.take(name, 0..=0)?.is_some())
    }

    /// Takes each `@diagnostic`, as [`checks_derivatives`] does.
    pub(super) fn diagnostics(&mut self, outside: bool) -> Result<bool> {
        checks_derivatives(self.0.extract_if(.., |attribute| attribute.name.text == "diagnostic"), outside)
    }

    pub(super) fn finish(self) -> Result<()> {
        let Some(Attribute { name: Name { text, span }, .. }) = self.0.first() else { return Ok(()) };
        Err(fault!(Kernel, *span, "no attribute that can stand here is called `@{text}`"))
    }
}

/// Whether a derivative must stand in uniform control flow where these filters apply, given whether it must outside.
pub(super) fn checks_derivatives<'a>(
    filters: impl IntoIterator<Item = &'a Attribute<'a>>,
    outside: bool,
) -> Result<bool> {
    filters.into_iter().try_fold(outside, |checks, Attribute { name, arguments }| match &arguments[..] {
        [severity, rule] if let Some(severity @ ("off" | "info" | "warning" | "error")) = severity.word() => {
            Ok(if rule.word() == Some("derivative_uniformity") { severity == "error" } else { checks })
        }
        _ => Err(fault!(
            Kernel,
            name.span,
            "`diagnostic` takes `off`, `info`, `warning` or `error`, and a rule"
        )),
    })
}

impl<'a> Checker<'a> {
    /// The argument of an attribute that takes one whole number.
    pub(super) fn number_attribute(
        &mut self,
        attributes: &mut Attributes<'a>,
        name: &str,
    ) -> Result<Option<u32>> {
        attributes.take(name, 1..=1)?.map(|arguments| self.whole_number(&arguments[0], 0)).transpose()
    }
}
