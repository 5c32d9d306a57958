//! The layouts of images within one command buffer.
//!
//! A command buffer finds each image in its [rest layout](Image::rest_layout), and leaves it so. A command moves the mips
//! and layers that it uses to the layout that it needs. They go back when a command may sample them, or at the end.
//!
//! A change of layout is a write that core does not know of. So all such work goes to the [main queue](crate::queue::Queues::main),
//! where the barrier of each change orders it with whatever may read the image at rest.

use std::ops::Range;

use ash::vk::{self, ImageLayout as Layout};
use rhi_core::backend::{NativeAllocation, Subresources, downcast};
use rhi_core::{ImageKind, Result};

use super::{Encoder, Scope};
use crate::graphics::Image;
use crate::queue::Family;
use crate::raw::RawDevice;
use crate::sharing::Barriers;

/// With more parts than this away from rest, they go back, so that searching them stays quick.
const MAX_MOVED: usize = 64;

/// Whole mips and layers of an image, with all aspects.
#[derive(Clone, PartialEq)]
pub(super) struct Part {
    image: vk::Image,
    aspects: vk::ImageAspectFlags,
    is_3d: bool,
    mips: Range<u32>,
    layers: Range<u32>,
}

impl Part {
    pub(super) fn new(image: &Image, mips: Range<u32>, layers: Range<u32>) -> Self {
        Self {
            image: image.raw,
            aspects: image.whole().aspect_mask,
            is_3d: image.info.kind == ImageKind::D3,
            mips,
            layers,
        }
    }

    pub(super) fn of(image: &Image, part: &Subresources) -> Self {
        Self::new(image, part.mips.clone(), part.layers.clone())
    }

    fn whole(image: &Image) -> Self {
        Self::new(image, 0..image.info.mips, 0..image.info.layers)
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<u32>, b: &Range<u32>| a.start < b.end && b.start < a.end;
        self.image == other.image && meet(&self.mips, &other.mips) && meet(&self.layers, &other.layers)
    }

    /// The smallest part that has both.
    pub(super) fn hull(&self, other: &Self) -> Self {
        let hull = |a: &Range<u32>, b: &Range<u32>| a.start.min(b.start)..a.end.max(b.end);
        Self { mips: hull(&self.mips, &other.mips), layers: hull(&self.layers, &other.layers), ..*self }
    }

    fn contains(&self, other: &Self) -> bool {
        self.image == other.image && self.hull(other) == *self
    }

    fn barrier(&self, from: State, to: State) -> vk::ImageMemoryBarrier<'static> {
        let range = vk::ImageSubresourceRange {
            aspect_mask: self.aspects,
            base_mip_level: self.mips.start,
            level_count: self.mips.len() as u32,
            base_array_layer: self.layers.start,
            layer_count: if self.is_3d { vk::REMAINING_ARRAY_LAYERS } else { self.layers.len() as u32 },
        };
        vk::ImageMemoryBarrier::default()
            .image(self.image)
            .subresource_range(range)
            .old_layout(from.layout)
            .new_layout(to.layout)
            .src_access_mask(from.scope.source().1)
            .dst_access_mask(to.scope.destination().1)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
    }
}

/// A layout, and what is done to an image in it.
#[derive(Clone, Copy)]
pub(super) struct State {
    pub(super) layout: Layout,
    pub(super) scope: Scope,
}

impl State {
    pub(super) fn new(layout: Layout, family: Family) -> Self {
        Self { layout, scope: Scope::of_layout(layout, family) }
    }

    fn serves(self, wanted: Self) -> bool {
        self.layout == wanted.layout && self.scope.contains(wanted.scope)
    }

    /// As the start of a change that may lose the texels, if `is_lost`.
    fn lost_if(self, is_lost: bool) -> Self {
        Self { layout: if is_lost { Layout::UNDEFINED } else { self.layout }, ..self }
    }
}

/// A part that is away from rest.
struct Moved {
    part: Part,
    state: State,
    rest: State,
    is_discarded: bool,
    /// The number of the last command that has asked for it.
    command: u64,
}

#[derive(Default)]
pub(super) struct Layouts {
    moved: Vec<Moved>,
    command: u64,
    /// The changes that have yet to go into the command buffer.
    pending: Vec<(Part, State, State)>,
    barriers: Vec<vk::ImageMemoryBarrier<'static>>,
}

impl Layouts {
    pub(super) fn reset(&mut self) {
        self.moved.clear();
        self.pending.clear();
    }

    /// Starts on the next command's needs.
    pub(super) fn next_command(&mut self) {
        self.command += 1;
    }

    /// Says that nothing needs the texels of `part`, which the last command has asked for.
    pub(super) fn discard(&mut self, part: &Part) {
        self.moved.iter_mut().filter(|moved| moved.part == *part).for_each(|moved| moved.is_discarded = true);
    }
}

