//! From a syntax tree to a checked [`Module`]: names, types, constants and WGSL's other rules.
//!
//! A declaration is checked when it is first used, so they may come in any order.

mod assignment;
mod attributes;
mod builtins;
mod call;
mod constructor;
mod declaration;
mod expression;
mod interface;
mod overloads;
mod scope;
mod statement;
mod texture;
mod types;

use std::collections::HashMap;
use std::mem;

use self::scope::{Body, Item};
use crate::fault::{Result, Span, check_limit, fault, require};
use crate::limits;
use crate::syntax::ast::{self, Name};
use crate::tree::Module;

const EXTENSIONS: &[&str] = &[
    "f16",
    "subgroups",
    "wgpu_f64",
    "wgpu_binding_array",
    "clip_distances",
    "dual_source_blending",
    "primitive_index",
    "draw_index",
];
const LANGUAGE_FEATURES: &[&str] = &[
    "immediate_address_space",
    "linear_indexing",
    "packed_4x8_integer_dot_product",
    "pointer_composite_access",
    "readonly_and_readwrite_storage_textures",
    "subgroup_id",
    "swizzle_assignment",
    "texture_and_sampler_let",
    "texture_formats_tier1",
    "uniform_buffer_standard_layout",
    "unrestricted_pointer_parameters",
];

pub(crate) fn check(source: &ast::Module<'_>) -> Result<Module> {
    for Name { text, span } in &source.enables {
        let is_known = EXTENSIONS.contains(text);
        let known = EXTENSIONS.join(", ");
        require!(is_known, Unsupported, *span, "the extension {text} is not supported (these are: {known})");
    }
    for Name { text, span } in &source.requires {
        require!(
            LANGUAGE_FEATURES.contains(text),
            Unsupported,
            *span,
            "the language feature {text} is not supported"
        );
    }
    let mut names = HashMap::new();
    for (index, ast::Declaration { name, .. }) in source.declarations.iter().enumerate() {
        if let Some(first) = names.insert(name.text, index) {
            let fault = fault!(Kernel, name.span, "`{}` is declared twice", name.text);
            return Err(fault.at(source.declarations[first].name.span, "and first here"));
        }
    }
    let checks_derivatives = attributes::checks_derivatives(&source.diagnostics, true)?;
    let mut checker = Checker {
        source,
        names,
        states: vec![State::Waiting; source.declarations.len()],
        module: Module::default(),
        body: Body::new(checks_derivatives),
        checks_derivatives,
        depth: 0,
        work: 0,
    };
    for (index, declaration) in source.declarations.iter().enumerate() {
        checker.declared(index, declaration.name)?;
    }
    source.assertions.iter().try_for_each(|assertion| checker.assertion(assertion))?;
    Ok(checker.module)
}

#[derive(Clone)]
enum State {
    Waiting,
    Open,
    Checked(Item),
}

struct Checker<'a> {
    source: &'a ast::Module<'a>,
    /// The index of each declaration, and its state.
    names: HashMap<&'a str, usize>,
    states: Vec<State>,
    module: Module,
    /// That of the innermost declaration that is being checked.
    body: Body<'a>,
    /// What the module's directives say, which each function starts with.
    checks_derivatives: bool,
    depth: usize,
    work: usize,
}

impl<'a> Checker<'a> {
    /// What the module has declared by this name, where it is used.
    fn lookup(&mut self, name: Name<'a>) -> Result<Option<Item>> {
        match (self.body.lookup(name)?, self.names.get(name.text)) {
            (None, Some(&index)) => self.declared(index, name).map(Some),
            (local, _) => Ok(local),
        }
    }

    fn declared(&mut self, index: usize, Name { text, span }: Name<'a>) -> Result<Item> {
        match &self.states[index] {
            State::Checked(item) => return Ok(item.clone()),
            State::Open => {
                return Err(fault!(Kernel, span, "`{text}` depends on itself, and WGSL has no recursion"));
            }
            State::Waiting => self.states[index] = State::Open,
        }
        let user = mem::replace(&mut self.body, Body::new(self.checks_derivatives));
        let item = self.deeper(span, |this| this.declaration(&this.source.declarations[index]));
        self.body = user;
        item.inspect(|item| self.states[index] = State::Checked(item.clone()))
    }

    /// Every recursion passes through here.
    fn deeper<T>(&mut self, span: Span, check: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        check_limit(self.depth, limits::RECURSION, span, "what this depends on goes deeper")?;
        let checked = check(self);
        self.depth -= 1;
        checked
    }

    fn require_extension(&self, extension: &str, span: Span) -> Result<()> {
        let is_enabled = self.source.enables.iter().any(|name| name.text == extension);
        require!(is_enabled, Kernel, span, "this needs `enable {extension};` at the start of the module");
        Ok(())
    }
}
