//! Cuts a source into tokens, and finds the `<` and `>` that enclose template lists.

use crate::fault::{Result, Span, fault, require};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A name or a keyword.
    Word,
    Number,
    Symbol,
    TemplateStart,
    TemplateEnd,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    pub(super) span: Span,
}

/// Each comes before those that it starts with.
const SYMBOLS: &[&str] = &[
    "<<=", ">>=", "&&", "||", "->", "==", "!=", "<=", ">=", "<<", ">>", "++", "--", "+=", "-=", "*=", "/=",
    "%=", "&=", "|=", "^=", "&", "|", "^", "+", "-", "*", "/", "%", "!", "~", "<", ">", "=", "(", ")", "[",
    "]", "{", "}", ",", ".", ":", ";", "@",
];

fn ends_line(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_blank(c: char) -> bool {
    ends_line(c) || matches!(c, ' ' | '\t' | '\u{200e}' | '\u{200f}')
}

/// The last token is the `End`.
pub(super) fn tokens(source: &str) -> Result<Vec<Token<'_>>> {
    let (mut tokens, mut templates, mut rest) = (Vec::new(), Templates::default(), source);
    loop {
        rest = rest.trim_start_matches(is_blank);
        let start = (source.len() - rest.len()) as u32;
        let span = |length: usize| Span { start, end: start + length as u32 };
        let (kind, length) = match rest.chars().next() {
            None => (Kind::End, 0),
            Some('/') if rest.starts_with("//") => {
                rest = rest.trim_start_matches(|c| !ends_line(c));
                continue;
            }
            Some('/') if rest.starts_with("/*") => {
                rest =
                    after_comment(rest).ok_or_else(|| fault!(Kernel, span(2), "this comment has no end"))?;
                continue;
            }
            Some(first) if first == '_' || unicode_ident::is_xid_start(first) => {
                (Kind::Word, rest.find(|c| !unicode_ident::is_xid_continue(c)).unwrap_or(rest.len()))
            }
            Some(_) if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) => {
                (Kind::Number, number_length(rest))
            }
            Some('>') if templates.end(&mut tokens) => (Kind::TemplateEnd, 1),
            Some(first) => {
                let symbol = SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol));
                require!(
                    symbol.is_some(),
                    Kernel,
                    span(first.len_utf8()),
                    "WGSL has no use for the character {first:?}"
                );
                symbol.inspect(|symbol| templates.note(symbol, &tokens));
                (Kind::Symbol, symbol.map_or(0, |symbol| symbol.len()))
            }
        };
        tokens.push(Token { kind, text: &rest[..length], span: span(length) });
        if kind == Kind::End {
            return Ok(tokens);
        }
        rest = &rest[length..];
    }
}

/// What follows the block comment that `text` starts with. Such comments nest.
fn after_comment(text: &str) -> Option<&str> {
    let (mut depth, mut at) = (0, 0);
    loop {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" if depth == 1 => return Some(&text[at + 2..]),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
}

/// Takes all that could belong to the number, so that a wrong one is reported whole.
fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let exponent =
        if bytes.get(1).is_some_and(|second| second.eq_ignore_ascii_case(&b'x')) { b'p' } else { b'e' };
    let belongs = |at: usize| match bytes[at] {
        b'+' | b'-' => bytes[at - 1].eq_ignore_ascii_case(&exponent),
        byte => byte == b'.' || byte.is_ascii_alphanumeric(),
    };
    (1..bytes.len()).find(|&at| !belongs(at)).unwrap_or(bytes.len())
}

/// The state of WGSL's template list discovery.
#[derive(Default)]
struct Templates {
    /// Each `<` that may start a list, with the brackets that were open there.
    pending: Vec<(usize, usize)>,
    brackets: usize,
}

impl Templates {
    /// `before` are the tokens before this symbol.
    fn note(&mut self, symbol: &str, before: &[Token<'_>]) {
        match symbol {
            "<" if before.last().is_some_and(|last| last.kind == Kind::Word) => {
                self.pending.push((before.len(), self.brackets))
            }
            "(" | "[" => self.brackets += 1,
            ")" | "]" | "&&" | "||" => {
                while self.pending.pop_if(|(_, brackets)| *brackets >= self.brackets).is_some() {}
                self.brackets = self.brackets.saturating_sub(usize::from(symbol.len() == 1));
            }
            "==" | "!=" | "<=" | ">=" => {}
            _ if symbol.ends_with(['=', ';', '{', ':']) => *self = Self::default(),
            _ => {}
        }
    }

    /// Whether a `>` ends a list here. If so, the list's start is marked.
    fn end(&mut self, tokens: &mut [Token<'_>]) -> bool {
        let start = self.pending.pop_if(|(_, brackets)| *brackets == self.brackets);
        start.inspect(|&(at, _)| tokens[at].kind = Kind::TemplateStart).is_some()
    }
}
