//! Machines that lack a driver or the layer. The loader reads its environment, so each is a child process.

use std::env;
use std::process::{Command, ExitCode};

use rhi_core::Result;

const CHILD: &str = "RHI_VULKAN_TEST_CHILD";

/// In a child, prints why a device does not open.
pub(crate) fn run_as_child() -> Option<ExitCode> {
    env::var_os(CHILD)?;
    let error = crate::open("").expect_err("the device opened");
    println!("{:?}: {error}", error.kind());
    Some(ExitCode::SUCCESS)
}

/// What a child prints if `variables` point the loader at a directory that has no manifests.
fn refusal(variables: &[&str]) -> String {
    let mut child = Command::new(env::current_exe().unwrap());
    child.env(CHILD, "1").env_remove("VK_ADD_DRIVER_FILES").env_remove("VK_ADD_LAYER_PATH");
    child.envs(variables.iter().map(|name| (name, concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels"))));
    let output = child.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) fn a_missing_driver_is_unavailable_with_a_remedy() -> Result<()> {
    let refusal = refusal(&["VK_DRIVER_FILES", "VK_ICD_FILENAMES"]);
    assert!(refusal.starts_with("Unavailable") && refusal.contains("mesa-vulkan-drivers"), "{refusal}");
    Ok(())
}

pub(crate) fn a_missing_layer_is_unavailable_with_a_remedy() -> Result<()> {
    let refusal = refusal(&["VK_LAYER_PATH"]);
    assert!(refusal.starts_with("Unavailable") && refusal.contains("vulkan-validationlayers"), "{refusal}");
    Ok(())
}
