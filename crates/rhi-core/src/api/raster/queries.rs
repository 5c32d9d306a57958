//! Measuring a pass: timed scopes, and occlusion queries.

use crate::api::RenderPass;
use crate::base::Result;
use crate::contract::Step;

/// The scopes and the queries of a pass that is being recorded.
#[derive(Default)]
pub(super) struct Queries {
    open_scopes: usize,
    /// The occlusion query that is counting.
    active: Option<u32>,
    /// For each occlusion query, whether it has been begun.
    is_used: Vec<bool>,
}

impl Queries {
    pub(super) fn new(occlusion_queries: usize) -> Self {
        Self { is_used: vec![false; occlusion_queries], ..Self::default() }
    }
}

impl RenderPass {
    /// Opens a scope, as [`CommandList::begin_scope`](crate::CommandList::begin_scope) does. It is closed in this pass.
    ///
    /// A tiling GPU runs a pass's draws interleaved, so its times for their scopes mean little.
    pub fn begin_scope(&mut self, name: &str) {
        self.queries.open_scopes += 1;
        let step = Step::BeginScope(self.pass.scopes.len());
        self.pass.lists.steps.push(step);
        self.pass.scopes.push(name.into());
    }

    /// Closes the innermost open scope.
    pub fn end_scope(&mut self) -> Result<()> {
        self.require(self.queries.open_scopes > 0, format_args!("no scope is open"))?;
        self.queries.open_scopes -= 1;
        self.pass.lists.steps.push(Step::EndScope);
        Ok(())
    }

    /// Starts counting the samples that pass the depth and stencil tests, for the
    /// [result](crate::RenderPassDesc::occlusion_results) of this index. Queries do not nest, and each is begun at most once.
    ///
    /// Without [`Features::precise_occlusion`](crate::Features), a count only tells none from some.
    pub fn begin_occlusion_query(&mut self, index: u32) -> Result<()> {
        let (Queries { active, is_used, .. }, at) = (&self.queries, index as usize);
        let count = is_used.len();
        self.require(
            at < count,
            format_args!("the query {index} lies outside its {count} occlusion results"),
        )?;
        self.require(!is_used[at], format_args!("the query {index} has been begun before"))?;
        self.require(active.is_none(), format_args!("the query {} has not been ended", active.unwrap_or(0)))?;
        (self.queries.active, self.queries.is_used[at]) = (Some(index), true);
        self.pass.lists.steps.push(Step::BeginQuery(index));
        Ok(())
    }

    /// Stops counting.
    pub fn end_occlusion_query(&mut self) -> Result<()> {
        self.require(self.queries.active.is_some(), format_args!("no occlusion query has been begun"))?;
        self.pass.lists.steps.extend(self.queries.active.take().map(Step::EndQuery));
        Ok(())
    }

    /// Refuses a pass that leaves something open, and has each query that it has not used count nothing.
    pub(super) fn finish_queries(&mut self) -> Result<()> {
        let Queries { open_scopes, active, is_used } = &self.queries;
        ensure!(*open_scopes == 0, InvalidUsage, "{open_scopes} of its scopes are still open");
        ensure!(active.is_none(), InvalidUsage, "its query {} has not been ended", active.unwrap_or(0));
        let unused = (0..).zip(is_used).filter(|(_, is_used)| !**is_used);
        self.pass
            .lists
            .steps
            .extend(unused.flat_map(|(index, _)| [Step::BeginQuery(index), Step::EndQuery(index)]));
        Ok(())
    }
}
