//! One side of a barrier: the stages that some commands run in, and their accesses.

use std::ops::BitOr;

use ash::vk::{AccessFlags as Access, ImageLayout, PipelineStageFlags as Stage};
use rhi_core::backend::{Command, Pass, Program};

use crate::queue::Family;

/// A barrier names only these. One that named every stage would have a GPU drain its graphics pipeline, and flush its
/// colour and depth caches, between two dispatches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Scope {
    stages: Stage,
    reads: Access,
    writes: Access,
}

impl Scope {
    pub(super) const TRANSFER: Self =
        Self::new(Stage::TRANSFER, Access::TRANSFER_READ, Access::TRANSFER_WRITE);
    pub(super) const COMPUTE: Self = Self::shader(Stage::COMPUTE_SHADER);
    pub(super) const COLOR: Self = Self::new(
        Stage::COLOR_ATTACHMENT_OUTPUT,
        Access::COLOR_ATTACHMENT_READ,
        Access::COLOR_ATTACHMENT_WRITE,
    );
    /// Work on a window's frame waits for the display at this stage, and each change of its layout follows that stage.
    pub(crate) const FRAME_STAGE: Stage = Stage::COLOR_ATTACHMENT_OUTPUT;
    pub(super) const HOST: Self = Self::new(Stage::HOST, Access::HOST_READ, Access::HOST_WRITE);

    const fn new(stages: Stage, reads: Access, writes: Access) -> Self {
        Self { stages, reads, writes }
    }

    const fn shader(stages: Stage) -> Self {
        let reads = Access::from_raw(Access::SHADER_READ.as_raw() | Access::UNIFORM_READ.as_raw());
        Self::new(stages, reads, Access::SHADER_WRITE)
    }

    fn draws() -> Self {
        Self::new(Stage::VERTEX_INPUT, Access::VERTEX_ATTRIBUTE_READ | Access::INDEX_READ, Access::empty())
            | Self::shader(Stage::VERTEX_SHADER | Stage::FRAGMENT_SHADER)
    }

    fn depth() -> Self {
        let (reads, writes) = (Access::DEPTH_STENCIL_ATTACHMENT_READ, Access::DEPTH_STENCIL_ATTACHMENT_WRITE);
        Self::new(Stage::EARLY_FRAGMENT_TESTS | Stage::LATE_FRAGMENT_TESTS, reads, writes)
    }

    /// All that a queue of `family` may do to an image in `layout`.
    pub(super) fn of_layout(layout: ImageLayout, family: Family) -> Self {
        let reading = |stages: Stage| Self::new(stages, Access::SHADER_READ, Access::empty());
        let sampling = reading(Stage::COMPUTE_SHADER)
            | reading(Stage::VERTEX_SHADER | Stage::FRAGMENT_SHADER).only_if(family.draws);
        match layout {
            ImageLayout::TRANSFER_SRC_OPTIMAL => Self { writes: Access::empty(), ..Self::TRANSFER },
            ImageLayout::TRANSFER_DST_OPTIMAL => Self { reads: Access::empty(), ..Self::TRANSFER },
            ImageLayout::SHADER_READ_ONLY_OPTIMAL => sampling,
            ImageLayout::COLOR_ATTACHMENT_OPTIMAL => Self::COLOR,
            ImageLayout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL => Self::depth(),
            ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL => {
                Self { writes: Access::empty(), ..Self::depth() } | sampling
            }
            ImageLayout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL
            | ImageLayout::DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL => Self::depth() | sampling,
            ImageLayout::PRESENT_SRC_KHR => Self::new(Self::FRAME_STAGE, Access::empty(), Access::empty()),
            _ => Self::any(family),
        }
    }

    /// Indirect arguments are copied and checked by a kernel. The command reads the copy, which only it uses.
    fn indirect() -> Self {
        Self::TRANSFER | Self::COMPUTE
    }

    /// All that the commands of a queue of `family` can do.
    pub(super) fn any(family: Family) -> Self {
        Self::TRANSFER
            | Self::COMPUTE.only_if(family.computes)
            | (Self::draws() | Self::COLOR | Self::depth()).only_if(family.draws)
    }

    /// That of some of `program`'s commands. With `resolves_apart`, a copy resolves a pass's targets.
    #[inline]
    pub(super) fn of(program: &Program, commands: &[Command], family: Family, resolves_apart: bool) -> Self {
        let scope = |command: &Command| match command {
            Command::Copy { .. } => Self::TRANSFER,
            Command::Dispatch(dispatch) if program.indirect(dispatch).is_some() => Self::indirect(),
            Command::Dispatch(_) => Self::COMPUTE,
            Command::Render(pass) => Self::of_pass(program.pass(*pass), resolves_apart),
            Command::Native(_) => Self::any(family),
            Command::BeginScope(_) | Command::EndScope => Self::default(),
            _ => Self::TRANSFER,
        };
        commands.iter().map(scope).fold(Self::default(), Self::bitor)
    }

    fn of_pass(pass: &Pass, resolves_apart: bool) -> Self {
        let resolves = resolves_apart && pass.colors().iter().any(|target| target.resolve.is_some());
        Self::draws()
            | Self::COLOR
                .only_if(!pass.colors().is_empty() || pass.depth().is_some_and(|it| it.resolve.is_some()))
            | Self::depth().only_if(pass.depth().is_some())
            | Self::indirect().only_if(pass.parts().any(|part| !part.indirect().is_empty()))
            | Self::TRANSFER.only_if(resolves || pass.occlusion_results().is_some())
    }

    pub(crate) fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::default() }
    }

    pub(super) fn is_empty(self) -> bool {
        self.stages.is_empty()
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        self | other == self
    }

    /// As the earlier side of a barrier, where only writes need naming.
    pub(super) fn source(self) -> (Stage, Access) {
        (self.stages, self.writes)
    }

    pub(super) fn destination(self) -> (Stage, Access) {
        (self.stages, self.reads | self.writes)
    }
}

impl BitOr for Scope {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self::new(self.stages | other.stages, self.reads | other.reads, self.writes | other.writes)
    }
}
