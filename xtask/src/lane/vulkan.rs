//! Finding the Vulkan drivers, and checking that each lane gets its own.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::environment::VULKAN_DRIVER_LISTS;
use super::probe::{self, Offer};
use super::{Environment, Presence, links};
use crate::cargo;
use crate::setup::{Bundle, REMEDY, apt, debian};

/// Unlike Debian 12's, this layer also finds hazards between submissions.
pub(super) const CONDA: Bundle =
    Bundle { name: "lavapipe", packages: &["mesa-lavapipe=26.2", "vulkan-validation-layers=1.4.341"] };

/// Chromium comes with SwiftShader, and with a recent validation layer.
const CHROMIUM: Bundle = Bundle { name: "swiftshader", packages: &["chromium-common"] };

/// The only ones of the crates' own tests that need a Vulkan driver, beside the doctests that open `auto`.
pub(super) const BACKEND_TESTS: &[&str] = &["--test", "driver"];
/// The simulated card's own tests.
pub(super) const OWN_TESTS: &[&str] = &["--test", "card", "--", "--ignored"];

const CARD: &str = "libsim_vulkan.so";
const LAVAPIPE: &str = "libvulkan_lvp.so";
const LAYER_LIBRARY: &str = "libVkLayer_khronos_validation.so";
const WAITS_LAYER: &str = "VK_LAYER_CROSSRHI_waits";
const SYSTEM: &str = "/usr";
const LAYERS: &str = "share/vulkan/explicit_layer.d";

pub(super) fn install_debian() -> Result<()> {
    let prefix = Path::new(SYSTEM);
    apt::install_missing(&[
        ("mesa-vulkan-drivers", lavapipe_manifest(prefix).is_some()),
        ("libvulkan1", probe::ask(&Environment::bare(""))?.loader),
        ("vulkan-validationlayers", has_layer(prefix)),
    ])
}

pub(super) fn debian() -> Result<Presence> {
    lavapipe(Path::new(SYSTEM), Environment::default())
}

pub(super) fn conda() -> Result<Presence> {
    let Some(prefix) = CONDA.installed() else {
        let reason = format!("conda-forge's lavapipe is missing; where micromamba is on PATH, {REMEDY}");
        return Ok(Presence::Absent(reason));
    };
    // The layer's manifest names its library without a folder.
    lavapipe(&prefix, Environment::default().with_libraries(&prefix.join("lib"))?)
}

/// The simulated card over conda-forge's lavapipe, whose layer sees hazards between queues.
pub(crate) fn discrete() -> Result<Presence> {
    if !cfg!(target_os = "linux") {
        return Ok(Presence::Absent("the simulated Vulkan card needs Linux".into()));
    }
    let environment = match conda()? {
        Presence::Ready(environment) => environment,
        absent => return Ok(absent),
    };
    let lavapipe = probe::ask(&environment)?.libraries.into_iter().find(|path| path.ends_with(LAVAPIPE));
    // Naming the workspace makes cargo choose the features that `cargo test` builds with.
    let card = cargo::build_example("discrete", &["--workspace", "--quiet"])?;
    let folder = links::folder("vulkan-discrete", [(CARD, &*card)])?;
    let manifest = folder.join("card.json");
    fs::write(&manifest, self::manifest(Path::new(CARD), "1.4.0"))?;

    // This layer keeps the validation layer from false reports about work on several queues.
    let (waits, layers) =
        (cargo::build_example("waits", &["--workspace", "--quiet"])?, links::folder("waits", [])?);
    fs::write(layers.join("waits.json"), layer_manifest(WAITS_LAYER, &waits, &[]))?;
    let layers = env::join_paths([layers, CONDA.installed().context("the layer has gone")?.join(LAYERS)])?;

    let environment = (environment.with_libraries(&folder)?.with_vulkan_drivers(manifest))
        .with("SIM_VULKAN_LAVAPIPE", lavapipe.context("lavapipe was not loaded")?)
        .with("VK_LAYER_PATH", layers)
        .with("VK_INSTANCE_LAYERS", WAITS_LAYER)
        .with("RHI_EXPECT_VULKAN", "simulated");
    let offer = probe::ask(&environment)?;
    ensure!(offer.devices.iter().any(|device| !device.software), "the simulated card offers no device");
    Ok(ready(environment, &offer))
}

