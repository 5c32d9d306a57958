//! Gives the simulated driver the SONAME under which programs look for it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        // Only the form for all targets reaches an example that is a library.
        println!("cargo::rustc-link-arg=-Wl,-soname,libcuda.so");
        // A test program under that name would be taken for the driver. The last name given counts.
        println!("cargo::rustc-link-arg-tests=-Wl,-soname,sim-cuda-tests");
    }
}
