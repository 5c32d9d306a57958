//! Entries of the cache of compiled kernels, and saved Vulkan pipeline caches, after any one edit.

#[path = "../../../crates/rhi-wgsl/src/cache/mod.rs"]
mod kernels;
#[path = "../../../crates/rhi-vulkan/src/pipeline_cache/envelope.rs"]
mod pipelines;

use std::fs;
use std::path::PathBuf;

use arbitrary::Unstructured;
use ash::vk;
use xxhash_rust::xxh3::xxh3_128;

use crate::Target;

pub(crate) const TARGET: Target = Target { name: "cache", run, seeds };

/// In place of `rhi_wgsl::KernelCache`, which another crate cannot match on exhaustively.
#[allow(dead_code)]
pub(crate) enum KernelCache {
    User,
    Folder(PathBuf),
    Off,
}

/// Takes bytes out at some place, and puts others in.
struct Edit<'a> {
    at: u8,
    removed: u8,
    added: &'a [u8],
}

impl Edit<'_> {
    fn apply(&self, bytes: &[u8]) -> Vec<u8> {
        let (before, rest) = bytes.split_at(bytes.len().min(self.at.into()));
        [before, self.added, &rest[rest.len().min(self.removed.into())..]].concat()
    }
}

fn seeds() -> Vec<Vec<u8>> {
    [&b"\0\0compilersourceimage\0\x05\x06\x08"[..], b"\x30\x01compilersourceimageX\x01\x05\x06\x08"]
        .map(Vec::from)
        .into()
}

fn run(input: &[u8]) -> bool {
    let Ok((at, removed, compiler, source, image, added)) = Unstructured::new(input).arbitrary() else {
        return false;
    };
    let edit = Edit { at, removed, added };
    pipeline_cache(image, &edit);
    kernel_cache(&[compiler, source], image, &edit)
}

/// The entry is used if it is still sound, and else is built again and mended.
fn kernel_cache(key: &[&[u8]], image: &[u8], edit: &Edit<'_>) -> bool {
    const REBUILT: &[u8] = b"built again";
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("kernels");
    let cache = KernelCache::Folder(folder.clone());
    let get = |built: &[u8]| kernels::get_or_build(&cache, key, || Ok(built.to_vec())).unwrap();

    assert_eq!(get(image), image);
    let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let entry = fs::read(&file).unwrap();
    let (header, edited) = (&entry[..entry.len() - image.len() - 16], edit.apply(&entry));
    fs::write(&file, &edited).unwrap();

    let kept = edited.get(header.len()..edited.len().saturating_sub(16));
    let sound = kept.filter(|kept| edited == [header, kept, &xxh3_128(kept).to_le_bytes()].concat());
    assert_eq!(get(REBUILT), sound.unwrap_or(REBUILT));
    assert_eq!(get(b"never built"), sound.unwrap_or(REBUILT));
    sound.is_some()
}

/// The driver is given only what it could have saved itself.
fn pipeline_cache(data: &[u8], edit: &Edit<'_>) {
    let driver = vk::PhysicalDeviceProperties::default();
    let saved = pipelines::seal(&driver, data);
    let edited = edit.apply(&saved);
    match pipelines::unseal(&driver, &edited) {
        Some(data) => assert_eq!(pipelines::seal(&driver, data), edited),
        None => assert_ne!(saved, edited),
    }
}
