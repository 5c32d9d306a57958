//! `rhi relay` with the files, devices and pipes of Windows.

use std::fs::{self, File};

use crate::sandbox::{Outcomes, Sandbox};

#[test]
fn the_input_is_refused_as_the_output_under_any_name() {
    let (sandbox, bytes) = Sandbox::with_input(1000);
    fs::hard_link(sandbox.path("in"), sandbox.path("link")).unwrap();
    for name in ["in", "IN", r".\in", "link"] {
        sandbox.rhi("relay in cpu --out").arg(name).fails(1, "the same file");
    }
    sandbox
        .rhi("relay - cpu --out in")
        .stdin(File::open(sandbox.path("in")).unwrap())
        .fails(1, "the same file");
    let appending = File::options().append(true).open(sandbox.path("in")).unwrap();
    sandbox.rhi("relay in cpu --out -").stdout(appending).fails(1, "the same file");
    assert!(sandbox.read("in") == bytes);
    assert_eq!(sandbox.names(), ["in", "link"]);
}

#[test]
fn the_null_device_works_at_both_ends() {
    let (sandbox, _) = Sandbox::with_input(1000);
    sandbox.rhi("relay in cpu --out NUL").succeeds();
    sandbox.rhi("relay NUL cpu --out empty").succeeds();
    assert_eq!((sandbox.names(), sandbox.read("empty")), (vec!["empty".into(), "in".into()], vec![]));
}

#[test]
fn names_may_have_spaces_and_any_script() {
    let ((sandbox, bytes), name) = (Sandbox::with_input(1000), r"my files Ж\模型 1.bin");
    fs::create_dir(sandbox.path("my files Ж")).unwrap();
    sandbox.write(name, "old");
    sandbox.rhi("relay in cpu --out").arg(name).succeeds();
    assert!(sandbox.read(name) == bytes);
    assert_eq!(fs::read_dir(sandbox.path("my files Ж")).unwrap().count(), 1);
}
