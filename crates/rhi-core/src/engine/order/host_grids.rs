//! Indirect dispatches whose counts the host reads, since neither the device nor the kernel can.
//!
//! The program is issued in parts, each ending before such a dispatch. When one has ended, the thread that sees that issues the next.
//! The dispatch names six words that the host reaches: the counts, and the limit of each.

use std::sync::Arc;

use crate::base::Result;
use crate::contract::{Command, Draft, Program};
use crate::engine::{Fence, Resource, Until, Work};

/// Runs `program`, which is that of the started `work`.
pub(super) fn run(work: Work, program: Arc<Program>) {
    Parts { program, next: 0, last: None, times: Vec::new() }.resume(work);
}

struct Parts {
    program: Arc<Program>,
    /// The first command of the next part.
    next: usize,
    last: Option<Fence>,
    /// When each scope started and ended, in nanoseconds.
    times: Vec<u64>,
}

impl Parts {
    fn resume(mut self, mut work: Work) {
        let outcome = loop {
            if let Some(last) = &self.last {
                if let Some(blocker) = work.blocker(Until::Ended) {
                    return work.park(blocker, |work| self.resume(work));
                }
                if let Some(error) = last.error() {
                    break Err(error.clone());
                }
                self.times.extend(last.recorded_timings().iter().map(|mark| mark.start.as_nanos() as u64));
            }
            if self.next == self.program.commands().len() {
                work.fence().record_timings(self.program.timings(&self.times, false));
                break Ok(());
            }
            match self.part().and_then(|part| work.issue_part(part)) {
                Ok(fence) => self.last = Some(fence),
                Err(error) => break Err(error),
            }
        };
        self.program.release();
        work.finish(outcome);
    }

    fn part(&mut self) -> Result<Draft> {
        let (program, first, mut part) = (&self.program, self.next, Draft::default());
        *part = Program::clone(program);
        let (mut commands, mut scopes) = (Vec::new(), Vec::new());
        for command in &program.commands()[first..] {
            match command {
                Command::Dispatch(dispatch) if let Some(counts) = program.indirect(dispatch) => {
                    if self.next > first {
                        break;
                    }
                    // SAFETY: the part that copied the counts has ended, and only this work uses them.
                    let words = unsafe { Resource::read_words(program, counts) }?;
                    let (groups, limits) = words.split_at(3);
                    if groups.iter().zip(limits).all(|(count, &max)| (1..=max).contains(count)) {
                        let mut direct = dispatch.clone();
                        direct.groups.copy_from_slice(groups);
                        part.extras[direct.extras].indirect = None;
                        commands.push(Command::Dispatch(direct));
                    }
                }
                // A scope may end in another part, so an empty one takes the time of each start and end.
                Command::BeginScope(_) | Command::EndScope => {
                    commands.extend([Command::BeginScope(scopes.len()), Command::EndScope]);
                    scopes.push(if let Command::BeginScope(scope) = command {
                        program.scopes[*scope].clone()
                    } else {
                        "end".into()
                    });
                }
                other => commands.push(other.clone()),
            }
            self.next += 1;
        }
        if self.next < program.commands().len() {
            part.reports.clear();
        }
        (part.commands, part.scopes, part.dispatch_scopes, part.has_host_grids) =
            (commands, scopes, 0, false);
        Ok(part)
    }
}
