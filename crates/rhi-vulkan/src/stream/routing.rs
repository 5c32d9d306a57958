//! Which queue takes a submission.

use std::any::Any;

use rhi_core::backend::{Command, Program};

use crate::adapter::Adapter;
use crate::encode::needs_copy_kernel;
use crate::graphics::{Image, images};
use crate::memory::Allocation;
use crate::queue::Family;

/// Where a stream's submission goes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Route {
    /// To the stream's own queue.
    #[default]
    Own,
    /// To a queue of the general family, since the stream's family cannot run it.
    General,
    /// To the [main queue](crate::queue::Queues::main).
    Main,
}

/// The route of `program`, from a stream whose queue is of `family`.
pub(super) fn route(adapter: &Adapter, family: Family, program: &Program) -> Route {
    let changes_layout =
        |image: &Image| !image.is_general() || image.swapchain.is_some() || image.first_use.get().is_none();
    if program.has_tables() || images(program).any(changes_layout) {
        Route::Main
    } else if Some(family) == adapter.families.compute {
        if suits_compute_family(program) { Route::Own } else { Route::Main }
    } else if !family.computes && needs_copy_kernel(adapter, program) {
        Route::General
    } else {
        Route::Own
    }
}

fn suits_compute_family(program: &Program) -> bool {
    let needs_general =
        |command: &Command| matches!(command, Command::Render(_) | Command::Blit(_) | Command::Native(_));
    let mut buffers =
        program.allocations().filter_map(|(buffer, _)| (buffer as &dyn Any).downcast_ref::<Allocation>());
    !program.commands().iter().any(needs_general)
        && images(program).all(|image| image.is_concurrent && !image.info.format.is_depth())
        && buffers.all(Allocation::is_private)
}
