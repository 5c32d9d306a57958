//! Refuses, from its tokens alone, a source that would take naga too much stack, time or memory.
//!
//! naga recurses once for each operator of a chain and each `else`. It also copies a constant wherever one is
//! used, so thirty constants that each hold the last one twice would be a billion expressions. And it keeps a
//! record for each pair of a function and a variable.

use std::collections::{HashMap, HashSet};

use super::tokens::Token;
use crate::fault::{Result, require};
use crate::limits;

pub(super) fn screen(tokens: &[Token<'_>]) -> Result<()> {
    check_depth(tokens)?;
    check_declarations(tokens)?;
    check_expansion(tokens)
}

fn check_declarations(tokens: &[Token<'_>]) -> Result<()> {
    let (mut braces, mut count, limit) = (0usize, 0, limits::DECLARATIONS);
    for &Token { text, span } in tokens {
        match text {
            "{" => braces += 1,
            "}" => braces = braces.saturating_sub(1),
            "fn" | "var" | "const" | "override" | "struct" | "alias" => count += usize::from(braces == 0),
            _ => {}
        }
        require!(count <= limit, Kernel, span, "the module has more declarations than the limit ({limit})");
    }
    Ok(())
}

/// What has been seen between a pair of brackets.
#[derive(Default)]
struct Level {
    /// Operators and `else`s of the current argument or statement.
    links: usize,
    /// The depth of its deepest bracket.
    inner: usize,
    /// The depth of the deepest argument or statement before it.
    deepest: usize,
}

fn check_depth(tokens: &[Token<'_>]) -> Result<()> {
    let (mut outer, mut level) = (Vec::new(), Level::default());
    for (index, &Token { text, span }) in tokens.iter().enumerate() {
        let mut ends = matches!(text, ";" | ",");
        match text {
            "(" | "[" | "{" => {
                level.links += usize::from(text == "[");
                outer.push(std::mem::take(&mut level));
                let limit = limits::NESTING;
                require!(
                    outer.len() <= limit,
                    Kernel,
                    span,
                    "brackets are nested deeper than the limit ({limit})"
                );
            }
            ")" | "]" | "}" => {
                let depth = level.deepest.max(level.links + level.inner);
                level = outer.pop().unwrap_or_default();
                level.inner = level.inner.max(depth);
                ends = text == "}" && tokens.get(index + 1).is_none_or(|next| next.text != "else");
            }
            "else" | "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" | "!" | "~" | "<" | ">" | "=" | "." => {
                // The point of a number is no operator, and `&&` or `<=` is one.
                let before = index.checked_sub(1).map_or("", |before| tokens[before].text);
                let joined = match text {
                    "." => before.starts_with(|c: char| c.is_ascii_digit()),
                    "=" => matches!(before, "=" | "<" | ">" | "!"),
                    _ => false,
                };
                level.links += usize::from(!joined);
            }
            _ => {}
        }
        let (depth, limit) = (level.links + level.inner, limits::CHAIN);
        require!(
            depth <= limit,
            Kernel,
            span,
            "a chain of operators or `else`s is longer than the limit ({limit})"
        );
        if ends {
            level = Level { deepest: level.deepest.max(depth), ..Level::default() };
        }
    }
    Ok(())
}

/// A `const`, an `alias` or a `struct`.
struct Declaration<'t, 'a> {
    name: &'a str,
    body: &'t [Token<'a>],
    is_type: bool,
    is_global: bool,
}

fn declarations<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<Declaration<'t, 'a>> {
    let (mut found, mut braces, mut rest) = (Vec::new(), 0usize, tokens);
    while let [keyword, name, tail @ ..] = rest {
        rest = &rest[1..];
        match keyword.text {
            "{" => braces += 1,
            "}" => braces = braces.saturating_sub(1),
            "const" | "alias" | "struct" => {
                let end = if keyword.text == "struct" { "}" } else { ";" };
                let body;
                (body, rest) =
                    tail.split_at(tail.iter().position(|token| token.text == end).unwrap_or(tail.len()));
                found.push(Declaration {
                    name: name.text,
                    body,
                    is_type: keyword.text != "const",
                    is_global: braces == 0,
                });
            }
            _ => {}
        }
    }
    found
}

/// For each name, a bound on the tokens that one use of it stands for.
#[derive(Default)]
struct Weights<'d, 't, 'a> {
    known: HashMap<&'a str, u64>,
    /// Globals that have not been weighed. They may be used before they are declared.
    waiting: HashMap<&'a str, &'d Declaration<'t, 'a>>,
    types: HashSet<&'a str>,
}

impl<'a> Weights<'_, '_, 'a> {
    fn weigh(&mut self, declaration: &Declaration<'_, 'a>) {
        let (mut sum, mut largest, mut composes) = (0u64, 0, declaration.is_type);
        for &Token { text, .. } in declaration.body {
            if let Some(used) = self.waiting.remove(text) {
                self.weigh(used);
            }
            let weight = self.known.get(text).copied().unwrap_or(0);
            (sum, largest) = (sum.saturating_add(weight), largest.max(weight));
            composes |= text == "array" || self.types.contains(text);
        }
        // Anything else is a number, a vector or a matrix, or a part of one thing that it names.
        let weight = if composes { sum.saturating_add(declaration.body.len() as u64 / 2) } else { largest };
        let known = self.known.entry(declaration.name).or_default();
        *known = weight.max(*known);
    }
}

fn check_expansion(tokens: &[Token<'_>]) -> Result<()> {
    let (declarations, mut weights) = (declarations(tokens), Weights::default());
    let (globals, locals): (Vec<_>, Vec<_>) =
        declarations.iter().partition(|declaration| declaration.is_global);
    weights.types.extend(globals.iter().filter(|global| global.is_type).map(|global| global.name));
    weights.waiting.extend(globals.iter().map(|&global| (global.name, global)));
    for global in globals {
        if let Some(global) = weights.waiting.remove(global.name) {
            weights.weigh(global);
        }
    }
    locals.into_iter().for_each(|local| weights.weigh(local));

    let (mut total, limit) = (0u64, limits::EXPANSION);
    for &Token { text, span } in tokens {
        total = total.saturating_add(weights.known.get(text).copied().unwrap_or(0));
        require!(
            total <= limit,
            Kernel,
            span,
            "with each use written out, the constants and types have more parts than the limit ({limit})"
        );
    }
    Ok(())
}
