//! The matrix as `cargo test` shows it.

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Completion, Trial};

use super::pool::{self, Pool};
use super::report::Outcome;
use super::worker;
use crate::Suite;

impl Suite {
    /// The `main` of a test target with `harness = false`. It takes the usual arguments of a test.
    /// What is unsupported or did not run shows as ignored, with the reason.
    pub fn run_tests(self) -> ExitCode {
        if let Some(code) = worker::serve_if_asked(&self) {
            return code;
        }
        let mut arguments = Arguments::from_args();
        arguments.test_threads.get_or_insert_with(pool::width);
        let pool = Arc::new(Pool::new(self.cases.clone()));
        let trials = self.entries().into_iter().map(|entry| {
            let pool = pool.clone();
            Trial::ignorable_test(entry.name.to_string(), move || {
                let ending = pool.run(&entry);
                match ending.outcome {
                    Outcome::Passed => Ok(Completion::Completed),
                    Outcome::NothingExecuted => Ok(Completion::ignored_with("nothing executed")),
                    Outcome::Failed => Err(ending.reason.into()),
                    Outcome::Unsupported => {
                        Ok(Completion::ignored_with(format!("unsupported: {}", ending.reason)))
                    }
                    Outcome::NotRun => Ok(Completion::ignored_with(format!("not run: {}", ending.reason))),
                }
            })
        });
        let conclusion = libtest_mimic::run(&arguments, trials.collect());
        let late = pool.finish();
        for (entry, ending) in &late {
            eprintln!("FAILED {}\n{}", entry.name, ending.reason);
        }
        if late.is_empty() { conclusion.exit_code() } else { ExitCode::FAILURE }
    }
}
