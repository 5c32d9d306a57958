//! What `cargo xtask fuzz` runs. A target takes any bytes, and panics if the product misbehaves on them.
//!
//! Most parsers are private to their crates, so their source files are compiled here a second time.

// The parsers' unit tests come with their files, and `cargo test --lib` would build them here too.
#![cfg(not(test))]

mod api;
mod bundle;
mod cache;
mod code_object;
mod selector;
mod spirv;

use std::fs;
use std::path::Path;

// What those files take from the roots of their own crates.
#[macro_use]
extern crate rhi_core;
use rhi_core as base;

use crate::cache::KernelCache;
use crate::code_object::code;

/// One thing to fuzz.
#[derive(Debug)]
pub struct Target {
    /// As `cargo xtask fuzz` takes it.
    pub name: &'static str,
    /// Tries one input, and says whether the product accepted it.
    pub run: fn(&[u8]) -> bool,
    /// The inputs that a search starts from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Every target.
pub const TARGETS: &[Target] =
    &[selector::TARGET, code_object::TARGET, cache::TARGET, bundle::TARGET, spirv::TARGET, api::TARGET];

/// The files with one of these extensions in `folders`, which are relative to the workspace.
fn files(folders: &[&str], extensions: &[&str]) -> Vec<Vec<u8>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let entries = folders.iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| {
        path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
    });
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}
