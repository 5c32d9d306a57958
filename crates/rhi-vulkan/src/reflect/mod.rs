//! Reading a kernel's interface out of its SPIR-V.
//!
//! Any bytes at all give an interface or an error, in time and memory that grow with their length.
//! Only declarations are read, so an interface is no proof that the code is valid.

mod module;
mod shape;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::Cursor;

use rhi_core::{Access, KernelLayout, Result, ensure, error};
use spirv::StorageClass;

use self::module::{EntryPoint, Module, Variable, WorkgroupSize};

/// What a compute entry point takes, and what it needs of a device.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Interface {
    /// In ascending order of binding.
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) constants_size: u32,
    pub(crate) workgroup_size: [u32; 3],
    /// The least workgroup memory that its variables can take.
    pub(crate) workgroup_bytes: u64,
    pub(crate) needs: Needs,
}

/// A binding of set 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Buffer {
    pub(crate) binding: u32,
    /// A uniform buffer, and not a storage buffer.
    pub(crate) uniform: bool,
    pub(crate) access: Access,
    /// At least 1, since a descriptor cannot be empty.
    pub(crate) min_size: u64,
}

/// What a module asks of a device.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Needs {
    /// Of SPIR-V: major and minor.
    pub(crate) version: [u8; 2],
    pub(crate) capabilities: Vec<u32>,
    pub(crate) extensions: Vec<String>,
    pub(crate) local_size_id: bool,
}

impl Interface {
    /// Makes room for all of `layout`, whose buffer `i` is binding `i`. A module may leave out what it does not use.
    pub(crate) fn widen(&mut self, layout: &KernelLayout) -> Result<()> {
        let count = layout.bindings.len() as u32;
        if let Some(Buffer { binding, .. }) = self.buffers.iter().find(|buffer| buffer.binding >= count) {
            return Err(error!(
                InvalidUsage,
                "it has the binding {binding}, and its layout has {count} buffers"
            ));
        }
        let declared = |binding: u32| {
            let unused = Buffer { binding, uniform: false, access: Access::Read, min_size: 1 };
            self.buffers.iter().copied().find(|buffer| buffer.binding == binding).unwrap_or(unused)
        };
        self.buffers = (0..count).map(declared).collect();
        self.constants_size = self.constants_size.max(layout.constants_size);
        Ok(())
    }
}

/// A module's words, in the host's byte order.
pub(crate) fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    ash::util::read_spv(&mut Cursor::new(bytes))
        .map_err(|cause| error!(InvalidUsage, "the {} bytes are not SPIR-V: {cause}", bytes.len()))
}

/// The interface of the compute entry point called `name`.
pub(crate) fn interface(words: &[u32], name: &str) -> Result<Interface> {
    let module = Module::parse(words)?;
    let entry = entry_point(&module, name)?;
    // An entry point lists the resources that it uses only from SPIR-V 1.4 on. A lone one gets all that
    // are declared in any version, so that commenting out a line does not renumber its arguments.
    let gets_all = module.entry_points.len() == 1 || module.needs.version < [1, 4];
    let mut interface = Interface { workgroup_size: workgroup_size(&module, entry)?, ..Interface::default() };
    let mut buffers = BTreeMap::new();
    for variable in
        module.variables.iter().filter(|variable| gets_all || entry.interface.contains(&variable.id))
    {
        match variable.class {
            StorageClass::StorageBuffer | StorageClass::Uniform => {
                add_buffer(&mut buffers, buffer(&module, variable)?)?
            }
            StorageClass::PushConstant => {
                interface.constants_size = interface.constants_size.max(constants_size(&module, variable)?);
            }
            StorageClass::Workgroup if module.entry_points.len() == 1 || !gets_all => {
                let size = module.shape(variable.pointee)?.size.unwrap_or(0);
                interface.workgroup_bytes = interface.workgroup_bytes.saturating_add(size);
            }
            StorageClass::UniformConstant => {
                return Err(error!(
                    Unsupported,
                    "it binds an image or a sampler, and a kernel takes only buffers"
                ));
            }
            _ => {}
        }
    }
    Ok(Interface { buffers: buffers.into_values().collect(), needs: module.needs, ..interface })
}

fn entry_point<'m>(module: &'m Module, name: &str) -> Result<&'m EntryPoint> {
    let compute = || module.entry_points.iter().filter(|entry| entry.is_compute);
    let entry = compute().find(|entry| entry.name == name).ok_or_else(|| {
        let names: Vec<_> = compute().map(|entry| &entry.name).collect();
        error!(InvalidUsage, "the module has no compute entry point {name:?} (it has {names:?})")
    })?;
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

fn buffer(module: &Module, variable: &Variable) -> Result<Buffer> {
    let (own, of_type) = (module.decorations(variable.id), module.decorations(variable.pointee));
    let (Some(set), Some(binding)) = (own.set, own.binding) else {
        return Err(error!(InvalidUsage, "the buffer %{} has no set and binding", variable.id));
    };
    ensure!(set == 0, Unsupported, "it has a buffer in set {set}, and a kernel's buffers are all in set 0");
    let shape = module.shape(variable.pointee)?;
    ensure!(
        shape.is_struct,
        Unsupported,
        "binding {binding} is an array of buffers, and must be a single one"
    );
    let size = shape
        .size
        .ok_or_else(|| error!(Unsupported, "binding {binding} has no size that can be worked out"))?;
    // Before SPIR-V 1.3, a storage buffer was a uniform whose type is a `BufferBlock`.
    let uniform = variable.class == StorageClass::Uniform && !of_type.buffer_block;
    let access =
        if uniform || own.non_writable || shape.read_only { Access::Read } else { Access::ReadWrite };
    Ok(Buffer { binding, uniform, access, min_size: size.max(1) })
}

/// Several variables may view one binding as different types. It then has to suit them all.
fn add_buffer(buffers: &mut BTreeMap<u32, Buffer>, new: Buffer) -> Result<()> {
    let known = buffers.entry(new.binding).or_insert(new);
    ensure!(known.uniform == new.uniform, Unsupported, "binding {} is both uniform and storage", new.binding);
    known.min_size = known.min_size.max(new.min_size);
    if new.access != Access::Read {
        known.access = new.access;
    }
    Ok(())
}

fn constants_size(module: &Module, variable: &Variable) -> Result<u32> {
    let shape = module.shape(variable.pointee)?;
    let padded = shape.size.and_then(|size| size.checked_next_multiple_of(shape.alignment)?.try_into().ok());
    padded.ok_or_else(|| error!(Unsupported, "its push constants have no size that can be worked out"))
}
