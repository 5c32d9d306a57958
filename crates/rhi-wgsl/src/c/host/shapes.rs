//! How a register's values differ among the lanes of a gang, and where its lanes may part.
//!
//! Most indices follow from the invocation's position: each lane has lane 0's value plus a constant. Such a register is
//! one scalar, and as an index it gives a plain vector load in place of a gather.

use std::array;

use crate::c::printer::c_type;
use crate::ir::{Func, Input, Label, Native, Op, Program, Reg, Scalar, Stmt, Subgroup};
use crate::pass::uniformity::Uniformity;

const MAX_WIDTH: usize = 16;
/// Fewer lanes than this gain nothing, and a row of the workgroup is cut into gangs only if they have at least twice as many.
const MIN_WIDTH: u32 = 4;
/// Each round of the analysis takes a shape one step along a chain of loop variables. Past this, there are no gangs,
/// unless they are subgroups.
const MAX_ROUNDS: usize = 32;

/// What each lane adds to lane 0's value, modulo 2^32. Lanes that the gang lacks have 0.
pub(super) type Offsets = [u32; MAX_WIDTH];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    /// Nothing has been assigned to it yet.
    Unknown,
    /// The register holds lane 0's value, which ends in at least this many zero bits.
    Scalar(Offsets, u32),
    Vector,
}

const UNIFORM: Shape = Shape::Scalar([0; MAX_WIDTH], 0);

/// A gang that lies in one row of the workgroup has consecutive addresses, which is worth more than a wider one.
pub(super) fn gang_width(program: &Program, lanes: u32) -> u32 {
    let (lanes, invocations) = (lanes.min(MAX_WIDTH as u32), program.invocations());
    match lanes.min(1 << program.workgroup_size[0].trailing_zeros()) {
        _ if invocations < MIN_WIDTH || lanes < MIN_WIDTH => 1,
        in_row if in_row >= 2 * MIN_WIDTH => in_row,
        _ => lanes.min(invocations.next_power_of_two()),
    }
}

pub(super) struct Shapes {
    /// The lanes of a gang: 1, 4, 8 or 16.
    pub(super) width: u32,
    /// The gangs of a workgroup. The last may have idle lanes.
    pub(super) gangs: u32,
    shapes: Vec<Shape>,
    /// For each label, whether some lanes may wait there for others.
    pub(super) divergent: Vec<bool>,
}

impl Shapes {
    pub(super) fn new(program: &Program, uniformity: &Uniformity, largest: &[u32], width: u32) -> Self {
        let first = |constant: Option<u64>| match constant {
            _ if width == 1 => UNIFORM,
            Some(bits) => Shape::Scalar([0; MAX_WIDTH], (bits as u32).trailing_zeros()),
            None => Shape::Unknown,
        };
        let found = Self {
            width,
            gangs: program.invocations().div_ceil(width),
            shapes: program.regs.iter().map(|reg| first(reg.constant)).collect(),
            divergent: vec![false; program.labels.len()],
        };
        let mut search = Search {
            program,
            varies: &uniformity.varies,
            largest,
            found,
            open: Vec::new(),
            changed: width > 1,
        };
        for _ in (0..).take_while(|&round| round < MAX_ROUNDS || program.has_subgroups) {
            if !std::mem::take(&mut search.changed) {
                return search.found;
            }
            search.body(&program.body);
        }
        Self::new(program, uniformity, largest, 1)
    }

    /// `None` if the register is a vector.
    pub(super) fn offsets(&self, reg: Reg) -> Option<&[u32]> {
        match &self.shapes[reg] {
            Shape::Scalar(offsets, _) => Some(&offsets[..self.width as usize]),
            _ => None,
        }
    }

    pub(super) fn is_vector(&self, reg: Reg) -> bool {
        self.offsets(reg).is_none()
    }

    pub(super) fn is_uniform(&self, reg: Reg) -> bool {
        self.offsets(reg).is_some_and(|offsets| offsets.iter().all(|&offset| offset == 0))
    }

    /// Whether no lane's value is below lane 0's, with or without a sign.
    pub(super) fn ascends(&self, reg: Reg) -> bool {
        matches!(self.shapes[reg], Shape::Scalar(offsets, zeros) if offsets.iter().all(|offset| offset >> zeros.min(31) == 0))
    }

    pub(super) fn c_type(&self, program: &Program, reg: Reg) -> String {
        format!("{}{}", if self.is_vector(reg) { "v" } else { "" }, c_type(program.regs[reg].ty))
    }

    fn lanes(&self, value: impl Fn(usize) -> u32) -> Offsets {
        array::from_fn(|lane| if lane < self.width as usize { value(lane) } else { 0 })
    }
}

/// Starts from the best case, and lowers shapes until all statements agree with them.
struct Search<'a> {
    program: &'a Program,
    varies: &'a [bool],
    largest: &'a [u32],
    found: Shapes,
    /// The scopes and loops around a statement, and a `None` for each branch on a vector.
    open: Vec<Option<Label>>,
    changed: bool,
}

