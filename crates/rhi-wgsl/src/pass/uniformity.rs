//! Which registers are the same in all of a workgroup's invocations, and whether those meet at each barrier
//! and derivative.
//!
//! This is WGSL's uniformity analysis, on the inlined program. Registers and points of control are the nodes of a graph, and what varies is what can be reached from the
//! sources of variation, so the time is linear.

use crate::fault::{Fault, Result, Span, fault};
use crate::ir::{Input, Load, Op, Program, Reg, Stmt};

type Node = usize;

/// How control bears on values. Either view alone is sound.
#[derive(Clone, Copy, PartialEq, Eq)]
enum View {
    /// WGSL's: whatever is computed while some invocations are elsewhere varies.
    Workgroup,
    /// Only among the invocations that are there: a value varies where some that had parted meet again.
    Present,
}

pub(crate) struct Uniformity {
    /// For each register, whether it may differ among the invocations that compute it together.
    pub(crate) varies: Vec<bool>,
    /// For each label, whether invocations that enter its statement together may leave it apart.
    pub(crate) parts: Vec<bool>,
}

/// Refuses a barrier or one of the `derivatives` that not all invocations are sure to reach together.
pub(crate) fn analyse(program: &Program, derivatives: &[(Reg, Span)]) -> Result<Uniformity> {
    let (regs, labels) = (program.regs.len(), program.labels.len());
    let mut graph = Graph {
        program,
        edges: vec![Vec::new(); regs + labels],
        sources: Vec::new(),
        conditions: Vec::new(),
        barriers: Vec::new(),
    };
    let start = graph.node(&[]);
    graph.body(&program.body, start);

    let strict = graph.reach(View::Workgroup, |_| true);
    let blame = |fault: Fault, control: Node| {
        let mut path =
            std::iter::successors(Some(control), |&node| strict[node].filter(|&from| from != node));
        let cause =
            path.find_map(|node| graph.conditions.binary_search_by_key(&node, |&(node, _)| node).ok());
        fault.at(cause.map_or(Span::UNDEFINED, |at| graph.conditions[at].1), "this may differ between them")
    };
    for &(span, control, agreed) in &graph.barriers {
        if agreed.iter().any(|&reg| strict[reg].is_some()) && strict[control].is_none() {
            return Err(fault!(
                Kernel,
                span,
                "the pointer of workgroupUniformLoad may differ between invocations"
            ));
        }
        if strict[control].is_some() {
            let fault = fault!(
                Kernel,
                span,
                "a barrier needs uniform control flow, but some invocations may not reach this one with the others"
            );
            return Err(blame(fault, control));
        }
    }
    if let Some(&(marker, span)) = derivatives.iter().find(|&&(marker, _)| strict[marker].is_some()) {
        let fault = fault!(
            Kernel,
            span,
            "this takes a derivative, which needs uniform control flow, but some fragments may not reach it with the \
             others; move it before the branch, use textureSampleLevel or textureSampleGrad, or write \
             `diagnostic(off, derivative_uniformity);`"
        );
        return Err(blame(fault, marker));
    }
    let loose = graph.reach(View::Present, |node| strict[node].is_some());
    let mut varies: Vec<_> = loose[..regs + labels].iter().map(Option::is_some).collect();
    Ok(Uniformity { parts: varies.split_off(regs), varies })
}

/// The first nodes are the registers, and the next are the labels.
struct Graph<'a> {
    program: &'a Program,
    /// For each node, those that vary if it does, and the only view in which that holds.
    edges: Vec<Vec<(Node, Option<View>)>>,
    sources: Vec<Node>,
    /// The node of each `If`, in ascending order.
    conditions: Vec<(Node, Span)>,
    barriers: Vec<(Span, Node, &'a [Reg])>,
}

impl<'a> Graph<'a> {
    fn node(&mut self, causes: &[Node]) -> Node {
        let node = self.edges.len();
        self.edges.push(Vec::new());
        causes.iter().for_each(|&cause| self.edges[cause].push((node, None)));
        node
    }

    /// `control` varies if invocations have parted before the body. The result varies if they part in it.
    fn body(&mut self, body: &'a [Stmt], mut control: Node) -> Node {
        let (program, parted) = (self.program, self.node(&[]));
        let label_node = |label| program.regs.len() + label;
        for stmt in body {
            for &(parameter, value) in program.moves(stmt) {
                self.edges[value].push((parameter, None));
            }
            let left = match stmt {
                Stmt::Let(reg, op) => {
                    op.operands().for_each(|operand| self.edges[operand].push((*reg, None)));
                    self.edges[control].push((*reg, Some(View::Workgroup)));
                    self.sources.extend(self.is_source(op).then_some(*reg));
                    continue;
                }
                Stmt::Store(..) => continue,
                Stmt::Barrier(_, span, agreed) => {
                    self.barriers.push((*span, control, agreed));
                    continue;
                }
                Stmt::Jump(edge) => {
                    // A loop's label has no cause: all that are still in a loop go round it together.
                    let meeting = label_node(program.edges[*edge].label);
                    self.edges[meeting].extend(
                        program.moves(stmt).iter().map(|&(parameter, _)| (parameter, Some(View::Present))),
                    );
                    continue;
                }
                Stmt::If(condition, span, body) => {
                    let branch = self.node(&[*condition]);
                    self.conditions.push((branch, *span));
                    let entered = self.node(&[control, branch]);
                    let inside = self.body(body, entered);
                    self.node(&[branch, inside])
                }
                Stmt::Scope(label, body) => {
                    let inside = self.body(body, control);
                    self.edges[inside].push((label_node(*label), None));
                    if !program.labels[*label].leaks {
                        continue;
                    }
                    inside
                }
                Stmt::Loop(_, body) => {
                    let head = self.node(&[control]);
                    let inside = self.body(body, head);
                    self.edges[inside].push((head, None));
                    inside
                }
            };
            self.edges[left].push((parted, None));
            control = self.node(&[control, left]);
        }
        parted
    }

    fn is_source(&self, op: &Op) -> bool {
        match *op {
            Op::Input(Input::Local(_)) | Op::Atomic(..) => true,
            Op::Load(ref address, how) => {
                how != Load::Uniform && self.program.memories[address.memory].is_shared()
            }
            Op::Native { varies, .. } => varies,
            _ => false,
        }
    }

    /// For each node that varies, the one that made it. A source made itself.
    fn reach(&self, view: View, may_vary: impl Fn(Node) -> bool) -> Vec<Option<Node>> {
        let mut causes = vec![None; self.edges.len()];
        let mut pending: Vec<_> = self.sources.iter().map(|&source| (source, source)).collect();
        while let Some((node, cause)) = pending.pop() {
            if causes[node].is_none() && may_vary(node) {
                causes[node] = Some(cause);
                let effects =
                    self.edges[node].iter().filter(|(_, only)| only.is_none_or(|only| only == view));
                pending.extend(effects.map(|&(effect, _)| (effect, node)));
            }
        }
        causes
    }
}
