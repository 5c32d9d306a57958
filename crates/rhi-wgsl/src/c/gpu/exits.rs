//! The conditions on which a loop may be left, which are hidden from NVRTC.
//!
//! To count a loop's turns, NVRTC 12.0 solves its exit conditions. It divides by zero, which ends the process, on
//! one that comes down to the lowest bit of a sum of the loop's counter, and any arithmetic may come down to that.
//! So the only exit that it gets to see is a counter's test against a fixed bound.

use std::collections::{HashMap, HashSet};

use crate::ir::{Label, Program, Reg, Stmt};
use crate::pass::loops::Counted;

pub(super) fn hidden_conditions(program: &Program, tests: &HashMap<Label, Counted>) -> HashSet<Reg> {
    let mut search = Search { program, tests, hidden: HashSet::new() };
    search.body(&program.body, Place { in_loop: false, leaks: false, test: None });
    search.hidden
}

struct Search<'a> {
    program: &'a Program,
    tests: &'a HashMap<Label, Counted>,
    hidden: HashSet<Reg>,
}

#[derive(Clone, Copy)]
struct Place {
    in_loop: bool,
    /// Some jump leads out of the innermost scope, so a condition in it may decide where control goes on.
    leaks: bool,
    /// The test of the innermost loop's counter, if that can be shown.
    test: Option<Reg>,
}

impl Search<'_> {
    fn body(&mut self, body: &[Stmt], place: Place) {
        for stmt in body {
            let inner = match *stmt {
                Stmt::Scope(label, _) => Place { leaks: self.program.labels[label].leaks, ..place },
                Stmt::Loop(entry, _) => {
                    // Where a `return` leaves an outer loop too, the test could become that loop's exit.
                    let is_own = !(place.in_loop && place.leaks);
                    let test =
                        self.tests.get(&self.program.edges[entry].label).map(|it| it.test).filter(|_| is_own);
                    Place { in_loop: true, leaks: true, test }
                }
                Stmt::If(condition, ..) if place.in_loop && place.leaks && place.test != Some(condition) => {
                    self.hidden.insert(condition);
                    place
                }
                _ => place,
            };
            self.body(stmt.body(), inner);
        }
    }
}
