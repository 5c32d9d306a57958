//! Keeps the driver, and so its counts, in memory when the loader closes it with the last instance.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        // Only the form for all targets reaches an example that is a library.
        println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    }
}
