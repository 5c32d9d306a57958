//! The declarations of a SPIR-V module, gathered in one pass.

use rhi_core::{Error, Result, ensure, error};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{BuiltIn, Decoration, ExecutionMode, Op, StorageClass};

use super::ModuleRequirements;
use super::shape::Shape;
use super::types::Type;
use super::uses::Uses;

pub(super) type Id = u32;

/// Characters that are kept of a name. Many resources may have a copy of one.
const NAME: usize = 128;

#[derive(Default)]
pub(super) struct Module {
    pub(super) needs: ModuleRequirements,
    pub(super) entry_points: Vec<EntryPoint>,
    /// By the entry point's function.
    pub(super) workgroup_sizes: FxHashMap<Id, WorkgroupSize>,
    /// Overrides all of `workgroup_sizes`.
    pub(super) workgroup_size_builtin: Option<WorkgroupSize>,
    /// Those outside functions.
    pub(super) variables: Vec<Variable>,
    /// Those whose end has been seen.
    pub(super) functions: FxHashSet<Id>,
    pub(super) uses: Uses,
    open_function: Option<Id>,
    names: FxHashMap<Id, String>,
    decorations: FxHashMap<Id, Decorations>,
    members: FxHashMap<(Id, u32), Decorations>,
    types: FxHashMap<Id, Type>,
    shapes: FxHashMap<Id, Shape>,
    pointees: FxHashMap<Id, Id>,
    constants: FxHashMap<Id, u64>,
}

pub(super) struct EntryPoint {
    pub(super) name: String,
    pub(super) model: u32,
    pub(super) function: Id,
    pub(super) interface: FxHashSet<Id>,
}

pub(super) enum WorkgroupSize {
    Literals([u32; 3]),
    Constants([Id; 3]),
}

pub(super) struct Variable {
    pub(super) id: Id,
    pub(super) class: StorageClass,
    /// The type of what it holds.
    pub(super) pointee: Id,
}

/// Of a variable, a type or a member.
#[derive(Clone, Copy, Default)]
pub(super) struct Decorations {
    pub(super) set: Option<u32>,
    pub(super) binding: Option<u32>,
    pub(super) non_writable: bool,
    pub(super) buffer_block: bool,
    pub(super) location: Option<u32>,
    pub(super) component: u32,
    pub(super) second_source: bool,
    pub(super) flat: bool,
    pub(super) built_in: Option<u32>,
    pub(super) offset: Option<u32>,
    pub(super) matrix_stride: Option<u32>,
    pub(super) row_major: bool,
    pub(super) array_stride: Option<u32>,
}

impl Decorations {
    fn add(&mut self, decoration: u32, values: &[u32]) {
        let value = values.first().copied();
        match Decoration::from_u32(decoration) {
            Some(Decoration::DescriptorSet) => self.set = value,
            Some(Decoration::Binding) => self.binding = value,
            Some(Decoration::NonWritable) => self.non_writable = true,
            Some(Decoration::BufferBlock) => self.buffer_block = true,
            Some(Decoration::Location) => self.location = value,
            Some(Decoration::Component) => self.component = value.unwrap_or(0),
            Some(Decoration::Index) => self.second_source = value != Some(0),
            Some(Decoration::Flat) => self.flat = true,
            Some(Decoration::BuiltIn) => self.built_in = value,
            Some(Decoration::Offset) => self.offset = value,
            Some(Decoration::MatrixStride) => self.matrix_stride = value,
            Some(Decoration::RowMajor) => self.row_major = true,
            Some(Decoration::ArrayStride) => self.array_stride = value,
            _ => {}
        }
    }
}

impl Module {
    pub(super) fn parse(words: &[u32]) -> Result<Self> {
        let &[spirv::MAGIC_NUMBER, version, _, _, _, ref instructions @ ..] = words else {
            return Err(error!(InvalidUsage, "the module has no SPIR-V header"));
        };
        let ([_, major, minor, _], mut module, mut rest) =
            (version.to_be_bytes(), Self::default(), instructions);
        module.needs.version = [major, minor];
        while let Some(&first) = rest.first() {
            let (length, at) = ((first >> 16) as usize, words.len() - rest.len());
            let Some(([_, operands @ ..], after)) = rest.split_at_checked(length) else {
                return Err(error!(
                    InvalidUsage,
                    "the instruction at word {at} takes {length} of {} words",
                    rest.len()
                ));
            };
            if let Some(op) = Op::from_u32(first & 0xffff) {
                module
                    .read(op, operands)
                    .map_err(|error| error.context(format_args!("Op{op:?} at word {at}")))?;
            }
            rest = after;
        }
        ensure!(module.open_function.is_none(), InvalidUsage, "the module ends inside a function");
        Ok(module)
    }

    pub(super) fn decorations(&self, id: Id) -> Decorations {
        self.decorations.get(&id).copied().unwrap_or_default()
    }

    pub(super) fn member(&self, structure: Id, index: u32) -> Decorations {
        self.members.get(&(structure, index)).copied().unwrap_or_default()
    }

    /// Its own, or else its block's. Empty if the module has been stripped.
    pub(super) fn name(&self, variable: &Variable) -> &str {
        let names = [variable.id, variable.pointee].into_iter().filter_map(|id| self.names.get(&id));
        names.map(String::as_str).find(|name| !name.is_empty()).unwrap_or_default()
    }

    pub(super) fn ty(&self, id: Id) -> Option<&Type> {
        self.types.get(&id)
    }