impl Search<'_> {
    fn body(&mut self, body: &[Stmt]) {
        let program = self.program;
        for stmt in body {
            let mut is_divergent = false;
            if let Stmt::Jump(edge) = *stmt {
                let (label, divergent) = (program.edges[edge].label, &mut self.found.divergent);
                let mut passed = self.open.iter().rev().take_while(|&&open| open != Some(label));
                is_divergent =
                    divergent[label] || passed.any(|open| open.is_none_or(|scope| divergent[scope]));
                self.changed |= std::mem::replace(&mut divergent[label], is_divergent) != is_divergent;
            }
            for &(parameter, value) in program.moves(stmt) {
                self.assign(parameter, if is_divergent { Shape::Vector } else { self.found.shapes[value] });
            }
            let depth = self.open.len();
            match *stmt {
                Stmt::Let(reg, ref op) => self.assign(reg, self.shape(reg, op).unwrap_or(Shape::Vector)),
                Stmt::If(condition, ..) if self.found.is_vector(condition) => self.open.push(None),
                Stmt::Scope(label, _) => self.open.push(Some(label)),
                Stmt::Loop(entry, _) => self.open.push(Some(program.edges[entry].label)),
                _ => {}
            }
            self.body(stmt.body());
            self.open.truncate(depth);
        }
    }

    fn assign(&mut self, reg: Reg, shape: Shape) {
        let old = self.found.shapes[reg];
        let new = match (old, shape) {
            (Shape::Unknown, _) => shape,
            (Shape::Scalar(ours, zeros), Shape::Scalar(theirs, others)) if ours == theirs => {
                Shape::Scalar(ours, zeros.min(others))
            }
            _ => Shape::Vector,
        };
        // What all of a workgroup agree on is a scalar, however it is made.
        let new = if new == Shape::Vector && !self.varies[reg] { UNIFORM } else { new };
        (self.found.shapes[reg], self.changed) = (new, self.changed || new != old);
    }

    /// `None` for a vector.
    fn shape(&self, reg: Reg, op: &Op) -> Option<Shape> {
        let is_word = |reg: Reg| matches!(self.program.regs[reg].ty, Scalar::I32 | Scalar::U32);
        let linear = match *op {
            Op::Input(Input::Local(axis)) => return self.position(axis),
            Op::Atomic(..) => return None,
            Op::Native { function: Native::Subgroup(function), ref operands, .. } => {
                return match function {
                    Subgroup::Shuffle => self.found.is_uniform(operands[1]).then_some(UNIFORM),
                    Subgroup::InclusiveScan(_) | Subgroup::ExclusiveScan(_) => None,
                    _ => Some(UNIFORM),
                };
            }
            Op::Load(ref address, _) if self.program.is_private(address) => return None,
            Op::Convert(from) if is_word(reg) && is_word(from) => return Some(self.found.shapes[from]),
            Op::Call(func, ref operands) if is_word(reg) && operands.len() == 2 => {
                self.linear(func, operands[0], operands[1])
            }
            _ => None,
        };
        linear.or(op.operands().all(|operand| self.found.is_uniform(operand)).then_some(UNIFORM))
    }

    /// The invocation's place along an axis.
    fn position(&self, axis: usize) -> Option<Shape> {
        let (Shapes { width, gangs, .. }, size) = (&self.found, self.program.workgroup_size);
        let place = |gang: u32, lane: usize| {
            (gang * width + lane as u32) / size[..axis].iter().product::<u32>() % size[axis]
        };
        let offsets = |gang: u32| self.found.lanes(|lane| place(gang, lane).wrapping_sub(place(gang, 0)));
        let zeros = (0..*gangs).map(|gang| place(gang, 0).trailing_zeros()).min()?;
        (1..*gangs).all(|gang| offsets(gang) == offsets(0)).then(|| Shape::Scalar(offsets(0), zeros))
    }

    /// The shape of a result, if the function can be applied to lane 0 and to the offsets apart.
    fn linear(&self, func: Func, left: Reg, right: Reg) -> Option<Shape> {
        let constant = |reg: Reg| self.program.regs[reg].constant.map(|bits| bits as u32);
        if matches!(func, Func::Mul | Func::And) && constant(left).is_some() && constant(right).is_none() {
            return self.linear(func, right, left);
        }
        let (Shape::Scalar(ours, zeros), Shape::Scalar(theirs, others)) =
            (self.found.shapes[left], self.found.shapes[right])
        else {
            return None;
        };
        let each = |value: &dyn Fn(u32, u32) -> u32, zeros: u32| {
            Some(Shape::Scalar(self.found.lanes(|lane| value(ours[lane], theirs[lane])), zeros.min(32)))
        };
        // The offsets then lie in bits of their own, below the sign, and nothing is carried.
        let is_apart = self.found.ascends(left);
        let is_natural = self.program.regs[left].ty == Scalar::U32 || self.largest[left] <= i32::MAX as u32;
        let divides = |number: u32| is_apart && is_natural && number.is_power_of_two() && number < 1 << 31;
        match (func, constant(right)) {
            (Func::Add, _) => each(&u32::wrapping_add, zeros.min(others)),
            (Func::Sub, _) => each(&u32::wrapping_sub, zeros.min(others)),
            (Func::Mul, Some(factor)) => each(&|offset, _| offset.wrapping_mul(factor), zeros + others),
            (Func::Shl, Some(count)) => each(&|offset, _| offset.wrapping_shl(count), zeros + (count & 31)),
            (Func::Shr, Some(count)) if is_apart => {
                each(&|offset, _| offset.wrapping_shr(count), zeros.saturating_sub(count & 31))
            }
            (Func::And, Some(mask)) if is_apart => {
                each(&|offset, _| offset & mask, (mask >> zeros.min(31) << zeros.min(31)).trailing_zeros())
            }
            (Func::Div, Some(number)) if divides(number) => {
                each(&|offset, _| offset / number, zeros.saturating_sub(others))
            }
            (Func::Rem, Some(number)) if divides(number) => {
                each(&|offset, _| offset % number, if zeros < others { zeros } else { 32 })
            }
            _ => None,
        }
    }
}
