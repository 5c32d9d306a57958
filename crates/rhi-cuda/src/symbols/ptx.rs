//! The declarations at the top level of PTX text.

use std::iter;
use std::ops::Range;

use super::Symbols;

#[derive(PartialEq)]
enum Kind {
    Kernel,
    Function,
    Variable,
    /// A variable in global memory that the text does not define.
    External,
}

struct Declaration {
    kind: Kind,
    name: String,
    /// All of a variable's statement. A function's ends after the opening brace of its body.
    text: Range<usize>,
}

pub(super) fn symbols(ptx: &[u8]) -> Symbols {
    let mut found = Symbols::default();
    for Declaration { kind, name, .. } in declarations(ptx) {
        found.external.extend((kind == Kind::External).then(|| name.clone()));
        match kind {
            Kind::Kernel => found.kernels.push(name),
            Kind::Variable | Kind::External => found.variables.push(name),
            Kind::Function => {}
        }
    }
    found
}

/// `ptx`, with its external variables at these addresses. The driver has no call for that.
///
/// Each declaration goes, and each function gets a register of that name which holds the address. An instruction takes
/// such a register wherever it takes a variable's name. The lines keep their numbers.
pub(crate) fn define_external(ptx: &[u8], addresses: &[(&str, u64)]) -> Vec<u8> {
    let register = |(name, address): &(&str, u64)| {
        format!(" .reg .b64 {name}; mov.b64 {name}, {address:#x}; cvta.to.global.u64 {name}, {name};")
    };
    let (registers, mut result, mut copied) =
        (String::from_iter(addresses.iter().map(register)), Vec::new(), 0);
    for Declaration { kind, text, .. } in declarations(ptx) {
        match kind {
            Kind::Kernel | Kind::Function => {
                result.extend(ptx[copied..text.end].iter().chain(registers.as_bytes()))
            }
            Kind::External => {
                result.extend(
                    ptx[copied..text.start].iter().chain(ptx[text.clone()].iter().filter(|&&it| it == b'\n')),
                );
            }
            Kind::Variable => continue,
        }
        copied = text.end;
    }
    result.extend(&ptx[copied..]);
    result
}

/// The variables, and the functions that have a body. Text that is not PTX gives some list, and is the driver's to refuse.
fn declarations(ptx: &[u8]) -> Vec<Declaration> {
    let (mut found, mut depth, mut external_from) = (Vec::new(), 0usize, None);
    let mut open: Option<Declaration> = None;
    for token in tokens(ptx) {
        let (word, is_top) = (&ptx[token.clone()], depth == 0);
        match word {
            b"{" | b"(" | b"[" => depth += 1,
            b"}" | b")" | b"]" => depth = depth.saturating_sub(1),
            _ => {}
        }
        let begin = |kind: Kind| {
            Some(Declaration {
                kind,
                name: String::new(),
                text: external_from.unwrap_or(token.start)..token.end,
            })
        };
        match (word, &mut open) {
            _ if !is_top => {}
            (b".extern", None) => external_from = Some(token.start),
            (b".entry", None) => open = begin(Kind::Kernel),
            (b".func", None) => open = begin(Kind::Function),
            (b".global", None) if external_from.is_some() => open = begin(Kind::External),
            (b".global" | b".const", None) => open = begin(Kind::Variable),
            (b"{", Some(Declaration { kind: Kind::Kernel | Kind::Function, text, .. }))
            | (b";", Some(Declaration { kind: Kind::Variable | Kind::External, text, .. })) => {
                (text.end, external_from) = (token.end, None);
                found.extend(open.take());
            }
            (b";", _) => (open, external_from) = (None, None),
            ([b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%', ..], Some(Declaration { name, .. }))
                if name.is_empty() =>
            {
                *name = String::from_utf8_lossy(word).into_owned();
            }
            _ => {}
        }
    }
    found
}

/// Where each word, string and mark lies. Comments are left out.
fn tokens(ptx: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$%".contains(byte);
    let mut at = 0;
    iter::from_fn(move || {
        loop {
            let (start, rest) = (at, &ptx[at..]);
            let through = |opening: usize, end: &[u8]| {
                let found = rest[opening..].windows(end.len()).position(|window| window == end);
                found.map_or(rest.len(), |index| opening + index + end.len())
            };
            let (len, is_token) = match rest {
                [] => return None,
                [b'/', b'/', ..] => (through(2, b"\n"), false),
                [b'/', b'*', ..] => (through(2, b"*/"), false),
                [b'"', ..] => (through(1, b"\""), true),
                [first, others @ ..] if *first == b'.' || in_word(first) => {
                    (1 + others.iter().take_while(|byte| in_word(byte)).count(), true)
                }
                [first, ..] => (1, !first.is_ascii_whitespace()),
            };
            at += len;
            if is_token {
                return Some(start..at);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = r#"
        .version 8.0 // .entry commented() {
        .file 1 "/a/{b}.cu" /* .global .u32 hidden; */
        .extern .func (.param .b32 out) vprintf(.param .b64 text);
        .extern .shared .b8 dynamic[];
        .extern .global
            .align 4 .b8 theirs[];
        .visible .global .attribute(.managed) .align 4 .u32 table[2] = {1, 2};
        .const .b8 $str[1];
        .func (.param .b32 out) helper(.param .u64 .ptr .global in) { { ld.global.u32 %r1, [theirs+4]; } }
        .visible .entry main() .maxntid 1, 1, 1 { .global .u32 inner; }"#;

    #[test]
    fn only_the_top_levels_kernels_and_variables_are_listed() {
        let Symbols { kernels, variables, external } = Symbols::of(PTX.as_bytes()).unwrap();
        assert_eq!(
            [kernels.join(" "), variables.join(" "), external.join(" ")],
            ["main", "table theirs", "theirs"]
        );
    }

    #[test]
    fn an_external_variable_becomes_a_register_of_each_function() {
        let defined = String::from_utf8(define_external(PTX.as_bytes(), &[("theirs", 0x1000)])).unwrap();
        assert_eq!(defined.matches("{ .reg .b64 theirs; mov.b64 theirs, 0x1000;").count(), 2, "{defined}");
        assert_eq!(symbols(defined.as_bytes()).variables, ["table", "$str"]);
        assert_eq!(defined.lines().count(), PTX.lines().count());
    }

    #[test]
    fn text_that_is_cut_anywhere_is_read_to_its_end() {
        for len in 0..PTX.len() {
            let part = &PTX.as_bytes()[..len];
            assert!(symbols(&define_external(part, &[("theirs", 0)])).external.is_empty());
        }
    }
}
