//! Drivers that fail, refuse or are lost, and memory that is not coherent.

mod coherence;
mod driver;
mod imports;
mod loss;
mod room;
mod sweep;

use crate::Case;

pub(crate) fn cases() -> Vec<Case> {
    [driver::cases(), loss::cases(), imports::cases(), coherence::cases(), room::cases(), sweep::cases()]
        .concat()
}
