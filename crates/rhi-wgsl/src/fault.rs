//! What is wrong with a source, and how that is shown.

use std::fmt::{self, Write};

use rhi_core::{Error, ErrorKind};

/// Characters that are shown on each side of a fault in a long line.
const CONTEXT: usize = 80;

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// A range of bytes in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    /// Stands for no place.
    pub(crate) const UNDEFINED: Self = Self { start: 0, end: 0 };

    /// From the start of this span to the end of `last`.
    pub(crate) fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }
}

/// A reason to refuse a source, and the places in it that show why.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    kind: ErrorKind,
    message: String,
    places: Vec<(Span, String)>,
}

/// Makes a [`Fault`] from the name of an [`ErrorKind`], a span and a format string.
macro_rules! fault {
    ($kind:ident, $span:expr, $($message:tt)+) => {
        $crate::fault::Fault::new(rhi_core::ErrorKind::$kind, format_args!($($message)+)).at($span, "")
    };
}

/// Returns a [`Fault`], made as by [`fault!`], unless the condition holds.
macro_rules! require {
    ($condition:expr, $($fault:tt)+) => {
        if !$condition {
            return Err($crate::fault::fault!($($fault)+));
        }
    };
}

/// Returns a [`Fault`] of the kind `Kernel` unless `used` is at most the limit. `what` ends where "than the limit" can follow.
pub(crate) fn check_limit(used: usize, limit: usize, span: Span, what: &str) -> Result<()> {
    require!(used <= limit, Kernel, span, "{what} than the limit ({limit})");
    Ok(())
}

pub(crate) use {fault, require};

impl Fault {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), places: Vec::new() }
    }

    /// The same fault where it is the caller's overrides that have made an expression invalid.
    pub(crate) fn of_overrides(self) -> Self {
        match self.kind {
            ErrorKind::Kernel => {
                let message = format!("with these overrides: {}", self.message);
                Self { kind: ErrorKind::InvalidUsage, message, ..self }
            }
            _ => self,
        }
    }

    /// Adds a place. The first is the one that the message is about.
    pub(crate) fn at(mut self, span: Span, remark: &str) -> Self {
        if span != Span::UNDEFINED {
            self.places.push((span, remark.into()));
        }
        self
    }

    /// The error, as `file:line:column: message` and then each place's line.
    pub(crate) fn render(&self, file: &str, text: &str) -> Error {
        let places: Vec<_> = self
            .places
            .iter()
            .filter_map(|(span, remark)| Some((Excerpt::new(text, *span)?, remark)))
            .collect();
        let mut message = match places.first() {
            Some((place, _)) => format!("{file}:{}:{}: {}", place.line, place.column, self.message),
            None => format!("{file}: {}", self.message),
        };
        for (Excerpt { line, before, marked, after, .. }, remark) in places {
            let (indent, marks) = (before.chars().count(), "^".repeat(marked.chars().count().max(1)));
            let underline = format!("{:indent$}{marks} {remark}", "");
            let _ = write!(message, "\n{line:5} | {before}{marked}{after}\n      | {}", underline.trim_end());
        }
        Error::new(self.kind, message)
    }
}

/// The number of the line on which a span starts.
pub(crate) fn line_of(text: &str, span: Span) -> usize {
    text.bytes().take(span.start as usize).filter(|&byte| byte == b'\n').count() + 1
}

/// The line on which a span starts, cut to a readable length.
struct Excerpt {
    line: usize,
    column: usize,
    before: String,
    marked: String,
    after: String,
}

impl Excerpt {
    fn new(text: &str, span: Span) -> Option<Self> {
        let range = span.start as usize..span.end as usize;
        let (head, tail) = text.split_at_checked(range.start)?;
        let (before, rest) = (head.rsplit('\n').next()?, tail.split('\n').next()?);
        let (marked, after) = rest.split_at_checked(range.len()).unwrap_or((rest, ""));
        let column = before.chars().count();
        let show = |part: &str, skip: usize| -> String {
            part.chars().skip(skip).take(CONTEXT).map(|c| if c.is_control() { ' ' } else { c }).collect()
        };
        Some(Self {
            line: line_of(text, span),
            column: column + 1,
            before: show(before, column.saturating_sub(CONTEXT)),
            marked: show(marked, 0),
            after: if marked.chars().count() > CONTEXT { String::new() } else { show(after, 0) },
        })
    }
}
