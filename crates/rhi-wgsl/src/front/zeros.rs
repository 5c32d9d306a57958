//! Refuses a source whose zero values, such as `array<bool, N>()`, are too large to write out.
//!
//! naga writes one out before it finds that an operator does not apply to it, and only naga can work out `N`. So it
//! first parses a copy in which each `T()` is one element of a zero value of so many `T`s that it refuses their type
//! if `T` is too large. Taking an element writes nothing out.

use naga::Span;
use naga::front::wgsl::parse_str;
use naga::valid::MAX_TYPE_SIZE;

use super::screen::{declared_types, zero_values_in_constants};
use super::tokens::Token;
use crate::fault::{Fault, Result, fault};
use crate::limits;

pub(super) fn check(text: &str, tokens: &[Token<'_>]) -> Result<()> {
    let types = declared_types(tokens);
    let is_zero_value = |&at: &usize| match tokens.split_at(at) {
        // With one argument, as in `vec3<f32>`, a type has no length.
        ([.., name, Token { text: "<", .. }, _, Token { text: ">", .. }], _) if name.text != "<" => false,
        ([.., last], [Token { text: "(", .. }, Token { text: ")", .. }, ..]) => {
            last.text == ">" || types.contains(last.text)
        }
        _ => false,
    };
    let sites: Vec<_> = (0..tokens.len()).filter(is_zero_value).collect();
    if sites.is_empty() {
        return Ok(());
    }
    let uses = zero_values_in_constants(tokens).saturating_add(sites.len() as u64);
    let share = (limits::ZEROS / uses).max(1);
    let lengths = format!(", {}>, 1>", u64::from(MAX_TYPE_SIZE) / share);

    let (mut insertions, start) =
        (Vec::new(), |at: usize| tokens[at].span.to_range().unwrap_or_default().start);
    for at in sites {
        let first = start_of_type(&tokens[..at])
            .ok_or_else(|| fault!(Kernel, tokens[at].span, "expected an expression in these parentheses"))?;
        insertions.extend([
            (start(first), "array<array<"),
            (start(at), &lengths),
            (start(at + 1) + 1, "[0][0]"),
        ]);
    }
    insertions.sort_unstable();
    let (mut copy, mut copied) = (String::new(), 0);
    for &(at, inserted) in &insertions {
        copy.extend([&text[copied..at], inserted]);
        copied = at;
    }
    parse_str(&(copy + &text[copied..])).map(drop).map_err(|error| match error.message() {
        // naga does not say which.
        "type is too large" => fault!(
            Kernel,
            Span::UNDEFINED,
            "a type exceeds {MAX_TYPE_SIZE} bytes, or a zero value such as `T()` exceeds its share of the limit \
             ({share} bytes for each of {uses} uses)"
        ),
        _ => Fault::from(error).moved(|offset| before(&insertions, offset)),
    })
}

/// The first token of the type that `tokens` end with. In a list of arguments, every `>` outside brackets ends a
/// list, and a `<` starts one if it follows a name and is no part of `<<` or `<=`.
fn start_of_type(tokens: &[Token<'_>]) -> Option<usize> {
    let (mut lists, mut brackets) = (0usize, 0usize);
    for (at, token) in tokens.iter().enumerate().rev() {
        match token.text {
            ")" | "]" => brackets += 1,
            "(" | "[" => brackets = brackets.checked_sub(1)?,
            ";" | "{" | "}" => return None,
            _ if brackets > 0 => {}
            ">" => lists += 1,
            name if name
                .starts_with(|first: char| first == '_' || first.is_alphabetic() || !first.is_ascii()) =>
            {
                let after = tokens[at + 1..].iter().map(|token| token.text).take(2);
                let opens =
                    matches!(after.collect::<Vec<_>>()[..], ["<", next] if next != "<" && next != "=");
                lists -= usize::from(opens && lists > 0);
                if lists == 0 {
                    return Some(at);
                }
            }
            _ => {}
        }
    }
    None
}

/// Where an offset into the copy lay before the insertions, which ascend.
fn before(insertions: &[(usize, &str)], offset: usize) -> usize {
    insertions.iter().fold(offset, |offset, &(at, inserted)| {
        if offset > at { offset.saturating_sub(inserted.len()).max(at) } else { offset }
    })
}
