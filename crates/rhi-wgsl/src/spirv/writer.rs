//! The words of a module that has one function.

use std::collections::{BTreeSet, HashMap, HashSet};

use spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op, MemoryModel, Op,
    StorageClass,
};

use crate::types::{Number, Scalar};

pub(super) type Id = u32;

/// The first in which an entry point lists all of its variables, and any variable can be a storage buffer.
const VERSION: u32 = 0x0001_0400;
const MAIN: Id = 1;
const GLSL: Id = 2;

#[derive(Default)]
struct Section(Vec<u32>);

impl Section {
    fn write(&mut self, op: Op, parts: &[&[u32]]) {
        let count = 1 + parts.iter().map(|part| part.len()).sum::<usize>();
        self.0.push(
            u32::from(u16::try_from(count).expect("the limits keep instructions short")) << 16 | op as u32,
        );
        self.0.extend(parts.iter().copied().flatten());
    }
}

/// A literal string, which ends with a zero and fills whole words.
fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

pub(super) struct Writer {
    bound: Id,
    capabilities: BTreeSet<Capability>,
    modes: Section,
    decorations: Section,
    /// The types, the constants and the variables outside the function.
    globals: Section,
    declared: HashMap<(Op, Vec<u32>), Id>,
    interface: Vec<Id>,
    locals: Section,
    code: Section,
    /// The block that is being written. `None` after a branch, until the next label.
    pub(super) block: Option<Id>,
    first_block: Id,
    /// The labels that some branch leads to.
    targets: HashSet<Id>,
}

impl Writer {
    pub(super) fn new() -> Self {
        let first_block = GLSL + 1;
        Self {
            bound: first_block + 1,
            capabilities: [Capability::Shader].into(),
            modes: Section::default(),
            decorations: Section::default(),
            globals: Section::default(),
            declared: HashMap::new(),
            interface: Vec::new(),
            locals: Section::default(),
            code: Section::default(),
            block: Some(first_block),
            first_block,
            targets: HashSet::new(),
        }
    }

