//! Builds a [`Program`], turning variables into registers that are assigned once.

use std::collections::HashMap;

use crate::fault::Span;
use crate::ir::{Edge, Func, Label, LabelInfo, Native, Op, Program, Reg, Register, Stmt};
use crate::numeric::{Arithmetic, Evaluator, fold};
use crate::types::{Number, Scalar};

/// A scalar variable: an index into [`Builder::slots`].
pub(super) type Slot = usize;

/// A statement whose body is being built.
struct Open {
    body: Vec<Stmt>,
    label: Option<Label>,
    /// The slots as they were when it was opened.
    slots: Vec<Reg>,
    /// Each jump to its label, with the slots at that point.
    arrivals: Vec<(usize, Vec<Reg>)>,
    /// The place in [`Builder::open`] of the outermost statement that a jump inside it leads to.
    reach: usize,
}

pub(super) struct Builder {
    pub(super) program: Program,
    /// The value of each variable that is in scope.
    pub(super) slots: Vec<Reg>,
    /// Whether control can get to the next statement.
    pub(super) reachable: bool,
    pub(super) operations: usize,
    pub(super) work: usize,
    open: Vec<Open>,
    loops: usize,
    /// For each register, the loops that were open when it was made.
    loops_around: Vec<usize>,
    constants: HashMap<Number, Reg>,
}

impl Builder {
    pub(super) fn new(program: Program) -> Self {
        let mut builder = Self {
            program,
            slots: Vec::new(),
            reachable: true,
            operations: 0,
            work: 0,
            open: Vec::new(),
            loops: 0,
            loops_around: Vec::new(),
            constants: HashMap::new(),
        };
        builder.open(None);
        builder
    }

    pub(super) fn finish(mut self) -> Program {
        self.program.body = self.close().body;
        self.program
    }

    /// Its value, if it is a constant.
    pub(super) fn known(&self, reg: Reg) -> Option<Number> {
        let Register { ty, constant } = self.program.regs[reg];
        constant.map(|bits| Number { ty, bits })
    }

    fn register(&mut self, ty: Scalar, constant: Option<u64>) -> Reg {
        self.program.regs.push(Register { ty, constant });
        self.loops_around.push(if constant.is_some() { 0 } else { self.loops });
        self.program.regs.len() - 1
    }

    pub(super) fn push(&mut self, stmt: Stmt) {
        self.operations += 1;
        self.innermost().body.push(stmt);
    }

    pub(super) fn define(&mut self, ty: Scalar, op: Op) -> Reg {
        let reg = self.register(ty, None);
        self.push(Stmt::Let(reg, op));
        reg
    }

    pub(super) fn native(&mut self, ty: Scalar, function: Native, operands: Vec<Reg>, varies: bool) -> Reg {
        self.define(ty, Op::Native { function, operands, varies })
    }

    pub(super) fn add(&mut self, left: Reg, right: Reg) -> Reg {
        self.call(Func::Add, &[left, right])
    }

    pub(super) fn sub(&mut self, left: Reg, right: Reg) -> Reg {
        self.call(Func::Sub, &[left, right])
    }

    pub(super) fn mul(&mut self, left: Reg, right: Reg) -> Reg {
        self.call(Func::Mul, &[left, right])
    }

    pub(super) fn select(&mut self, condition: Reg, then: Reg, otherwise: Reg) -> Reg {
        self.call(Func::Select, &[otherwise, then, condition])
    }

    pub(super) fn convert_each(&mut self, ty: Scalar, regs: &[Reg]) -> Vec<Reg> {
        regs.iter().map(|&reg| self.convert(ty, reg)).collect()
    }

    /// Some of the scalars of a `Tuple`.
    pub(super) fn parts(&mut self, tuple: Reg, ty: Scalar, parts: std::ops::Range<u32>) -> Vec<Reg> {
        parts.map(|part| self.native(ty, Native::Part(part), vec![tuple], false)).collect()
    }

    /// The slot gets a register of its own, which tells the uniformity analysis where it was assigned.
    pub(super) fn assign(&mut self, slot: Slot, value: Reg) {
        self.slots[slot] = self.define(self.ty(value), Op::Convert(value));
    }

    /// Whether a jump inside the innermost statement has led out of it.
    pub(super) fn has_leaked(&self) -> bool {
        self.open.last().is_some_and(|open| open.reach + 1 < self.open.len())
    }

    fn innermost(&mut self) -> &mut Open {
        self.open.last_mut().expect("the kernel's own body is open")
    }

    fn open(&mut self, label: Option<Label>) {
        self.work += self.slots.len();
        let (slots, reach) = (self.slots.clone(), self.open.len());
        self.open.push(Open { body: Vec::new(), label, slots, arrivals: Vec::new(), reach });
    }

    fn close(&mut self) -> Open {
        let closed = self.open.pop().expect("each statement is closed once");
        if let Some(label) = closed.label {
            self.program.labels[label].leaks |= closed.reach < self.open.len();
        }
        if let Some(outer) = self.open.last_mut() {
            outer.reach = outer.reach.min(closed.reach);
        }
        closed
    }

    fn label(&mut self) -> Label {
        self.program.labels.push(LabelInfo::default());
        self.program.labels.len() - 1
    }

