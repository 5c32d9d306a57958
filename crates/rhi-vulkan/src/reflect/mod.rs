//! Reading the interface of a kernel or shader out of its SPIR-V.
//!
//! Any bytes at all give an interface or an error, in time and memory that grow with their length.
//! Little but declarations is read, so an interface is no proof that the code is valid.

mod module;
mod nesting;
mod resources;
mod shape;
#[cfg(test)]
mod tests;
mod types;
mod uses;
mod varyings;

use std::io::Cursor;

use rhi_core::{Access, ResourceKind, ResourceLayout, Result, ShaderStage, ensure, error};
use spirv::{ExecutionModel, Op, StorageClass};

use self::module::{EntryPoint, Module, Variable, WorkgroupSize};
pub(crate) use self::nesting::nests_deeper;
pub(crate) use self::varyings::Varyings;

/// What an entry point binds, and what it needs of a device.
#[derive(Debug, PartialEq)]
pub(crate) struct Interface {
    /// In ascending order of location. Each buffer takes at least a byte, since a descriptor cannot be empty.
    pub(crate) resources: Vec<ResourceLayout>,
    pub(crate) constants_size: u32,
    pub(crate) needs: ModuleRequirements,
}

/// What a compute entry point has besides.
#[derive(Debug, PartialEq)]
pub(crate) struct Workgroup {
    pub(crate) size: [u32; 3],
    /// The least workgroup memory that its variables can take.
    pub(crate) bytes: u64,
}

/// What a vertex or fragment entry point has besides.
#[derive(Debug, PartialEq)]
pub(crate) struct Linkage {
    pub(crate) stage: ShaderStage,
    pub(crate) inputs: Varyings,
    pub(crate) outputs: Varyings,
}

/// What a module asks of a device.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ModuleRequirements {
    /// Of SPIR-V: major and minor.
    pub(crate) version: [u8; 2],
    pub(crate) capabilities: Vec<u32>,
    pub(crate) extensions: Vec<String>,
    pub(crate) local_size_id: bool,
    /// The stage of a shader that may write to a buffer or an image.
    pub(crate) stores_in: Option<ShaderStage>,
}

#[derive(Clone, Copy)]
pub(crate) struct Instruction<'a> {
    /// `None` if the opcode is not known.
    pub(crate) op: Option<Op>,
    pub(crate) opcode: u32,
    pub(crate) operands: &'a [u32],
}

/// The instructions of a module that has been reflected, which shows that their lengths fit.
pub(crate) fn instructions(words: &[u32]) -> impl Iterator<Item = Instruction<'_>> {
    let mut rest = words.get(5..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (&first, operands) = rest.split_off(..*rest.first()? as usize >> 16)?.split_first()?;
        Some(Instruction { op: Op::from_u32(first & 0xffff), opcode: first & 0xffff, operands })
    })
}

pub(crate) fn execution_model(stage: ShaderStage) -> ExecutionModel {
    if stage == ShaderStage::Vertex { ExecutionModel::Vertex } else { ExecutionModel::Fragment }
}

/// A module's words, in the host's byte order.
pub(crate) fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    ash::util::read_spv(&mut Cursor::new(bytes))
        .map_err(|cause| error!(InvalidUsage, "the {} bytes are not SPIR-V: {cause}", bytes.len()))
}

/// The compute entry point called `name`.
pub(crate) fn kernel(words: &[u32], name: &str) -> Result<(Interface, Workgroup)> {
    let module = Module::parse(words)?;
    let entry = entry_point(&module, name, &[ExecutionModel::GLCompute], "compute")?;
    let mut workgroup = Workgroup { size: workgroup_size(&module, entry)?, bytes: 0 };
    if module.entry_points.len() == 1 || lists_resources(&module) {
        for variable in variables(&module, entry).filter(|shared| shared.class == StorageClass::Workgroup) {
            let size = module.shape(variable.pointee)?.size.unwrap_or(0);
            workgroup.bytes = workgroup.bytes.saturating_add(size);
        }
    }
    Ok((interface(&module, entry)?, workgroup))
}

