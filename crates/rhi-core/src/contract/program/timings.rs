//! The times of a program's scopes.

use std::sync::Arc;
use std::time::Duration;

use crate::contract::{Command, Draft, Program, Step};

impl Program {
    /// Pairs the scopes with the times that a queue reports for their starts and ends. Those that a trace has added count only
    /// `with_dispatches`.
    pub(crate) fn timings(&self, nanoseconds: &[u64], with_dispatches: bool) -> Box<[Timing]> {
        let (mut timings, mut open): (Vec<(Timing, bool)>, Vec<usize>) = (Vec::new(), Vec::new());
        for (mark, time) in self.marks().zip(nanoseconds.iter().copied().map(Duration::from_nanos)) {
            if let Some((name, is_added)) = mark {
                let timing = Timing { name: name.clone(), depth: open.len() as u32, start: time, end: time };
                open.push(timings.len());
                timings.push((timing, is_added));
            } else if let Some(index) = open.pop() {
                timings[index].0.end = time;
            }
        }
        timings
            .into_iter()
            .filter(|&(_, is_added)| with_dispatches || !is_added)
            .map(|(timing, _)| timing)
            .collect()
    }

    /// The starts and the ends of all scopes, in order. A start has the scope's name, and whether a trace has added it.
    fn marks(&self) -> impl Iterator<Item = Option<(&Arc<str>, bool)>> {
        let first_added = self.scopes.len() - self.dispatch_scopes;
        self.commands.iter().flat_map(move |command| {
            let (own, pass) = match *command {
                Command::BeginScope(scope) => (Some(Some((&self.scopes[scope], scope >= first_added))), None),
                Command::EndScope => (Some(None), None),
                Command::Render(pass) => {
                    (None, Some(&self.passes[pass]).filter(|pass| !pass.scopes.is_empty()))
                }
                _ => (None, None),
            };
            let inner = pass.into_iter().flat_map(|pass| {
                pass.steps().iter().filter_map(|step| match *step {
                    Step::BeginScope(scope) => Some(Some((&pass.scopes[scope], false))),
                    Step::EndScope => Some(None),
                    _ => None,
                })
            });
            own.into_iter().chain(inner)
        })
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