    fn edge(&mut self, label: Label, moves: Vec<(Reg, Reg)>) -> usize {
        self.operations += moves.len();
        self.program.edges.push(Edge { label, moves });
        self.program.edges.len() - 1
    }

    /// Goes to the end of an open scope.
    pub(super) fn jump(&mut self, label: Label) {
        if !std::mem::take(&mut self.reachable) {
            return;
        }
        let (edge, target) =
            (self.edge(label, Vec::new()), self.open.iter().rposition(|open| open.label == Some(label)));
        let target = target.expect("a jump leads out of a statement around it");
        let slots = self.slots[..self.open[target].slots.len()].to_vec();
        self.work += slots.len() + self.open.len() - target;
        self.open[target].arrivals.push((edge, slots));
        self.push(Stmt::Jump(edge));
        self.innermost().reach = self.innermost().reach.min(target);
    }

    pub(super) fn open_scope(&mut self) -> Label {
        let label = self.label();
        self.open(Some(label));
        label
    }

    /// Gives the label a parameter for each slot that its jumps disagree on.
    pub(super) fn close_scope(&mut self, label: Label) {
        self.jump(label);
        let Open { body, slots, arrivals, .. } = self.close();
        self.push(Stmt::Scope(label, body));
        (self.slots, self.reachable) = (slots, !arrivals.is_empty());
        let Some((_, first)) = arrivals.first() else { return };
        for (slot, &value) in first.iter().enumerate() {
            // A register from a loop inside holds another value for each time round that it was left at.
            if self.loops_around[value] <= self.loops
                && arrivals.iter().all(|(_, slots)| slots[slot] == value)
            {
                self.slots[slot] = value;
                continue;
            }
            self.slots[slot] = self.register(self.ty(value), None);
            self.operations += arrivals.len();
            for (edge, slots) in &arrivals {
                self.program.edges[*edge].moves.push((self.slots[slot], slots[slot]));
            }
        }
    }

    pub(super) fn open_if(&mut self) {
        self.open(None);
    }

    /// The body ends with a jump to `then`, if it has not ended with another.
    pub(super) fn close_if(&mut self, condition: Reg, span: Span, then: Label) {
        self.jump(then);
        let Open { body, slots, .. } = self.close();
        (self.slots, self.reachable) = (slots, true);
        self.push(Stmt::If(condition, span, body));
    }

    pub(super) fn jump_if(&mut self, condition: Reg, span: Span, label: Label) {
        self.open_if();
        self.close_if(condition, span, label);
    }

    /// Starts a loop that assigns no slot but the `carried`.
    pub(super) fn open_loop(&mut self, carried: Vec<Slot>) -> OpenLoop {
        self.loops += 1;
        let mut moves = Vec::with_capacity(carried.len());
        for &slot in &carried {
            let first = self.slots[slot];
            self.slots[slot] = self.register(self.ty(first), None);
            moves.push((self.slots[slot], first));
        }
        let label = self.label();
        self.open(Some(label));
        OpenLoop { entry: self.edge(label, moves), carried }
    }

    pub(super) fn close_loop(&mut self, OpenLoop { entry, carried }: OpenLoop) {
        if std::mem::take(&mut self.reachable) {
            let Edge { label, moves } = &self.program.edges[entry];
            let moves =
                moves.iter().zip(carried).map(|(&(parameter, _), slot)| (parameter, self.slots[slot]));
            let again = self.edge(*label, moves.collect());
            self.push(Stmt::Jump(again));
        }
        self.loops -= 1;
        let body = self.close().body;
        self.push(Stmt::Loop(entry, body));
    }
}

/// What is known of integers and `bool`s is worked out at once, since the passes and the indices into variables gain by it.
impl Arithmetic for Builder {
    type Value = Reg;

    fn ty(&self, reg: Reg) -> Scalar {
        self.program.regs[reg].ty
    }

    fn constant(&mut self, number: Number) -> Reg {
        self.work += 1;
        if let Some(&reg) = self.constants.get(&number) {
            return reg;
        }
        let reg = self.register(number.ty, Some(number.bits));
        self.constants.insert(number, reg);
        reg
    }

    fn call_as(&mut self, ty: Scalar, func: Func, operands: &[Reg]) -> Reg {
        if let (Func::Select, Some(condition)) = (func, self.known(operands[operands.len() - 1])) {
            return operands[condition.bits as usize];
        }
        let known = operands.iter().map(|&reg| self.known(reg).filter(|number| !number.ty.is_float()));
        match known.collect::<Option<Vec<_>>>() {
            Some(numbers) if !ty.is_float() => self.constant(fold(ty, func, &numbers)),
            _ => self.define(ty, Op::Call(func, operands.to_vec())),
        }
    }

    fn convert(&mut self, ty: Scalar, reg: Reg) -> Reg {
        match self.known(reg).map(|number| Evaluator::convert(ty, number)) {
            _ if ty == self.ty(reg) => reg,
            Some(Ok(number)) => self.constant(number),
            _ => self.define(ty, Op::Convert(reg)),
        }
    }
}

#[must_use]
pub(super) struct OpenLoop {
    entry: usize,
    carried: Vec<Slot>,
}
