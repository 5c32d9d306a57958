//! Finding out whether work waits for the application, and so must not be waited for.

use rustc_hash::FxHashSet;

use super::parking::withdrawals;
use super::{Fence, Hold, Stage};

impl Fence {
    /// Whether the fence cannot end until the application signals an event. Both answers are
    /// remembered, so a growing chain of parked work is not walked again and again.
    pub(crate) fn is_gated(&self) -> bool {
        if self.stage() != Stage::Waiting {
            return false;
        }
        let epoch = withdrawals();
        let (mut todo, mut seen, mut visited) = (vec![self.clone()], FxHashSet::default(), Vec::new());
        while let Some(fence) = todo.pop() {
            if fence.stage() != Stage::Waiting || !seen.insert(fence.id()) {
                continue;
            }
            let watch = fence.watch();
            let gate = match (&watch.hold, &watch.gate) {
                (Hold::User, _) => Some(fence.clone()),
                (_, Some((gate, found))) if *found == epoch && !gate.has_ended() => Some(gate.clone()),
                (Hold::Behind(fences), _) => {
                    todo.extend(fences.iter().cloned());
                    None
                }
                _ => None,
            };
            drop(watch);
            if let Some(gate) = gate {
                let mut watch = self.watch();
                if matches!(watch.hold, Hold::Behind(_)) {
                    watch.gate = Some((gate, epoch));
                }
                return true;
            }
            visited.push(fence);
        }
        for fence in visited {
            let mut watch = fence.watch();
            if matches!(watch.hold, Hold::Behind(_)) {
                watch.hold = Hold::Nothing;
            }
        }
        false
    }
}