/// The simulated card, as the driver that `SIM_VULKAN_DRIVER` calls `name`.
pub(super) fn standing_for(name: &str) -> Result<Presence> {
    Ok(match discrete()? {
        Presence::Ready(card) => {
            let description = format!("{}; standing for {name}", card.description);
            let mut card = card.with("SIM_VULKAN_DRIVER", name);
            card.description = description;
            Presence::Ready(card)
        }
        absent => absent,
    })
}

pub(super) fn install_swiftshader() -> Result<()> {
    install_debian()?;
    debian::unpack(&CHROMIUM, &[])
}

pub(super) fn swiftshader() -> Result<Presence> {
    let Some(prefix) = CHROMIUM.installed() else {
        return Ok(Presence::Absent(format!("SwiftShader is missing; on Debian, {REMEDY}")));
    };
    let (libraries, folder) = (prefix.join("usr/lib/chromium"), links::folder("swiftshader", [])?);
    // Chromium's own manifest says Vulkan 1.0, and it has none for the layer.
    let driver = folder.join("swiftshader.json");
    fs::write(&driver, manifest(&libraries.join("libvk_swiftshader.so"), "1.3.0"))?;
    let layers = links::folder("swiftshader/layers", [])?;
    let extensions = ["VK_EXT_debug_utils", "VK_EXT_layer_settings"];
    let layer = layer_manifest("VK_LAYER_KHRONOS_validation", &libraries.join(LAYER_LIBRARY), &extensions);
    fs::write(layers.join("validation.json"), layer)?;
    let environment = Environment::default().with_vulkan_drivers(driver).with("VK_LAYER_PATH", layers);
    let environment = environment.with("NODEVICE_SELECT", "1");
    let offer = probe::ask(&environment)?;
    ensure!(!offer.devices.is_empty() && offer.layer.is_some(), "SwiftShader or its layer does not load");
    Ok(ready(environment, &offer))
}

/// The loader's description of a driver.
pub(super) fn manifest(library: &Path, version: &str) -> String {
    json!({"file_format_version": "1.0.0", "ICD": {"library_path": library, "api_version": version}})
        .to_string()
}

fn layer_manifest(name: &str, library: &Path, extensions: &[&str]) -> String {
    let extensions: Vec<_> =
        extensions.iter().map(|name| json!({"name": name, "spec_version": "1"})).collect();
    let layer = json!({
        "name": name,
        "description": name,
        "type": "GLOBAL",
        "library_path": library,
        "api_version": "1.4.0",
        "implementation_version": "1",
        "instance_extensions": extensions,
    });
    json!({"file_format_version": "1.2.0", "layer": layer}).to_string()
}

pub(super) fn hardware() -> Result<Presence> {
    let manifests = hardware_manifests();
    let mut environment = Environment::default();
    // Systems that list their drivers in another way are left to the loader.
    if !manifests.is_empty() {
        environment = environment.with_vulkan_drivers(env::join_paths(manifests)?);
    }
    let offer = probe::ask(&environment)?;
    if offer.devices.iter().all(|device| device.software) {
        return Ok(Presence::Absent("no GPU with a Vulkan 1.2 driver was found".into()));
    }
    Ok(ready(environment, &offer))
}

