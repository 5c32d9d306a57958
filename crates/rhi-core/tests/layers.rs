//! Each layer of the source uses only itself and the layers below it.

use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};

/// Lowest first. The two public modules stand on top of `api`, and neither uses the other.
const LAYERS: [&str; 7] = ["base", "contract", "engine", "transfer", "api", "backend", "interop"];

/// Collects the layers that one file reaches.
struct Uses {
    /// The file's module, from the crate's root.
    module: Vec<String>,
    /// The first segment, from the crate's root, of each path that starts in this crate.
    roots: Vec<String>,
}

impl Uses {
    fn note(&mut self, path: &[String]) {
        let ups = path.iter().take_while(|segment| *segment == "super").count();
        let leaves_layer = path[0] == "crate" || (ups > 0 && ups >= self.module.len());
        self.roots.extend(path.get(ups.max(1)).filter(|_| leaves_layer).cloned());
    }

    fn note_tree(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.note_tree(&with(&path.ident), &path.tree),
            syn::UseTree::Name(name) => self.note(&with(&name.ident)),
            syn::UseTree::Rename(rename) => self.note(&with(&rename.ident)),
            syn::UseTree::Glob(_) => self.note(&[prefix, &["*".into()]].concat()),
            syn::UseTree::Group(group) => group.items.iter().for_each(|tree| self.note_tree(prefix, tree)),
        }
    }
}

impl Visit<'_> for Uses {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.note_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(&path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>());
        visit::visit_path(self, path);
    }

    /// The arguments of a macro are only tokens.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(' ', "");
        // What a macro defines is checked where that is used, and a doc comment may link to any layer.
        let text =
            if call.path.is_ident("macro_rules") || text.contains("#[doc") { String::new() } else { text };
        let names = text
            .split("crate::")
            .skip(1)
            .filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next());
        self.roots.extend(names.filter(|name| *name != "error").map(str::to_owned));
    }

    /// A unit test may use any layer.
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident != "tests" {
            self.module.push(item.ident.to_string());
            visit::visit_item_mod(self, item);
            self.module.pop();
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// What the source of the module `path`, such as `engine/queue/mod.rs`, uses and must not. A name at the crate's root
/// counts too, since it would hide its layer.
fn breaches(path: &Path, source: &str) -> Vec<String> {
    let segments = path.with_extension("");
    let module: Vec<_> = segments
        .iter()
        .map(|part| part.to_string_lossy().into_owned())
        .filter(|part| part != "mod")
        .collect();
    let own = LAYERS.iter().position(|layer| *layer == module[0]).expect("every folder is a layer");
    let mut uses = Uses { module, roots: Vec::new() };
    uses.visit_file(&syn::parse_file(source).unwrap());
    let is_allowed = |root: &str| root == LAYERS[own] || LAYERS[..own.min(5)].contains(&root);
    uses.roots
        .into_iter()
        .filter(|root| !is_allowed(root))
        .map(|root| format!("{} uses {root}", path.display()))
        .collect()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn no_layer_uses_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let is_product = |path: &PathBuf| {
        !(path.extension().is_none_or(|extension| extension != "rs")
            || path.ends_with("lib.rs")
            || path.ends_with("tests.rs")
            || path.starts_with(root.join("interleavings")))
    };
    let files: Vec<_> = files(&root).into_iter().filter(is_product).collect();
    let check =
        |path: &PathBuf| breaches(path.strip_prefix(&root).unwrap(), &fs::read_to_string(path).unwrap());
    assert!(files.len() > 100);
    assert_eq!(files.iter().flat_map(check).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_way_of_reaching_upwards_is_found() {
    for source in [
        "use crate::{base::Error, api::Device};",
        "use crate::Device;",
        "use super::super::super::transfer::*;",
        "fn f(_: Vec<crate::api::Device>) {}",
        "fn f() { assert!(crate::backend::cores() > 0) }",
    ] {
        assert_eq!(breaches(Path::new("engine/queue/retire.rs"), source).len(), 1, "{source}");
    }
    assert!(
        breaches(Path::new("engine/queue/mod.rs"), "use super::Fence; use crate::contract::Program;")
            .is_empty()
    );
}
