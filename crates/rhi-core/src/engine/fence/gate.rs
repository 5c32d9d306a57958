//! Finding out whether work is gated: whether it waits for an event, and so must not be waited for.

use std::mem;

use rustc_hash::FxHashSet;

use super::parking::{FenceList, enlist};
use crate::engine::{Fence, Fences, State};

/// The last answer, so that a growing chain of parked work is not walked again and again.
pub(super) struct GateCache {
    /// The event that this fence was found to be behind.
    event: Fence,
    /// The fences whose answer was found through this one, and is forgotten along with this one's.
    derived: FenceList,
}

impl Fence {
    /// Whether the fence cannot end until the application signals an event.
    pub(crate) fn is_gated(&self) -> bool {
        if self.state() >= State::Issued {
            return false;
        }
        // Breadth first. Each fence comes with the index of the one that waits for it.
        let (mut visited, mut seen) = (vec![(self.clone(), 0)], FxHashSet::default());
        for index in 0.. {
            let Some((fence, _)) = visited.get(index).cloned() else { break };
            let links = fence.links();
            let known = links.gate.as_ref().map(|gate| gate.event.clone()).filter(|event| !event.has_ended());
            if let Some(event) = known.or_else(|| (fence.state() == State::External).then(|| fence.clone())) {
                drop(links);
                let mut at = index;
                while at > 0 && visited[visited[at].1].0.remember(&event, &visited[at].0) {
                    at = visited[at].1;
                }
                return true;
            }
            let waiting =
                links.after.iter().filter(|next| next.state() < State::Issued && seen.insert(next.id()));
            visited.extend(waiting.map(|next| (next.clone(), index)));
        }
        // What is not gated now never will be.
        for (fence, _) in visited {
            let after = mem::take(&mut fence.links().after);
            drop(after);
        }
        false
    }

    /// Notes that this fence is behind `event` by way of `through`. Returns false if that is no longer so.
    fn remember(&self, event: &Fence, through: &Fence) -> bool {
        let mut links = self.links();
        if !links.after.iter().any(|fence| fence.id() == through.id()) {
            return false;
        }
        links
            .gate
            .get_or_insert_with(|| Box::new(GateCache { event: event.clone(), derived: FenceList::new() }))
            .event = event.clone();
        drop(links);
        if through.id() == event.id() {
            return true;
        }
        let mut links = through.links();
        let gate = links.gate.as_mut().filter(|gate| gate.event.id() == event.id());
        let holds = gate.map(|gate| enlist(&mut gate.derived, self)).is_some();
        drop(links);
        if !holds {
            self.forget_gate();
        }
        holds
    }

    /// Notes that cancelled work now waits only for `rest`.
    pub(crate) fn withdraw(&self, rest: Fences) {
        let _before = mem::replace(&mut self.links().after, rest);
        self.forget_gate();
    }

    fn forget_gate(&self) {
        let mut todo = vec![self.clone()];
        while let Some(fence) = todo.pop() {
            let gate = fence.links().gate.take();
            todo.extend(gate.into_iter().flat_map(|gate| gate.derived));
        }
    }
}
