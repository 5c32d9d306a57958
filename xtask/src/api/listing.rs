//! A crate's public items as text, one to a line.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};

/// Auto traits that stable Rust cannot name, so that no program depends on them.
const UNSTABLE: [&str; 3] = ["Freeze", "StructuralPartialEq", "UnsafeUnpin"];

/// The listing of the crate that rustdoc has described in `json`.
pub(super) fn of(json: &Path) -> Result<String> {
    let api = public_api::Builder::from_rustdoc_json(json)
        .omit_blanket_impls(true)
        .include_function_parameter_names(true)
        .build()
        .with_context(|| {
            let version = env!("CARGO_PKG_RUST_VERSION");
            format!("read {}, whose format changes with Rust; use Rust {version}", json.display())
        })?;
    let own = json.file_stem().unwrap_or_default().to_string_lossy();
    let items: Vec<_> = api.items().map(|item| (item, shorten(&item.to_string(), &own))).collect();
    let trait_impls: HashSet<_> =
        items.iter().filter(|(_, line)| trait_impl(line).is_some()).map(|(item, _)| item.id()).collect();
    // A trait fixes the signatures of its methods, so only an impl's types say anything new.
    let telling = items.into_iter().filter(|(item, line)| {
        line.starts_with("pub type ") || !item.parent_id().is_some_and(|id| trait_impls.contains(&id))
    });
    Ok(gather(telling.map(|(_, line)| line)))
}

/// Takes the modules out of other crates' paths. rustdoc names those that define an item, private or not.
fn shorten(line: &str, own: &str) -> String {
    let in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let pieces = line.split_inclusive(|c| !in_path(c)).map(|piece| {
        let segments: Vec<_> = piece.split("::").collect();
        let item = segments.iter().position(|segment| segment.starts_with(char::is_uppercase));
        match (segments[0], item) {
            (_, None | Some(0)) | ("", _) => piece.to_owned(),
            (first, _) if first == own => piece.to_owned(),
            // These modules tell their `Result`, `Error` and `Write` from others.
            ("core" | "std", Some(item)) if matches!(segments[1], "error" | "fmt" | "io") => {
                format!("{}::{}", segments[1], segments[item..].join("::"))
            }
            ("alloc" | "core" | "std", Some(item)) => segments[item..].join("::"),
            (first, Some(item)) => format!("{first}::{}", segments[item..].join("::")),
        }
    });
    pieces.collect()
}

/// Splits `impl<T> Trait for Type` into `impl<T>`, `Trait` and `Type`.
fn trait_impl(line: &str) -> Option<(&str, &str, &str)> {
    let (before, target) = line.split_once(" for ").filter(|_| line.starts_with("impl"))?;
    let mut depth = 0;
    let (head, name) = before.replace("->", "--").char_indices().find_map(|(at, c)| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        (c == ' ' && depth == 0).then(|| (&before[..at], &before[at + 1..]))
    })?;
    Some((head, name, target))
}

/// Puts the traits that a type has on the same terms on one line, and drops bare `impl Type` lines.
fn gather(lines: impl Iterator<Item = String>) -> String {
    let (mut gathered, mut places) = (Vec::<(String, String)>::new(), HashMap::new());
    for line in lines {
        match trait_impl(&line) {
            Some((_, name, _)) if UNSTABLE.contains(&name.trim_start_matches('!')) => {}
            Some((head, name, target)) => match places.get(&(head.to_owned(), target.to_owned())) {
                Some(&place) => {
                    let (traits, _): &mut (String, String) = &mut gathered[place];
                    traits.extend([" + ", name]);
                }
                None => {
                    places.insert((head.to_owned(), target.to_owned()), gathered.len());
                    gathered.push((format!("{head} {name}"), format!(" for {target}")));
                }
            },
            None if line.starts_with("impl ") && !line.contains(" where ") => {}
            None => gathered.push((line, String::new())),
        }
    }
    gathered.into_iter().map(|(start, end)| start + &end + "\n").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_crates_own_paths_keep_their_modules() {
        let line = "pub fn own::sub::A::f(d: &rhi_core::device::Device, w: impl std::io::Write) \
                    -> core::option::Option<<T as core::ops::deref::Deref>::Target>";
        let short =
            "pub fn own::sub::A::f(d: &rhi_core::Device, w: impl io::Write) -> Option<<T as Deref>::Target>";
        assert_eq!(shorten(line, "own"), short);
    }

    #[test]
    fn traits_share_a_line_only_where_their_bounds_agree() {
        let lines = [
            "impl A",
            "impl Clone for A",
            "impl !Freeze for A",
            "impl !Sync for A",
            "impl<T: Fn() -> u8, U> Clone for B<T, U>",
            "impl<T, U> Send for B<T, U> where T: Send",
            "impl<T, U> Unpin for B<T, U>",
        ];
        let expected = format!("impl Clone + !Sync for A\n{}\n", lines[4..].join("\n"));
        assert_eq!(gather(lines.into_iter().map(String::from)), expected);
    }
}
