//! Images, on every backend.

mod between;
mod clears;
mod copies;
mod model;
mod order;
mod refusals;
mod sharing;
mod transfers;

use crate::Case;

pub(crate) fn cases() -> Vec<Case> {
    [
        transfers::cases(),
        copies::cases(),
        clears::cases(),
        between::cases(),
        sharing::cases(),
        order::cases(),
        refusals::cases(),
    ]
    .concat()
}
