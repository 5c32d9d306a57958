//! Drawing. Each case compares every pixel with a value that it works out itself.

mod attachments;
mod blits;
mod canvas;
mod depth;
mod draw_lists;
mod draws;
mod fetches;
mod frames;
mod links;
mod offsets;
mod order;
mod primitives;
mod queries;
mod refusals;
mod resolves;
mod stages;
mod targets;

use crate::Case;

pub(crate) fn cases() -> Vec<Case> {
    let once = [
        primitives::cases(),
        depth::cases(),
        targets::cases(),
        resolves::cases(),
        fetches::cases(),
        blits::cases(),
        links::cases(),
        refusals::cases(),
        attachments::cases(),
        offsets::cases(),
        draw_lists::cases(),
        queries::cases(),
        stages::cases(),
        frames::cases(),
    ];
    once.concat().into_iter().map(Case::per_model).chain(draws::cases()).chain(order::cases()).collect()
}