    pub(super) fn shape(&self, id: Id) -> Result<Shape> {
        let shape = self.shapes.get(&id).copied();
        shape.ok_or_else(|| error!(InvalidUsage, "%{id} is not a type of data that has been declared"))
    }

    /// The value of a scalar constant, or the default of a specialisation constant.
    pub(super) fn constant(&self, id: Id) -> Option<u64> {
        self.constants.get(&id).copied()
    }

    fn read(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        match (op, operands) {
            (Op::Capability, &[capability]) => self.needs.capabilities.push(capability),
            (Op::Extension, name) => self.needs.extensions.push(string(name)?.0),
            (Op::Name, &[id, ref name @ ..]) => {
                self.names.insert(id, string(name)?.0.chars().take(NAME).collect());
            }
            (Op::EntryPoint, &[model, function, ref rest @ ..]) => {
                let (name, interface) = string(rest)?;
                let interface = interface.iter().copied().collect();
                self.entry_points.push(EntryPoint { name, model, function, interface });
            }
            (Op::ExecutionMode, &[function, mode, x, y, z]) if mode == ExecutionMode::LocalSize as u32 => {
                self.workgroup_sizes.insert(function, WorkgroupSize::Literals([x, y, z]));
            }
            (Op::ExecutionModeId, &[function, mode, x, y, z])
                if mode == ExecutionMode::LocalSizeId as u32 =>
            {
                self.workgroup_sizes.insert(function, WorkgroupSize::Constants([x, y, z]));
                self.needs.local_size_id = true;
            }
            (Op::Decorate, &[id, decoration, ref values @ ..]) => {
                self.decorations.entry(id).or_default().add(decoration, values);
            }
            (Op::MemberDecorate, &[id, index, decoration, ref values @ ..]) => {
                self.members.entry((id, index)).or_default().add(decoration, values);
            }
            (Op::DecorationGroup, _) => return Err(error!(Unsupported, "decoration groups are not read")),
            (Op::Constant | Op::SpecConstant, &[_, id, low, ref high @ ..]) => {
                self.constants
                    .insert(id, u64::from(high.first().copied().unwrap_or(0)) << 32 | u64::from(low));
            }
            (Op::ConstantComposite | Op::SpecConstantComposite, &[_, id, x, y, z])
                if self.decorations(id).built_in == Some(BuiltIn::WorkgroupSize as u32) =>
            {
                self.workgroup_size_builtin = Some(WorkgroupSize::Constants([x, y, z]));
            }
            (Op::Variable, &[pointer, id, class, ..]) if self.open_function.is_none() => {
                let (Some(&pointee), Some(class)) =
                    (self.pointees.get(&pointer), StorageClass::from_u32(class))
                else {
                    return Err(malformed());
                };
                if class == StorageClass::UniformConstant {
                    self.uses.follow(id);
                }
                self.variables.push(Variable { id, class, pointee });
            }
            (Op::Function, &[_, id, _, _]) if self.open_function.is_none() => self.open_function = Some(id),
            (Op::FunctionEnd, []) => self.functions.extend(self.open_function.take()),
            (Op::Capability | Op::EntryPoint | Op::Decorate | Op::MemberDecorate | Op::Function, _) => {
                return Err(malformed());
            }
            _ if self.open_function.is_some() => {
                self.uses.read(op, operands, |id| self.constants.get(&id).copied());
            }
            (_, &[id, ref rest @ ..]) => self.read_type(op, id, rest),
            _ => {}
        }
        Ok(())
    }

    /// Decorations come before types, and a type after its parts, so each is measured once with no recursion.
    fn read_type(&mut self, op: Op, id: Id, operands: &[u32]) {
        if let Some(ty) = Type::read(op, operands, |id| self.constant(id)) {
            self.types.insert(id, ty);
        }
        let part = |id| self.shapes.get(&id).copied().unwrap_or(Shape::OPAQUE);
        let stride = || self.decorations(id).array_stride;
        let shape = match (op, operands) {
            // Only workgroup memory can hold one, and Vulkan counts it there as 32 bits.
            (Op::TypeBool, []) => Shape::scalar(32),
            (Op::TypeInt | Op::TypeFloat, &[bits, ..]) => Shape::scalar(bits),
            (Op::TypeVector, &[component, count]) => part(component).array(Some(count.into()), None),
            (Op::TypeMatrix, &[column, count]) => part(column).matrix(count),
            (Op::TypeArray, &[element, length]) => part(element).array(self.constant(length), stride()),
            (Op::TypeRuntimeArray, &[element]) => part(element).array(Some(1), stride()),
            (Op::TypeStruct, types) => Shape::structure(
                (0..).zip(types).map(|(index, &member)| (part(member), self.member(id, index))),
            ),
            (Op::TypeForwardPointer, [_]) => Shape::scalar(64),
            (Op::TypePointer, &[_, pointee]) => {
                self.pointees.insert(id, pointee);
                Shape::scalar(64)
            }
            _ => return,
        };
        self.shapes.insert(id, shape);
    }
}

fn malformed() -> Error {
    error!(InvalidUsage, "its operands are malformed")
}

/// A literal string, and the operands that follow it.
fn string(operands: &[u32]) -> Result<(String, &[u32])> {
    let bytes: Vec<u8> =
        operands.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    let rest = operands.get(bytes.len() / 4 + 1..).ok_or_else(malformed)?;
    Ok((String::from_utf8_lossy(&bytes).into_owned(), rest))
}
