//! Running the matrix: the entry points, and the worker processes behind them.

mod false_report;
mod libtest;
mod no_op;
mod pool;
mod program;
mod report;
mod simulated;
mod soak;
mod validation;
mod worker;

pub(crate) use false_report::FalseReport;
pub(crate) use no_op::NoOpKernel;
pub(crate) use report::Driver;
use serde::{Deserialize, Serialize};
pub(crate) use simulated::{Audit, EXPECT_CUDA, Standin};

/// Set to `1`, this prints the workers' output and log events as they come.
const LOG: &str = "RHI_LOG";

/// One run of one case, as it is sent to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    /// An index into the suite's cases.
    pub(crate) case: usize,
    pub(crate) selectors: Vec<String>,
    /// An index into `Route::ALL`.
    pub(crate) route: Option<usize>,
}

fn logging() -> bool {
    std::env::var_os(LOG).is_some_and(|value| value == "1")
}

/// Starts this program again, under the emulator that `RHI_RUNNER` names, if any.
pub(crate) fn this_program() -> std::io::Result<std::process::Command> {
    let mut words = std::env::var_os("RHI_RUNNER").into_iter().chain([std::env::current_exe()?.into()]);
    let mut command = std::process::Command::new(words.next().unwrap_or_default());
    command.args(words);
    Ok(command)
}
