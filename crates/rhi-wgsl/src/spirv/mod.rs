//! From a [`Program`] to SPIR-V for Vulkan. No name of the source reaches it.

mod arithmetic;
mod constants;
mod flow;
mod interface;
mod memory;
mod structure;
mod subgroup;
mod texture;
mod writer;

use std::collections::HashMap;

use rhi_core::backend::ENTRY;
use spirv::{Decoration, ExecutionMode, ExecutionModel, GlslStd450Op, Op as Code};

use self::flow::Flow;
use self::interface::Interface;
use self::memory::Memories;
use self::structure::Structure;
use self::writer::{Id, Writer};
use crate::fault::Result;
use crate::ir::{Derivative, Func, Input, Native, Op, Program, Reg, Scalar};
use crate::pass;
use crate::pass::uniformity::Uniformity;
use crate::tree::Stage;
use crate::types::Number;

pub(crate) fn emit(mut program: Program, uniformity: &Uniformity, stage: Stage) -> Result<Vec<u8>> {
    let counted = pass::finish(&mut program)?.loops;
    let (structure, mut w) = (Structure::prepare(&mut program), Writer::new());
    let program = &program;
    let (memories, interface) =
        (Memories::declare(&mut w, program)?, Interface::declare(&mut w, program, stage));
    let (handles, flow) = (texture::declare(&mut w, program), Flow::new(&mut w, program, counted));
    let (homes, products, widths) = Default::default();
    let mut emitter = Emitter {
        w,
        program,
        uniformity,
        structure,
        memories,
        interface,
        handles,
        flow,
        homes,
        products,
        widths,
    };
    emitter.entry_point();

    let mut w = emitter.w;
    let model = match stage {
        Stage::Compute => {
            w.mode(ExecutionMode::LocalSize, &program.workgroup_size);
            ExecutionModel::GLCompute
        }
        Stage::Vertex => ExecutionModel::Vertex,
        Stage::Fragment => {
            w.mode(ExecutionMode::OriginUpperLeft, &[]);
            ExecutionModel::Fragment
        }
    };
    Ok(w.finish(model, ENTRY))
}

struct Emitter<'a> {
    w: Writer,
    program: &'a Program,
    uniformity: &'a Uniformity,
    structure: Structure,
    memories: Memories,
    interface: Interface,
    /// The variable of each handle, and the type of an element.
    handles: Vec<[Id; 2]>,
    flow: Flow,
    /// Each register's value, or else its variable.
    homes: HashMap<Reg, Id>,
    /// The factors of each value that is a product of floats.
    products: HashMap<Id, [Id; 2]>,
    /// The components of each `Tuple`.
    widths: HashMap<Reg, u32>,
}

