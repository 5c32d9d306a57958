//! Has the Rust snippets of the manual compiled and run. They are here because a packaged crate cannot
//! reach `docs/`.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            struct $name;
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
    };
}

pages! {
    Readme: "README.md",
    AddingACase: "docs/contributing/adding-a-case.md",
    Bundles: "docs/bundles.md",
    Cuda: "docs/cuda.md",
    Embedding: "docs/embedding.md",
    Graphics: "docs/graphics.md",
    Guide: "docs/guide.md",
    Hsa: "docs/hsa.md",
    Interop: "docs/interop.md",
    Kernels: "docs/kernels.md",
    Mirrors: "docs/mirrors.md",
    Rendering: "docs/rendering.md",
    Surfaces: "docs/surfaces.md",
    Threads: "docs/threads.md",
    Vulkan: "docs/vulkan.md",
    Wgsl: "docs/wgsl.md",
}

#[test]
fn no_snippet_escapes_the_compiler() {
    use std::fs;
    use std::path::Path;

    /// `tiny-backend` includes this page, whose snippets use it.
    const ELSEWHERE: &str = "docs/backends.md";

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let files_in = |folder: &'static str| {
        let entries = fs::read_dir(root.join(folder)).unwrap();
        entries.map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
    };
    let files = files_in("docs").chain(files_in("docs/contributing")).chain(["README.md".into()]);
    for page in files.filter(|file| file.ends_with(".md")) {
        let text = fs::read_to_string(root.join(&page)).unwrap();
        for fence in text.lines().filter(|line| line.trim_start().starts_with("```rust")) {
            assert!(PAGES.contains(&&*page) || page == ELSEWHERE, "add {page} to the pages in {}", file!());
            assert!(!fence.contains("ignore"), "{page} has an ignored snippet; use `no_run`");
        }
    }
}
