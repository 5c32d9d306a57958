//! The times of a program's scopes.

use std::sync::Arc;
use std::time::Duration;

use crate::contract::{Command, Draft, Program};

impl Program {
    /// Pairs the scopes with the times that a queue reports for their starts and ends. Those that a trace has added count only
    /// `with_dispatches`.
    pub(crate) fn timings(&self, nanoseconds: &[u64], with_dispatches: bool) -> Box<[Timing]> {
        let marks = self.commands.iter().filter(|c| matches!(c, Command::BeginScope(_) | Command::EndScope));
        let (mut timings, mut open): (Vec<Timing>, Vec<usize>) = (Vec::new(), Vec::new());
        for (mark, time) in marks.zip(nanoseconds.iter().copied().map(Duration::from_nanos)) {
            if let Command::BeginScope(scope) = mark {
                timings.push(Timing {
                    name: self.scopes[*scope].clone(),
                    depth: open.len() as u32,
                    start: time,
                    end: time,
                });
                open.push(timings.len() - 1);
            } else if let Some(index) = open.pop() {
                timings[index].end = time;
            }
        }
        let numbers = self
            .commands
            .iter()
            .filter_map(|it| if let Command::BeginScope(scope) = it { Some(*scope) } else { None });
        let end = self.scopes.len() - if with_dispatches { 0 } else { self.dispatch_scopes };
        timings.into_iter().zip(numbers).filter(|&(_, scope)| scope < end).map(|(timing, _)| timing).collect()
    }

    /// For a trace, a copy in which each dispatch has a scope with its kernel's name. `None` if there is no dispatch.
    pub(crate) fn with_dispatch_scopes(&self) -> Option<Arc<Self>> {
        let mut copy = (!self.kernels.is_empty()).then(Draft::default)?;
        *copy = self.clone();
        copy.commands.clear();
        for command in &self.commands {
            let Command::Dispatch(dispatch) = command else {
                copy.commands.push(command.clone());
                continue;
            };
            copy.begin_scope(self.kernels[dispatch.kernel].name.label().unwrap_or_default());
            copy.commands.extend([command.clone(), Command::EndScope]);
            copy.dispatch_scopes += 1;
        }
        Some(copy.finish())
    }
}

/// When a device ran one scope of a command list.
///
/// The times count from a moment that is arbitrary, and the same for all of a device's streams.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The scope's name.
    pub name: Arc<str>,
    /// How many scopes enclose this one.
    pub depth: u32,
    /// When the scope's first command could start.
    pub start: Duration,
    /// When its last command had ended.
    pub end: Duration,
}

impl Timing {
    /// The time from the scope's start to its end.
    pub fn duration(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }
}