    pub(super) fn finish(mut self, model: ExecutionModel, name: &str) -> Vec<u8> {
        let void = self.declare(Op::TypeVoid, &[]);
        let signature = self.declare(Op::TypeFunction, &[void]);
        let mut all = Section(vec![spirv::MAGIC_NUMBER, VERSION, 0, self.bound, 0]);
        self.capabilities.iter().for_each(|&capability| all.write(Op::Capability, &[&[capability as u32]]));
        for (capabilities, extension) in [
            (
                &[Capability::ShaderNonUniform, Capability::RuntimeDescriptorArray][..],
                "SPV_EXT_descriptor_indexing",
            ),
            (&[Capability::AtomicFloat32AddEXT], "SPV_EXT_shader_atomic_float_add"),
        ] {
            if capabilities.iter().any(|capability| self.capabilities.contains(capability)) {
                all.write(Op::Extension, &[&string(extension)]);
            }
        }
        all.write(Op::ExtInstImport, &[&[GLSL], &string("GLSL.std.450")]);
        all.write(Op::MemoryModel, &[&[AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32]]);
        all.write(Op::EntryPoint, &[&[model as u32, MAIN], &string(name), &self.interface]);
        all.0.extend([self.modes.0, self.decorations.0, self.globals.0].concat());
        all.write(Op::Function, &[&[void, MAIN, 0, signature]]);
        all.write(Op::Label, &[&[self.first_block]]);
        all.0.extend([self.locals.0, self.code.0].concat());
        all.write(Op::FunctionEnd, &[]);
        all.0.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    pub(super) fn id(&mut self) -> Id {
        self.bound += 1;
        self.bound - 1
    }

    pub(super) fn need(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub(super) fn mode(&mut self, mode: ExecutionMode, operands: &[u32]) {
        self.modes.write(Op::ExecutionMode, &[&[MAIN, mode as u32], operands]);
    }

    pub(super) fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations.write(Op::Decorate, &[&[id, decoration as u32], operands]);
    }

    /// A type that is declared once, however often it is asked for.
    pub(super) fn declare(&mut self, op: Op, operands: &[u32]) -> Id {
        self.once(op, operands, |this| this.declare_anew(op, operands))
    }

    fn once(&mut self, op: Op, key: &[u32], make: impl FnOnce(&mut Self) -> Id) -> Id {
        let key = (op, key.to_vec());
        let id = self.declared.get(&key).copied().unwrap_or_else(|| make(self));
        self.declared.insert(key, id);
        id
    }

    fn declare_anew(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        self.globals.write(op, &[&[id], operands]);
        id
    }

    /// The type of a register. It has no sign, since each instruction says how it reads its operands.
    pub(super) fn scalar(&mut self, scalar: Scalar) -> Id {
        self.capabilities.extend(match scalar {
            Scalar::F16 => Some(Capability::Float16),
            Scalar::F64 => Some(Capability::Float64),
            Scalar::I64 | Scalar::U64 => Some(Capability::Int64),
            _ => None,
        });
        match scalar {
            Scalar::Bool => self.declare(Op::TypeBool, &[]),
            _ if scalar.is_float() => self.declare(Op::TypeFloat, &[scalar.bits()]),
            _ => self.declare(Op::TypeInt, &[scalar.bits(), 0]),
        }
    }

    /// A scalar, if `width` is 1.
    pub(super) fn vector(&mut self, scalar: Scalar, width: u32) -> Id {
        let component = self.scalar(scalar);
        if width == 1 { component } else { self.declare(Op::TypeVector, &[component, width]) }
    }

    /// The same with the sign, as texels and the values between stages must have it.
    pub(super) fn signed(&mut self, scalar: Scalar, width: u32) -> Id {
        let component = if scalar.is_signed() {
            self.declare(Op::TypeInt, &[scalar.bits(), 1])
        } else {
            self.scalar(scalar)
        };
        if width == 1 { component } else { self.declare(Op::TypeVector, &[component, width]) }
    }

    /// With no count it is a runtime array, and with no stride it has no layout.
    pub(super) fn array(&mut self, element: Id, count: Option<u32>, stride: Option<u32>) -> Id {
        self.once(Op::TypeArray, &[element, count.unwrap_or(0), stride.unwrap_or(0)], |this| {
            let id = match count.map(|count| this.word(count)) {
                Some(count) => this.declare_anew(Op::TypeArray, &[element, count]),
                None => this.declare_anew(Op::TypeRuntimeArray, &[element]),
            };
            stride.into_iter().for_each(|stride| this.decorate(id, Decoration::ArrayStride, &[stride]));
            id
        })
    }

    /// A new type, with each member's offset if it has a layout.
    pub(super) fn structure(&mut self, members: &[(Id, u32)], has_layout: bool) -> Id {
        let id = self.declare_anew(Op::TypeStruct, &Vec::from_iter(members.iter().map(|member| member.0)));
        for (index, &(_, offset)) in (0..).zip(members).filter(|_| has_layout) {
            self.decorations.write(Op::MemberDecorate, &[&[id, index, Decoration::Offset as u32, offset]]);
        }
        id
    }

    pub(super) fn pointer(&mut self, class: StorageClass, to: Id) -> Id {
        self.declare(Op::TypePointer, &[class as u32, to])
    }

    /// Any kind of constant.
    pub(super) fn known(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        self.once(op, &[&[ty], operands].concat(), |this| {
            let id = this.id();
            this.globals.write(op, &[&[ty, id], operands]);
            id
        })
    }

    pub(super) fn constant(&mut self, number: Number) -> Id {
        let (ty, bits) = (self.scalar(number.ty), number.stored());
        match number.ty {
            Scalar::Bool => self.known(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, ty, &[]),
            _ => self.known(
                Op::Constant,
                ty,
                &[bits as u32, (bits >> 32) as u32][..number.ty.size().div_ceil(4) as usize],
            ),
        }
    }

    pub(super) fn int(&mut self, ty: Scalar, value: impl Into<i128>) -> Id {
        self.constant(Number::from_int(ty, value.into()))
    }

    pub(super) fn word(&mut self, value: u32) -> Id {
        self.int(Scalar::U32, value)
    }

    pub(super) fn variable(&mut self, class: StorageClass, ty: Id, first: Option<Id>) -> Id {
        let (pointer, id) = (self.pointer(class, ty), self.id());
        let section = if class == StorageClass::Function { &mut self.locals } else { &mut self.globals };
        section.write(Op::Variable, &[&[pointer, id, class as u32], first.as_slice()]);
        self.interface.extend((class != StorageClass::Function).then_some(id));
        id
    }

    /// A variable of the function that starts as zero.
    pub(super) fn local(&mut self, scalar: Scalar) -> Id {
        let (ty, zero) = (self.scalar(scalar), self.constant(Number::zero(scalar)));
        self.variable(StorageClass::Function, ty, Some(zero))
    }

    /// An instruction with no result.
    pub(super) fn effect(&mut self, op: Op, operands: &[u32]) {
        self.code.write(op, &[operands]);
    }

    pub(super) fn value(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.code.write(op, &[&[ty, id], operands]);
        id
    }

    /// An instruction whose result is a scalar.
    pub(super) fn op(&mut self, op: Op, ty: Scalar, operands: &[u32]) -> Id {
        let ty = self.scalar(ty);
        self.value(op, ty, operands)
    }

    pub(super) fn extended(&mut self, op: GlslStd450Op, ty: Id, operands: &[Id]) -> Id {
        self.value(Op::ExtInst, ty, &[&[GLSL, op as u32], operands].concat())
    }

    pub(super) fn glsl(&mut self, op: GlslStd450Op, ty: Scalar, operands: &[Id]) -> Id {
        let ty = self.scalar(ty);
        self.extended(op, ty, operands)
    }

    /// A vector of these components, or the only one.
    pub(super) fn join(&mut self, scalar: Scalar, components: &[Id]) -> Id {
        let ty = self.vector(scalar, components.len() as u32);
        if let [only] = components { *only } else { self.value(Op::CompositeConstruct, ty, components) }
    }

    /// A pointer to a part of a variable.
    pub(super) fn chain(&mut self, class: StorageClass, to: Id, variable: Id, indices: &[Id]) -> Id {
        let pointer = self.pointer(class, to);
        if indices.is_empty() {
            variable
        } else {
            self.value(Op::AccessChain, pointer, &[&[variable], indices].concat())
        }
    }

    /// Ends the block, if one is open. `targets` are the labels among the operands.
    pub(super) fn end_block(&mut self, op: Op, operands: &[u32], targets: &[Id]) {
        if self.block.take().is_some() {
            self.effect(op, operands);
            self.targets.extend(targets);
        }
    }

    pub(super) fn branch(&mut self, target: Id) {
        self.end_block(Op::Branch, &[target], &[target]);
    }

    /// Starts a selection.
    pub(super) fn fork(&mut self, condition: Id, [then, otherwise]: [Id; 2], merge: Id) {
        self.effect(Op::SelectionMerge, &[merge, 0]);
        self.end_block(Op::BranchConditional, &[condition, then, otherwise], &[then, otherwise]);
        self.label(then);
    }

    pub(super) fn label(&mut self, label: Id) {
        self.effect(Op::Label, &[label]);
        self.block = Some(label);
    }

    /// Goes on after a selection or a loop, unless nothing leads there.
    pub(super) fn merge(&mut self, label: Id) {
        self.branch(label);
        self.label(label);
        if !self.targets.contains(&label) {
            self.end_block(Op::Unreachable, &[], &[]);
        }
    }
}
