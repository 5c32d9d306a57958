//! The variables that show a program one lane's driver and no other.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::relink::{Program, Relink};

/// Variables of the user's that would change which driver, layer, device or display a program gets.
const OVERRIDES: &[&str] = &[
    DISPLAY,
    "RHI_DEVICE",
    "RHI_EXPECT_CUDA",
    "RHI_EXPECT_HSA",
    "RHI_EXPECT_VULKAN",
    "RHI_VALIDATE",
    "SIM_CUDA_CONCURRENT_MANAGED",
    "SIM_CUDA_DEVICES",
    "SIM_CUDA_INTEGRATED",
    "SIM_CUDA_PEER",
    "SIM_CUDA_READ_ONLY",
    "SIM_CUDA_UUID",
    "SIM_DRM_RESIZED_BAR",
    "SIM_HSA_DEVICES",
    "SIM_HSA_PEER",
    "SIM_HSA_QUEUES",
    "SIM_VULKAN_DRIVER",
    "VK_ADD_DRIVER_FILES",
    "VK_INSTANCE_LAYERS",
    "VK_LOADER_DRIVERS_DISABLE",
    "VK_LOADER_DRIVERS_SELECT",
    "VK_LOADER_LAYERS_DISABLE",
    "VK_LOADER_LAYERS_ENABLE",
    "WAYLAND_DISPLAY",
];

pub(super) const DISPLAY: &str = "DISPLAY";
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// The Vulkan loader's list of driver manifests, by its present name and its older one.
pub(super) const VULKAN_DRIVER_LISTS: [&str; 2] = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Environment {
    /// The driver, for people to read.
    pub(crate) description: String,
    /// Whether the driver comes with a validation layer.
    pub(super) validates: bool,
    variables: Vec<(&'static str, OsString)>,
    relink: Option<Relink>,
}

impl Environment {
    /// A machine that has no Vulkan driver.
    pub(crate) fn bare(description: &str) -> Self {
        let nowhere = crate::cargo::root().join("no-such-driver.json");
        Self { description: description.into(), ..Self::default() }.with_vulkan_drivers(nowhere)
    }

    pub(super) fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub(super) fn with_vulkan_drivers(self, manifests: impl Into<OsString>) -> Self {
        let manifests = manifests.into();
        VULKAN_DRIVER_LISTS.into_iter().fold(self, |this, name| this.with(name, &manifests))
    }

    /// Puts `folder` first among those that libraries are looked for in.
    pub(super) fn with_libraries(self, folder: &Path) -> Result<Self> {
        let chosen = self.variables.iter().rfind(|(name, _)| *name == LIBRARY_PATH);
        let others = chosen.map(|(_, value)| value.clone()).or_else(|| env::var_os(LIBRARY_PATH));
        // An empty entry would stand for the current folder.
        let others = others.iter().flat_map(env::split_paths).filter(|path| !path.as_os_str().is_empty());
        Ok(self.with(LIBRARY_PATH, env::join_paths([folder.to_owned()].into_iter().chain(others))?))
    }

    pub(super) fn relinking(self, relink: Relink) -> Self {
        Self { relink: Some(relink), ..self }
    }

    /// `original`, or a copy of it if the driver needs other libraries than the system's.
    pub(crate) fn program(&self, original: &Path) -> Result<Program> {
        Program::new(original, self.relink.as_ref())
    }

    pub(crate) fn has_display(&self) -> bool {
        self.variables.iter().any(|(name, _)| *name == DISPLAY)
    }

    /// Sets the variables, and leaves the user's others alone.
    pub(crate) fn add_to(&self, command: &mut Command) {
        command.envs(self.variables.iter().cloned());
    }

    /// Selects the driver.
    pub(crate) fn apply(&self, command: &mut Command) {
        for name in OVERRIDES {
            command.env_remove(name);
        }
        self.add_to(command);
    }

    /// Selects the driver, and asks tests to turn on its validation.
    pub(crate) fn apply_for_tests(&self, command: &mut Command) {
        self.apply(command);
        if self.validates {
            command.env("RHI_VALIDATE", "1");
        }
    }
}