impl Emitter<'_> {
    fn ty(&self, reg: Reg) -> Scalar {
        self.program.regs[reg].ty
    }

    /// `None` unless the register needs a variable.
    fn variable(&mut self, reg: Reg) -> Option<Id> {
        let ty = self.ty(reg);
        self.structure.needs_variable[reg].then(|| *self.homes.entry(reg).or_insert_with(|| self.w.local(ty)))
    }

    fn get(&mut self, reg: Reg) -> Id {
        match (self.program.regs[reg].constant, self.variable(reg)) {
            (Some(bits), _) => self.w.constant(Number { ty: self.ty(reg), bits }),
            (None, Some(variable)) => self.w.op(Code::Load, self.ty(reg), &[variable]),
            (None, None) => self.homes[&reg],
        }
    }

    fn get_all(&mut self, regs: &[Reg]) -> Vec<Id> {
        regs.iter().map(|&reg| self.get(reg)).collect()
    }

    fn set(&mut self, reg: Reg, value: Id) {
        match self.variable(reg) {
            Some(variable) => self.w.effect(Code::Store, &[variable, value]),
            None => _ = self.homes.insert(reg, value),
        }
    }

    /// Sets a `Tuple` to a scalar or a vector whose type has the sign.
    fn set_tuple(&mut self, reg: Reg, value: Id, scalar: Scalar, width: u32) {
        let ty = self.w.vector(scalar, width);
        let value = if scalar.is_signed() { self.w.value(Code::Bitcast, ty, &[value]) } else { value };
        self.homes.insert(reg, value);
        self.widths.insert(reg, width);
    }

    /// A scalar or a vector whose type has the sign.
    fn join_signed(&mut self, scalar: Scalar, components: &[Id]) -> Id {
        let (joined, ty) = (self.w.join(scalar, components), self.w.signed(scalar, components.len() as u32));
        if scalar.is_signed() { self.w.value(Code::Bitcast, ty, &[joined]) } else { joined }
    }

    /// Any operation but a load.
    fn define(&mut self, reg: Reg, op: &Op) {
        let ty = self.ty(reg);
        let value = match op {
            Op::Input(Input::Length(memory)) => self.memories.length(*memory),
            Op::Input(input) => self.interface.position(&mut self.w, *input),
            Op::Convert(from) => {
                let value = self.get(*from);
                self.w.convert(self.program.regs[*from].ty, ty, value)
            }
            Op::Call(func, operands) => {
                let (of, operands) = (self.ty(operands[0]), self.get_all(operands));
                match (func, &operands[..]) {
                    (Func::Add | Func::Sub, &[left, right]) if of.is_float() => {
                        self.sum(*func, ty, [left, right])
                    }
                    (Func::Mul, &[left, right]) if of.is_float() => {
                        let product = self.w.op(Code::FMul, ty, &operands);
                        self.products.insert(product, [left, right]);
                        product
                    }
                    _ => self.w.call(*func, of, ty, &operands),
                }
            }
            Op::Load(..) => unreachable!("loads are written in runs"),
            Op::Atomic(function, address, operands) => self.atomic(*function, address, operands),
            Op::Native { function, operands, .. } => match function {
                Native::Token => unreachable!("tokens are dropped"),
                Native::Part(_) if self.widths[&operands[0]] == 1 => self.homes[&operands[0]],
                Native::Part(part) => {
                    self.w.op(Code::CompositeExtract, ty, &[self.homes[&operands[0]], *part])
                }
                Native::Input(port) => return self.input(reg, *port),
                Native::Output(port) => return self.output(*port, operands),
                Native::Discard => return self.discard(),
                Native::Derivative(derivative) => self.derivative(*derivative, operands[0]),
                Native::Subgroup(function) => return self.subgroup(reg, *function, operands),
                Native::Texture(access) => return self.texture(reg, access, operands),
            },
        };
        self.set(reg, value);
    }

    /// A driver must not regroup sums of floats, which would undo a compensated sum such as Kahan's. The decoration that says
    /// so also keeps it from fusing a product with the sum, so that is done here.
    fn sum(&mut self, func: Func, ty: Scalar, [left, right]: [Id; 2]) -> Id {
        let fused = [(right, left), (left, right)].into_iter().zip([true, false]).find_map(
            |((product, addend), is_right)| {
                self.products.get(&product).map(|&[first, second]| ([first, second, addend], is_right))
            },
        );
        let sum = match fused {
            Some((mut operands, is_right)) => {
                if func == Func::Sub {
                    let subtracted = &mut operands[if is_right { 0 } else { 2 }];
                    *subtracted = self.w.op(Code::FNegate, ty, &[*subtracted]);
                }
                self.w.glsl(GlslStd450Op::Fma, ty, &operands)
            }
            None => self.w.op(if func == Func::Add { Code::FAdd } else { Code::FSub }, ty, &[left, right]),
        };
        self.w.decorate(sum, Decoration::NoContraction, &[]);
        sum
    }

    fn derivative(&mut self, Derivative { axis, is_fine }: Derivative, operand: Reg) -> Id {
        let codes = match is_fine {
            None => [Code::DPdx, Code::DPdy, Code::Fwidth],
            Some(true) => [Code::DPdxFine, Code::DPdyFine, Code::FwidthFine],
            Some(false) => [Code::DPdxCoarse, Code::DPdyCoarse, Code::FwidthCoarse],
        };
        if is_fine.is_some() {
            self.w.need(spirv::Capability::DerivativeControl);
        }
        let operand = self.get(operand);
        self.w.op(codes[axis.unwrap_or(2)], Scalar::F32, &[operand])
    }
}
