//! Anything can be dropped at any time, and then it is really gone.

mod drops;
mod ownership;
#[cfg(target_os = "linux")]
mod process;

use crate::Case;

pub(crate) fn cases() -> Vec<Case> {
    [
        drops::cases(),
        ownership::cases(),
        #[cfg(target_os = "linux")]
        process::cases(),
    ]
    .concat()
}
