//! Images whose texels tell where they are, and a kernel that reports what it reads from them.

use std::fmt::Debug;

use bytemuck::Pod;
use crossrhi::{Device, Dispatch, Format, Image, ImageDesc, Kernel, Memory, ResourceSetDesc};

use super::{compile, run, set};
use crate::{Verdict, assert_computed};

pub(super) const RGBA: Format = Format::Rgba8Unorm;
/// What a channel of 1.0 reads as.
pub(super) const FULL: f32 = 255.0 / 16.0;

/// An image of [`RGBA`] in which each texel has, in sixteens, its x, its y, its z or layer, and its mip.
pub(super) fn mapped(device: &Device, desc: ImageDesc<'_>) -> Verdict<Image> {
    let image = device.new_image(&desc)?;
    for mip in 0..image.info().mips {
        let [width, height, depth] = image.extent().map(|length| (length >> mip).max(1));
        let texel =
            |at: u32| [at % width, at / width % height, at / width / height, mip].map(|it| it as u8 * 16);
        let texels: Vec<_> = (0..width * height * depth * image.info().layers).map(texel).collect();
        image.mip(mip).upload(&texels)?;
    }
    Ok(image)
}

/// Evaluates an expression once for each input.
pub(super) struct Probe(pub(super) Kernel);

impl Probe {
    /// `variables` are those of group 1, from binding 0 on. The expression has an input as the vectors `p`, `i`
    /// and `u` of `f32`, `i32` and `u32`. It gives a number or four; `place` turns a mapped texel into its place.
    pub(super) fn new(device: &Device, variables: &[&str], expression: &str) -> Verdict<Self> {
        Self::in_groups_of(1, device, variables, expression)
    }

    /// With more than one invocation in a group, an input is not uniform.
    pub(super) fn in_groups_of(
        size: u32,
        device: &Device,
        variables: &[&str],
        expression: &str,
    ) -> Verdict<Self> {
        let declare = |(binding, variable)| format!("@group(1) @binding({binding}) var {variable};");
        let variables: Vec<_> = variables.iter().enumerate().map(declare).collect();
        let id = if size == 1 { "workgroup_id" } else { "global_invocation_id" };
        let wgsl = format!(
            "enable wgpu_binding_array;
            @group(0) @binding(0) var<storage> inputs: array<vec4u>;
            @group(0) @binding(1) var<storage, read_write> outputs: array<vec4f>;
            {}
            fn place(texel: vec4f) -> vec4f {{ return texel * (255.0 / 16); }}
            @compute @workgroup_size({size}) fn main(@builtin({id}) id: vec3u) {{
                if id.x >= arrayLength(&inputs) {{ return; }}
                let u = inputs[id.x]; let i = bitcast<vec4i>(u); let p = bitcast<vec4f>(u);
                outputs[id.x] = vec4f({expression});
            }}",
            variables.concat()
        );
        compile(device, &wgsl).map(Self)
    }

    #[track_caller]
    pub(super) fn read<T: Pod>(
        &self,
        bound: ResourceSetDesc<'_>,
        inputs: &[[T; 4]],
    ) -> Verdict<Vec<[f32; 4]>> {
        let device = self.0.device();
        let given = device.buffer_from(inputs, Memory::Device)?;
        let outputs = device.allocate(given.size(), Memory::Device)?;
        let (own, bound) =
            (set(device, ResourceSetDesc::new().buffer(0, &given).buffer(1, &outputs))?, set(device, bound)?);
        run(
            device,
            Dispatch::new(&self.0, [inputs.len() as u32, 1, 1]).resources(0, &own).resources(1, &bound),
        )?;
        Ok(outputs.to_vec()?)
    }

    /// Asserts that each input gives the output beside it, within the precision of a filter of 8 bits.
    #[track_caller]
    pub(super) fn gives<T: Pod + Debug>(
        &self,
        bound: ResourceSetDesc<'_>,
        pairs: impl IntoIterator<Item = ([T; 4], [f32; 4])>,
    ) -> Verdict {
        let (inputs, expected): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        for ((input, expected), actual) in inputs.iter().zip(expected).zip(self.read(bound.clone(), &inputs)?)
        {
            let is_near =
                actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 0.1);
            assert_computed!(is_near, "{input:?} gives {actual:?}, not {expected:?}, with {bound:?}");
        }
        Ok(())
    }
}