fn lavapipe(prefix: &Path, environment: Environment) -> Result<Presence> {
    let absent = |what| Ok(Presence::Absent(format!("{what} is missing; {REMEDY}")));
    let Some(manifest) = lavapipe_manifest(prefix) else { return absent("lavapipe") };
    if !has_layer(prefix) {
        return absent("the validation layer");
    }
    let environment = environment.with_vulkan_drivers(manifest).with("VK_LAYER_PATH", prefix.join(LAYERS));
    // Mesa's implicit layer has nothing to choose from here, and complains where there is no display.
    let environment = environment.with("NODEVICE_SELECT", "1");
    let offer = probe::ask(&environment)?;
    if !offer.loader {
        return absent("the Vulkan loader");
    }
    check_origin(&offer, &prefix.join("lib").canonicalize()?)?;
    Ok(ready(environment, &offer))
}

/// The driver and the layer that were loaded must be those in `folder`, or in a sibling such as `lib64`.
fn check_origin(offer: &Offer, folder: &Path) -> Result<()> {
    ensure!(!offer.devices.is_empty(), "the lavapipe in {} offers no Vulkan 1.2 device", folder.display());
    for name in [LAVAPIPE, LAYER_LIBRARY] {
        let loaded = offer.libraries.iter().find(|path| path.ends_with(name));
        let loaded = loaded.with_context(|| format!("{name} was not loaded"))?;
        ensure!(
            loaded.to_string_lossy().starts_with(&*folder.to_string_lossy()),
            "{} was loaded in place of the one in {}",
            loaded.display(),
            folder.display()
        );
    }
    Ok(())
}

pub(super) fn ready(mut environment: Environment, offer: &Offer) -> Presence {
    let devices: Vec<_> = offer.devices.iter().map(|device| device.description.as_str()).collect();
    let layer = offer
        .layer
        .as_ref()
        .map_or("no validation layer".into(), |layer| format!("validation layer {layer}"));
    environment.description = format!("{}; {layer}", devices.join("; "));
    environment.validates = offer.layer.is_some();
    Presence::Ready(environment)
}

fn has_layer(prefix: &Path) -> bool {
    prefix.join(LAYERS).join("VkLayer_khronos_validation.json").is_file()
}

fn lavapipe_manifest(prefix: &Path) -> Option<PathBuf> {
    let names = [format!("lvp_icd.{}.json", env::consts::ARCH), "lvp_icd.json".into()];
    names.into_iter().map(|name| prefix.join("share/vulkan/icd.d").join(name)).find(|path| path.is_file())
}

/// The drivers that the user chose, or else the system's, less those that run in software.
fn hardware_manifests() -> Vec<PathBuf> {
    let mut manifests: Vec<PathBuf> = match VULKAN_DRIVER_LISTS.into_iter().find_map(env::var_os) {
        Some(chosen) => env::split_paths(&chosen).collect(),
        None => (["/etc", "/usr/local/etc", "/usr/local/share", "/usr/share"].into_iter())
            .filter_map(|folder| fs::read_dir(Path::new(folder).join("vulkan/icd.d")).ok())
            .flat_map(|entries| entries.flatten().map(|entry| entry.path()))
            .collect(),
    };
    manifests.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with("lvp_icd") && !name.contains("swiftshader")
    });
    manifests.sort();
    manifests
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(libraries: &[&str]) -> Result<(), String> {
        let offer = Offer {
            devices: vec![probe::Device { description: "llvmpipe".into(), software: true, uuid: [0; 16] }],
            libraries: libraries.iter().map(PathBuf::from).collect(),
            ..Offer::default()
        };
        check_origin(&offer, Path::new("/new/lib")).map_err(|error| error.to_string())
    }

    #[test]
    fn a_lane_needs_its_own_driver_and_its_own_layer() {
        let (driver, layer) = ("/new/lib/libvulkan_lvp.so", "/new/lib64/libVkLayer_khronos_validation.so");
        assert_eq!(origin(&[driver, layer]), Ok(()));
        assert_eq!(origin(&[driver]).unwrap_err(), "libVkLayer_khronos_validation.so was not loaded");
        assert_eq!(
            origin(&["/usr/lib/libvulkan_lvp.so", layer]).unwrap_err(),
            "/usr/lib/libvulkan_lvp.so was loaded in place of the one in /new/lib"
        );
    }
}