impl Encoder<'_> {
    /// Brings `part` of `image` into the `wanted` layout for the next command, and returns the layout that it will have. The
    /// command `replaces` every texel, or else keeps them. The change is recorded by [`change_layouts`](Self::change_layouts).
    pub(super) fn require(&mut self, image: &Image, part: Part, mut wanted: State, replaces: bool) -> Layout {
        if image.is_general() {
            wanted.layout = Layout::GENERAL;
        }
        let (rest, layouts) =
            (State::new(image.rest_layout(), self.recording.family), &mut self.recording.scratch.layouts);
        let command = layouts.command;
        let mut from = rest;
        match layouts.moved.iter().position(|moved| moved.part.contains(&part)) {
            Some(at) if layouts.moved[at].state.serves(wanted) => {
                (layouts.moved[at].command, layouts.moved[at].is_discarded) = (command, false);
                return wanted.layout;
            }
            Some(at) if layouts.moved[at].part == part => from = layouts.moved.swap_remove(at).state,
            _ => {
                let is_full = layouts.moved.len() >= MAX_MOVED;
                self.restore(|moved| moved.part.overlaps(&part) || (is_full && moved.command != command));
                if rest.serves(wanted) {
                    return wanted.layout;
                }
            }
        }
        self.add_change(part.clone(), from.lost_if(replaces), wanted);
        self.recording.scratch.layouts.moved.push(Moved {
            part,
            state: wanted,
            rest,
            is_discarded: false,
            command,
        });
        wanted.layout
    }

    /// Readies images for a command whose shaders may sample any but those that it has [required](Self::require). A frame
    /// rests in a layout that no shader can read, so it moves only if it is among those that are `bound`.
    pub(super) fn ready_for_shaders<'i>(
        &mut self,
        bound: impl Iterator<Item = &'i dyn NativeAllocation>,
    ) -> Result<()> {
        let command = self.recording.scratch.layouts.command;
        self.restore(|moved| moved.command != command && moved.rest.layout != Layout::PRESENT_SRC_KHR);
        for image in bound.take_while(|_| self.has_frames).filter(|it| it.is_image()).collect::<Vec<_>>() {
            let image: &Image = downcast(image)?;
            let is_required = |moved: &Moved| moved.part.image == image.raw && moved.command == command;
            if image.swapchain.is_some() && !self.recording.scratch.layouts.moved.iter().any(is_required) {
                self.require(
                    image,
                    Part::whole(image),
                    State::new(image.shader_layout(), self.recording.family),
                    false,
                );
            }
        }
        self.change_layouts();
        Ok(())
    }

    /// Brings every image to rest.
    #[inline]
    pub(super) fn restore_all(&mut self) {
        if !self.recording.scratch.layouts.moved.is_empty() {
            self.restore(|_| true);
            self.change_layouts();
        }
    }

    fn restore(&mut self, chosen: impl Fn(&Moved) -> bool) {
        while let Some(at) = self.recording.scratch.layouts.moved.iter().position(&chosen) {
            let Moved { part, state, rest, is_discarded, .. } =
                self.recording.scratch.layouts.moved.swap_remove(at);
            self.add_change(part, state.lost_if(is_discarded), rest);
        }
    }

    fn add_change(&mut self, part: Part, from: State, to: State) {
        // The changes of one barrier have no order among them.
        if self.recording.scratch.layouts.pending.iter().any(|(pending, ..)| pending.overlaps(&part)) {
            self.change_layouts();
        }
        self.recording.scratch.layouts.pending.push((part, from, to));
    }

    /// Records the changes that have been asked for, as one barrier.
    #[inline]
    pub(super) fn change_layouts(&mut self) {
        if self.recording.scratch.layouts.pending.is_empty() {
            return;
        }
        self.flush_image_copies();
        let (Layouts { pending, barriers, .. }, mut scopes) =
            (&mut self.recording.scratch.layouts, [Scope::default(); 2]);
        barriers.clear();
        for (part, from, to) in pending.drain(..) {
            barriers.push(part.barrier(from, to));
            scopes = [scopes[0] | from.scope, scopes[1] | to.scope];
        }
        let [src, dst] = scopes.map(|scope| scope.source().0);
        // SAFETY: see `Encoder`. Each old layout is the one that its part is in, and each new one suits the image's usage.
        unsafe {
            self.device.cmd_pipeline_barrier(self.commands, src, dst, Default::default(), &[], &[], barriers)
        };
    }
}

/// Records the change of new images from no layout to their rest layout.
///
/// # Safety
/// `commands` is open, on the main queue's `family`. It will run before any other use of the images.
pub(crate) unsafe fn initialize(
    device: &RawDevice,
    commands: vk::CommandBuffer,
    family: Family,
    images: &[&Image],
) {
    let (mut barriers, mut scope, flags) = (Vec::new(), Scope::default(), vk::DependencyFlags::empty());
    for image in images {
        let rest = State::new(image.rest_layout(), family);
        barriers.push(
            Part::whole(image).barrier(State { layout: Layout::UNDEFINED, scope: Scope::default() }, rest),
        );
        scope = scope | rest.scope;
    }
    let has_frames = images.iter().any(|image| image.swapchain.is_some());
    let first = if has_frames { Scope::FRAME_STAGE } else { vk::PipelineStageFlags::TOP_OF_PIPE };
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    // SAFETY: the caller vouches for the command buffer and the images.
    unsafe {
        device.cmd_pipeline_barrier(commands, first, scope.source().0, flags, &[], &[], &barriers);
        for shared in images.iter().filter(|image| image.is_shared) {
            device.cmd_pipeline_barrier(
                commands,
                all,
                all,
                flags,
                &[],
                &[],
                &Barriers::first_release(shared, family).images,
            );
        }
    }
}
