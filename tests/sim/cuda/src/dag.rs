//! Nodes that depend on earlier ones.

use rangemap::RangeSet;

#[derive(Clone, Default)]
pub(crate) struct Dag {
    parents: Vec<Vec<usize>>,
    ancestors: Vec<RangeSet<usize>>,
}

impl Dag {
    /// Adds a node after distinct, existing `parents`.
    pub(crate) fn push(&mut self, parents: Vec<usize>) {
        let lineage =
            |&parent: &usize| self.ancestors[parent].iter().cloned().chain(Some(parent..parent + 1));
        let ancestors = parents.iter().flat_map(lineage).collect();
        self.ancestors.push(ancestors);
        self.parents.push(parents);
    }

    /// Whether a path leads from either node to the other.
    pub(crate) fn orders(&self, a: usize, b: usize) -> bool {
        self.ancestors[a.max(b)].contains(&a.min(b))
    }

    /// Whether there is only one order.
    pub(crate) fn is_chain(&self) -> bool {
        (1..self.parents.len()).all(|node| self.parents[node].contains(&(node - 1)))
    }

    /// Picks an order in which every node follows its parents.
    pub(crate) fn shuffled(&self, rng: &mut fastrand::Rng) -> Vec<usize> {
        let mut children = vec![Vec::new(); self.parents.len()];
        for (node, parents) in self.parents.iter().enumerate() {
            parents.iter().for_each(|&parent| children[parent].push(node));
        }
        let mut waiting: Vec<usize> = self.parents.iter().map(Vec::len).collect();
        let mut ready: Vec<usize> = (0..waiting.len()).filter(|&node| waiting[node] == 0).collect();
        let mut order = Vec::with_capacity(waiting.len());
        while !ready.is_empty() {
            let node = ready.swap_remove(rng.usize(..ready.len()));
            order.push(node);
            for &child in &children[node] {
                waiting[child] -= 1;
                if waiting[child] == 0 {
                    ready.push(child);
                }
            }
        }
        order
    }
}
