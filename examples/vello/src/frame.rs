//! The buffers and the dispatches that draw one scene.

use anyhow::{Result, ensure};
use crossrhi::bytemuck::bytes_of;
use crossrhi::{
    Buffer, CommandList, Device, Dispatch, Format, Image, ImageDesc, Kernel, Memory, ResourceSetDesc,
};
use peniko::Color;
use vello_encoding::{BumpAllocators, Encoding, RenderConfig, Resolver, WorkgroupSize};

use crate::Kernels;

/// A recorded frame, which can be drawn any number of times.
pub struct Frame {
    list: CommandList,
    /// The stages' allocators, which tell whether a buffer was too small.
    bump: Buffer,
    picture: Image,
}

/// The scene as the shaders read it.
struct Inputs {
    config: Buffer,
    scene: Buffer,
    gradients: Image,
    atlas: Image,
}

fn groups((x, y, z): WorkgroupSize) -> [u32; 3] {
    [x, y, z]
}

fn upload(device: &Device, encoding: &Encoding, [width, height]: [u32; 2]) -> Result<(RenderConfig, Inputs)> {
    let (mut resolver, mut packed) = (Resolver::new(), Vec::new());
    let (layout, ramps, images) = resolver.resolve(encoding, &mut packed);
    let config = RenderConfig::new(&layout, width, height, &Color::BLACK);
    let new_image = |width: u32, height: u32| {
        device.new_image(&ImageDesc::d2(Format::Rgba8Unorm, [width.max(1), height.max(1)]))
    };
    let (gradients, atlas) = (new_image(ramps.width, ramps.height)?, new_image(images.width, images.height)?);
    gradients.region([0; 3], [ramps.width, ramps.height, 1]).upload(ramps.data)?;
    for (image, x, y) in images.images {
        atlas.region([*x, *y, 0], [image.width, image.height, 1]).upload(image.data.data())?;
    }
    let (uniform, scene) = (
        device.buffer_from(bytes_of(&config.gpu), Memory::Device)?,
        device.buffer_from(&packed, Memory::Device)?,
    );
    Ok((config, Inputs { config: uniform, scene, gradients, atlas }))
}

impl Frame {
    /// Uploads the scene, and records its stages. CrossRHI puts the barriers between them.
    pub fn new(k: &Kernels, encoding: &Encoding, size: [u32; 2]) -> Result<Self> {
        let device = k.fine_area.device();
        let (
            RenderConfig { workgroup_counts: counts, buffer_sizes: sizes, .. },
            Inputs { config, scene, gradients, atlas },
        ) = upload(device, encoding, size)?;
        ensure!(!counts.use_large_path_scan, "the scene has too many paths for a scan in two levels");
        macro_rules! allocate {
            ($($name:ident)+) => { $(let $name = device.allocate(sizes.$name.size_in_bytes().into(), Memory::Device)?;)+ };
        }
        allocate!(path_reduced path_monoids path_bboxes draw_reduced draw_monoids clip_inps clip_els clip_bics clip_bboxes);
        allocate!(draw_bboxes indirect_count bin_headers paths lines bin_data tiles seg_counts segments blend_spill ptcl bump_alloc);
        let (bump, mut list) = (bump_alloc, device.command_list());
        list.zero(&bump)?;

        // `None` stands for the grid that the stage before has written.
        let stages: [(&Kernel, Option<WorkgroupSize>, &[&Buffer]); 16] = [
            (&k.pathtag_reduce, Some(counts.path_reduce), &[&config, &scene, &path_reduced]),
            (&k.pathtag_scan_small, Some(counts.path_scan), &[&config, &scene, &path_reduced, &path_monoids]),
            (&k.bbox_clear, Some(counts.bbox_clear), &[&config, &path_bboxes]),
            (
                &k.flatten,
                Some(counts.flatten),
                &[&config, &scene, &path_monoids, &path_bboxes, &bump, &lines],
            ),
            (&k.draw_reduce, Some(counts.draw_reduce), &[&config, &scene, &draw_reduced]),
            (
                &k.draw_leaf,
                Some(counts.draw_leaf),
                &[&config, &scene, &draw_reduced, &path_bboxes, &draw_monoids, &bin_data, &clip_inps],
            ),
            (&k.clip_reduce, Some(counts.clip_reduce), &[&clip_inps, &path_bboxes, &clip_bics, &clip_els]),
            (
                &k.clip_leaf,
                Some(counts.clip_leaf),
                &[&config, &clip_inps, &path_bboxes, &clip_bics, &clip_els, &draw_monoids, &clip_bboxes],
            ),
            (
                &k.binning,
                Some(counts.binning),
                &[
                    &config,
                    &draw_monoids,
                    &path_bboxes,
                    &clip_bboxes,
                    &draw_bboxes,
                    &bump,
                    &bin_data,
                    &bin_headers,
                ],
            ),
            (&k.tile_alloc, Some(counts.tile_alloc), &[&config, &scene, &draw_bboxes, &bump, &paths, &tiles]),
            (&k.path_count_setup, Some(counts.path_count_setup), &[&bump, &indirect_count]),
            (&k.path_count, None, &[&config, &bump, &lines, &paths, &tiles, &seg_counts]),
            (&k.backdrop_dyn, Some(counts.backdrop), &[&config, &bump, &paths, &tiles]),
            (
                &k.coarse,
                Some(counts.coarse),
                &[&config, &scene, &draw_monoids, &bin_headers, &bin_data, &paths, &tiles, &bump, &ptcl],
            ),
            (&k.path_tiling_setup, Some(counts.path_tiling_setup), &[&bump, &indirect_count, &ptcl]),
            (&k.path_tiling, None, &[&bump, &seg_counts, &lines, &paths, &tiles, &segments]),
        ];
        for (kernel, grid, buffers) in stages {
            let indirect = || Dispatch::indirect(kernel, indirect_count.slice(..12));
            let dispatch = grid.map_or_else(indirect, |grid| Dispatch::new(kernel, groups(grid)));
            list.dispatch_with(&buffers.iter().copied().fold(dispatch, Dispatch::buffer))?;
        }

        let picture = device.new_image(&ImageDesc::d2(Format::Rgba8Unorm, size).storage())?;
        let buffers = (0..).zip([&config, &segments, &ptcl, &bin_data, &blend_spill]);
        let set = buffers.fold(ResourceSetDesc::new(), |set, (binding, buffer)| set.buffer(binding, buffer));
        let set = device.new_resource_set(&set.image(5, &picture).image(6, &gradients).image(7, &atlas))?;
        list.dispatch_with(&Dispatch::new(&k.fine_area, groups(counts.fine)).resources(0, &set))?;
        Ok(Self { list, bump, picture })
    }

    /// Draws the frame, and waits for it.
    pub fn draw(&self) -> Result<()> {
        Ok(self.list.device().stream()?.submit(&self.list)?.wait()?)
    }

    /// What was drawn, as rows of RGBA.
    pub fn pixels(&self) -> Result<Vec<u8>> {
        ensure!(
            self.bump.to_vec::<BumpAllocators>()?[0].failed == 0,
            "the scene does not fit Vello's buffers"
        );
        Ok(self.picture.to_vec()?)
    }
}
