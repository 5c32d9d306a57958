//! Resource sets, the images and samplers that code reads through them, and indirect dispatch.

mod buffers;
mod formats;
mod indirect;
mod order;
mod probe;
mod refusals;
mod samplers;
mod shaders;
mod spirv;
mod storage;
mod tables;
mod views;

use crossrhi::{CompileDesc, Device, Dispatch, Kernel, ResourceSet, ResourceSetDesc};

use super::gate::submit;
use super::wgsl::try_compile;
use crate::{Case, Target, Verdict, require};

pub(crate) fn cases() -> Vec<Case> {
    let once = [
        views::cases(),
        formats::cases(),
        storage::cases(),
        samplers::cases(),
        refusals::cases(),
        shaders::cases(),
        spirv::cases(),
        tables::cases(),
    ];
    let everywhere = [buffers::cases(), order::cases(), indirect::cases()];
    once.concat().into_iter().map(Case::per_model).chain(everywhere.concat()).collect()
}

/// A device whose kernels can bind images.
fn open_textured(target: &Target) -> Verdict<Device> {
    let device = target.open()?;
    require(device.info().features.textures, "the device lacks the feature textures")?;
    Ok(device)
}

#[track_caller]
fn compile(device: &Device, wgsl: &str) -> Verdict<Kernel> {
    Ok(try_compile(device, &CompileDesc::new(wgsl))??)
}

#[track_caller]
fn set(device: &Device, desc: ResourceSetDesc<'_>) -> Verdict<ResourceSet> {
    Ok(device.new_resource_set(&desc)?)
}

#[track_caller]
fn run(device: &Device, dispatch: Dispatch<'_>) -> Verdict {
    Ok(submit(device, |list| list.dispatch_with(&dispatch))?.wait()?)
}
