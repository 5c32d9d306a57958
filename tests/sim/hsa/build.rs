//! Gives the stand-in the SONAME and the symbol version that ROCr asks for.

use std::env::var;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=versions.map");
    if var("TARGET").as_deref() != Ok("x86_64-unknown-linux-gnu") {
        return;
    }
    // Only the form for all targets reaches an example that is a library. It must outlive ROCr, which
    // unloads it, since it has a signal handler.
    println!("cargo::rustc-link-arg=-Wl,-soname,libhsakmt.so.1,-z,nodelete");
    // A test program under that name would be taken for the library. The last name given counts.
    println!("cargo::rustc-link-arg-tests=-Wl,-soname,sim-hsa-tests");
    // GNU ld refuses a version beside rustc's list of exports. Without one, the loader warns and goes on.
    if links_with_lld() {
        let folder = var("CARGO_MANIFEST_DIR").expect("cargo sets it");
        println!("cargo::rustc-link-arg=-Wl,--version-script={folder}/versions.map");
    }
}

/// Whether the toolchain has its own lld, which is then its default linker.
fn links_with_lld() -> bool {
    let output = Command::new(var("RUSTC").expect("cargo sets it")).arg("--print=target-libdir").output();
    output.is_ok_and(|output| {
        Path::new(String::from_utf8_lossy(&output.stdout).trim()).join("../bin/gcc-ld").exists()
    })
}
