//! Drawing: shaders, render pipelines and render passes.
//!
//! A pass is recorded apart from any list, and enters one as a single command. So all that it uses is known
//! before it starts, which is the only place where a barrier can stand.

pub(super) mod attachment;
mod draw;
pub(super) mod draw_list;
mod link;
pub(super) mod pass;
pub(super) mod pipeline;
mod queries;
pub(super) mod shader;
mod stray;
