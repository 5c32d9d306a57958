//! Splits PTX into words and punctuation, and reads literals.

use crate::Error;

/// A cursor over the tokens of a file. Past the end, the next token is empty.
pub(super) struct Tokens<'a> {
    /// Each token with its line.
    tokens: Vec<(&'a str, usize)>,
    at: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Literal {
    Int(u64),
    F32(f32),
    F64(f64),
}

fn in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.')
}

impl<'a> Tokens<'a> {
    pub(super) fn new(mut text: &'a str) -> Result<Self, Error> {
        let (mut tokens, mut line) = (Vec::new(), 1);
        while let Some(first) = text.chars().next() {
            let unclosed = |what| Error::Ptx { line, message: format!("the {what} never ends") };
            let (len, is_token) = match first {
                '/' if text.starts_with("//") => (text.find('\n').unwrap_or(text.len()), false),
                '/' if text.starts_with("/*") => {
                    (text[2..].find("*/").ok_or_else(|| unclosed("comment"))? + 4, false)
                }
                '"' => (text[1..].find('"').ok_or_else(|| unclosed("string"))? + 2, true),
                // Directives need no space between them, while an opcode keeps its modifiers.
                '.' => (text[1..].find(|c| c == '.' || !in_word(c)).map_or(text.len(), |len| len + 1), true),
                _ if in_word(first) => (text.find(|c| !in_word(c)).unwrap_or(text.len()), true),
                _ => (first.len_utf8(), !first.is_ascii_whitespace()),
            };
            let (token, rest) = text.split_at(len);
            if is_token {
                tokens.push((token, line));
            }
            line += token.matches('\n').count();
            text = rest;
        }
        Ok(Tokens { tokens, at: 0 })
    }

    pub(super) fn peek(&self) -> &'a str {
        self.tokens.get(self.at).map_or("", |token| token.0)
    }

    pub(super) fn take(&mut self) -> Result<&'a str, String> {
        let token = self.tokens.get(self.at).ok_or("the text ends too early")?;
        self.at += 1;
        Ok(token.0)
    }

    /// The line of the token taken last.
    pub(super) fn line(&self) -> usize {
        self.tokens.get(self.at.saturating_sub(1)).map_or(1, |token| token.1)
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.at += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<(), String> {
        match self.take()? {
            found if found == token => Ok(()),
            found => Err(format!("expected `{token}`, found `{found}`")),
        }
    }

    pub(super) fn skip_line(&mut self) {
        let line = self.line();
        self.at += self.tokens[self.at..].iter().take_while(|token| token.1 == line).count();
    }

    pub(super) fn at_name(&self) -> bool {
        self.peek().starts_with(|c: char| in_word(c) && c != '.' && !c.is_ascii_digit())
    }

    pub(super) fn name(&mut self) -> Result<&'a str, String> {
        let is_name = self.at_name();
        let token = self.take()?;
        if is_name { Ok(token) } else { Err(format!("expected a name, found `{token}`")) }
    }

    /// Reads one or more items, separated by commas.
    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn literal(&mut self) -> Result<Literal, String> {
        let negative = self.eat("-");
        let token = self.take()?;
        Ok(match number(token).ok_or_else(|| format!("expected a number, found `{token}`"))? {
            literal if !negative => literal,
            Literal::Int(value) => Literal::Int(value.wrapping_neg()),
            Literal::F32(value) => Literal::F32(-value),
            Literal::F64(value) => Literal::F64(-value),
        })
    }

    pub(super) fn integer<T: TryFrom<i64>>(&mut self) -> Result<T, String> {
        let Literal::Int(value) = self.literal()? else { return Err("expected an integer".into()) };
        T::try_from(value as i64).map_err(|_| format!("{} is out of range", value as i64))
    }
}

fn number(token: &str) -> Option<Literal> {
    let int = |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('U'), radix).ok();
    Some(match token.split_at_checked(2) {
        Some(("0f" | "0F", hex)) if hex.len() == 8 => Literal::F32(f32::from_bits(int(hex, 16)? as u32)),
        Some(("0d" | "0D", hex)) if hex.len() == 16 => Literal::F64(f64::from_bits(int(hex, 16)?)),
        Some(("0x" | "0X", hex)) => Literal::Int(int(hex, 16)?),
        Some(("0b" | "0B", binary)) => Literal::Int(int(binary, 2)?),
        _ if token.contains('.') => Literal::F64(token.parse().ok()?),
        _ => Literal::Int(int(token, if token.starts_with('0') { 8 } else { 10 })?),
    })
}
