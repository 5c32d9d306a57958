//! Names the shared library for the dynamic loader.

use std::env;

fn main() {
    // This changes only when programs must be compiled again. `cargo xtask install-c` has the same number.
    const ABI: u32 = 0;
    println!("cargo::rerun-if-changed=build.rs");
    match env::var("CARGO_CFG_TARGET_OS").unwrap_or_default().as_str() {
        "windows" | "macos" => {}
        // The library has threads and an exit handler, so `dlclose` must not unmap it.
        _ => println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcrossrhi.so.{ABI},-z,nodelete"),
    }
}