/// The vertex or fragment entry point called `name`.
pub(crate) fn shader(words: &[u32], name: &str) -> Result<(Interface, Linkage)> {
    let module = Module::parse(words)?;
    let models = [ExecutionModel::Vertex, ExecutionModel::Fragment];
    let entry = entry_point(&module, name, &models, "vertex or fragment")?;
    let stage = if entry.model == ExecutionModel::Vertex as u32 {
        ShaderStage::Vertex
    } else {
        ShaderStage::Fragment
    };
    let inputs = varyings::read(&module, entry, StorageClass::Input)?;
    let outputs = varyings::read(&module, entry, StorageClass::Output)?;
    let mut interface = interface(&module, entry)?;
    let stores = interface.resources.iter().any(|resource| match resource.kind {
        ResourceKind::Storage(buffer) => buffer.access != Access::Read,
        ResourceKind::StorageImage { access, .. } => access != Access::Read,
        _ => false,
    });
    interface.needs.stores_in = stores.then_some(stage);
    Ok((interface, Linkage { stage, inputs, outputs }))
}

fn interface(module: &Module, entry: &EntryPoint) -> Result<Interface> {
    let mut constants_size = 0;
    for variable in variables(module, entry).filter(|variable| variable.class == StorageClass::PushConstant) {
        constants_size = padded_size(module, variable)?.max(constants_size);
    }
    let resources = resources::read(module, variables(module, entry))?;
    Ok(Interface { resources, constants_size, needs: module.needs.clone() })
}

/// An entry point lists the resources that it uses only from SPIR-V 1.4 on.
fn lists_resources(module: &Module) -> bool {
    module.needs.version >= [1, 4]
}

/// A lone entry point gets all that are declared, so that commenting out a line does not renumber its
/// arguments.
fn variables<'m>(module: &'m Module, entry: &'m EntryPoint) -> impl Iterator<Item = &'m Variable> {
    let gets_all = module.entry_points.len() == 1 || !lists_resources(module);
    module.variables.iter().filter(move |variable| gets_all || entry.interface.contains(&variable.id))
}

fn entry_point<'m>(
    module: &'m Module,
    name: &str,
    models: &[ExecutionModel],
    kind: &str,
) -> Result<&'m EntryPoint> {
    let of_kind =
        || module.entry_points.iter().filter(|entry| models.iter().any(|&model| entry.model == model as u32));
    let mut named = of_kind().filter(|entry| entry.name == name);
    let entry = named.next().ok_or_else(|| {
        let names: Vec<_> = of_kind().map(|entry| &entry.name).collect();
        error!(InvalidUsage, "the module has no {kind} entry point {name:?} (it has {names:?})")
    })?;
    ensure!(named.next().is_none(), InvalidUsage, "several {kind} entry points are called {name:?}");
    ensure!(
        module.functions.contains(&entry.function),
        InvalidUsage,
        "the module ends before the code of {name:?}"
    );
    Ok(entry)
}

/// The size with each specialisation constant at its default.
fn workgroup_size(module: &Module, entry: &EntryPoint) -> Result<[u32; 3]> {
    let declared = module.workgroup_size_builtin.as_ref().or(module.workgroup_sizes.get(&entry.function));
    match declared.ok_or_else(|| error!(InvalidUsage, "{:?} declares no workgroup size", entry.name))? {
        WorkgroupSize::Literals(size) => Ok(*size),
        WorkgroupSize::Constants(ids) => {
            match ids.map(|id| module.constant(id).and_then(|n| n.try_into().ok())) {
                [Some(x), Some(y), Some(z)] => Ok([x, y, z]),
                _ => Err(error!(Unsupported, "its workgroup size is computed from specialisation constants")),
            }
        }
    }
}

fn padded_size(module: &Module, constants: &Variable) -> Result<u32> {
    let shape = module.shape(constants.pointee)?;
    let padded = shape.size.and_then(|size| size.checked_next_multiple_of(shape.alignment)?.try_into().ok());
    padded.ok_or_else(|| error!(Unsupported, "its push constants have no size that can be worked out"))
}
