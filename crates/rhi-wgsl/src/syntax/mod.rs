//! From text to a syntax tree, by recursive descent. This file parses the declarations.

pub(crate) mod ast;
mod expression;
mod lexer;
mod literal;
mod statement;

use self::ast::{Attribute, Declaration, Declared, Field, Function, Module, Name, Value};
use self::lexer::{Kind, Token};
use crate::fault::{Fault, Result, Span, check_limit, fault};
use crate::limits;

const KEYWORDS: &[&str] = &[
    "_",
    "alias",
    "break",
    "case",
    "const",
    "const_assert",
    "continue",
    "continuing",
    "default",
    "diagnostic",
    "discard",
    "else",
    "enable",
    "false",
    "fn",
    "for",
    "if",
    "let",
    "loop",
    "override",
    "requires",
    "return",
    "struct",
    "switch",
    "true",
    "var",
    "while",
];

pub(crate) fn parse(source: &str) -> Result<Module<'_>> {
    let mut parser = Parser { tokens: lexer::tokens(source)?, at: 0, nesting: 0 };
    let mut module = Module::default();
    while parser.directive(&mut module)? {}
    while parser.next().kind != Kind::End {
        if parser.eat("const_assert") {
            module.assertions.push(parser.expression()?);
            parser.expect(";")?;
        } else if !parser.eat(";") {
            let (count, span) = (module.declarations.len() + 1, parser.next().span);
            check_limit(count, limits::DECLARATIONS, span, "the module has more declarations")?;
            module.declarations.push(parser.declaration()?);
        }
    }
    Ok(module)
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    at: usize,
    /// Brackets and braces that are open.
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn next(&self) -> Token<'a> {
        self.tokens[self.at]
    }

    /// The span of the last token that was taken.
    fn last(&self) -> Span {
        self.tokens[self.at - 1].span
    }

    /// Takes the next token if it is this keyword or symbol.
    fn eat(&mut self, text: &str) -> bool {
        let matches = self.next().text == text;
        self.at += usize::from(matches);
        matches
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn expected(&self, what: &str) -> Fault {
        match self.next() {
            Token { kind: Kind::End, span, .. } => {
                fault!(Kernel, span, "expected {what}, but the source ends")
            }
            Token { text, span, .. } => fault!(Kernel, span, "expected {what}, found `{text:.40}`"),
        }
    }

    /// A name, or else a keyword.
    fn word(&mut self) -> Result<Name<'a>> {
        let Token { kind: Kind::Word, text, span } = self.next() else { return Err(self.expected("a name")) };
        self.at += 1;
        Ok(Name { text, span })
    }

    fn name(&mut self) -> Result<Name<'a>> {
        if KEYWORDS.contains(&self.next().text) { Err(self.expected("a name")) } else { self.word() }
    }

    /// Parses what stands between two brackets. `inside` takes the closing one.
    fn nested<T>(&mut self, open: &str, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(open)?;
        self.nesting += 1;
        check_limit(self.nesting, limits::NESTING, self.last(), "brackets are nested deeper")?;
        let parsed = inside(self);
        self.nesting -= 1;
        parsed
    }

    /// Items between brackets, with commas between them and perhaps after the last.
    fn list<T>(&mut self, [open, close]: [&str; 2], item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.nested(open, |this| {
            let mut items = Vec::new();
            while !this.eat(close) {
                items.push(item(this)?);
                if !this.eat(",") && this.next().text != close {
                    return Err(this.expected(&format!("`,` or `{close}`")));
                }
            }
            Ok(items)
        })
    }

    /// Returns whether there was one.
    fn directive(&mut self, module: &mut Module<'a>) -> Result<bool> {
        match self.next().text {
            "diagnostic" => module.diagnostics.push(self.attribute()?),
            keyword @ ("enable" | "requires") => {
                let names = if keyword == "enable" { &mut module.enables } else { &mut module.requires };
                self.at += 1;
                names.push(self.name()?);
                while self.eat(",") && self.next().text != ";" {
                    names.push(self.name()?);
                }
            }
            _ => return Ok(false),
        }
        self.expect(";").map(|()| true)
    }

    fn attribute(&mut self) -> Result<Attribute<'a>> {
        let name = self.word()?;
        let arguments =
            if self.next().text == "(" { self.list(["(", ")"], Self::expression)? } else { Vec::new() };
        Ok(Attribute { name, arguments })
    }

    fn attributes(&mut self) -> Result<Vec<Attribute<'a>>> {
        std::iter::from_fn(|| self.eat("@").then(|| self.attribute())).collect()
    }

    fn declaration(&mut self) -> Result<Declaration<'a>> {
        let attributes = self.attributes()?;
        let (name, kind) = match self.next() {
            Token { text: "var" | "const" | "override", .. } => {
                let (name, value) = self.value()?;
                self.expect(";")?;
                (name, Declared::Value(value))
            }
            _ if self.eat("alias") => {
                let (name, (), ty) = (self.name()?, self.expect("=")?, self.named()?);
                self.expect(";")?;
                (name, Declared::Alias(ty))
            }
            _ if self.eat("struct") => (self.name()?, Declared::Struct(self.list(["{", "}"], Self::field)?)),
            _ if self.eat("fn") => {
                let (name, parameters) = (self.name()?, self.list(["(", ")"], Self::field)?);
                let result = if self.eat("->") { Some((self.attributes()?, self.named()?)) } else { None };
                (name, Declared::Function(Function { parameters, result, body: self.block()? }))
            }
            Token { text: "enable" | "requires" | "diagnostic", span, .. } => {
                return Err(fault!(Kernel, span, "a directive must come before every declaration"));
            }
            _ => return Err(self.expected("a declaration")),
        };
        Ok(Declaration { attributes, name, kind })
    }

    /// Starts at its keyword, and leaves the semicolon.
    fn value(&mut self) -> Result<(Name<'a>, Value<'a>)> {
        let keyword = self.word()?.text;
        let (template, name) = (if keyword == "var" { self.template()? } else { Vec::new() }, self.name()?);
        let ty = self.eat(":").then(|| self.named()).transpose()?;
        if matches!(keyword, "const" | "let") && self.next().text != "=" {
            return Err(self.expected("`=`"));
        }
        let first = self.eat("=").then(|| self.expression()).transpose()?;
        Ok((name, Value { keyword, template, ty, first }))
    }

    fn field(&mut self) -> Result<Field<'a>> {
        let (attributes, name, ()) = (self.attributes()?, self.name()?, self.expect(":")?);
        Ok(Field { attributes, name, ty: self.named()? })
    }
}
