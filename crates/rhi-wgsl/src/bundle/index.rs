//! A bundle's index, as it is stored in JSON. These types are the format, so core's own can change without changing it.

use std::fmt::{self, Debug};

use rhi_core::{
    Access, BindingLayout, BindingLocation, ConstantLayout, Format, KernelLayout, ResourceKind,
    ResourceLayout, Result, Scalar, ScalarType, ViewKind, ViewLayout,
};
use serde::{Deserialize, Serialize};

use super::file::damaged;

#[derive(Deserialize, Serialize)]
pub(super) struct Index {
    pub(super) entries: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Entry {
    pub(super) name: String,
    /// The device's features that it needs.
    pub(super) needs: Vec<String>,
    pub(super) layout: Layout,
    pub(super) code: Vec<Code>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Code {
    pub(super) target: String,
    pub(super) direct: Blob,
    /// The variant that [reads its own grid](rhi_core::backend::Extras::grid).
    pub(super) indirect: Option<Blob>,
}

/// Some of the bytes that follow the index.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(super) struct Blob {
    pub(super) offset: usize,
    pub(super) size: usize,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Layout {
    workgroup_size: [u32; 3],
    constants_size: u32,
    /// The name, the offset and the type of each number.
    #[serde(default)]
    constants: Vec<(String, u32, String)>,
    /// If they are all buffers, a dispatch can pass them as a list.
    resources: Vec<Resource>,
}

#[derive(Deserialize, Serialize)]
struct Resource {
    name: String,
    location: [u32; 2],
    count: u32,
    samplers: Vec<[u32; 2]>,
    kind: Kind,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Buffer {
        uniform: bool,
        writes: bool,
        used: bool,
        min_size: u64,
        max_size: u64,
        alignment: u64,
        stride: Option<u64>,
        #[serde(default)]
        scalars: Vec<String>,
    },
    /// Each name is that of a variant of core's. Only a storage image has a format.
    Image {
        view: String,
        scalar: String,
        depth: bool,
        multisampled: bool,
        format: Option<String>,
        writes: bool,
    },
    Sampler {
        compares: bool,
    },
}

fn name(value: impl Debug) -> String {
    format!("{value:?}")
}

fn named<T: Copy + Debug>(all: &[T], wanted: &str) -> Result<T> {
    all.iter()
        .copied()
        .find(|value| name(value) == wanted)
        .ok_or_else(|| damaged(format_args!("nothing is called {wanted:?}")))
}

impl Layout {
    pub(super) fn of(layout: &KernelLayout) -> Self {
        let pair = |location: &BindingLocation| [location.set, location.binding];
        let resource = |it: &ResourceLayout| Resource {
            name: it.name.clone(),
            location: pair(&it.location),
            count: it.count,
            samplers: it.samplers.iter().map(pair).collect(),
            kind: Kind::of(it.kind),
        };
        let &KernelLayout { workgroup_size, constants_size, .. } = layout;
        let constants =
            layout.constants.iter().map(|it| (it.name.clone(), it.offset, name(it.scalar))).collect();
        Self {
            workgroup_size,
            constants_size,
            constants,
            resources: layout.resources.iter().map(resource).collect(),
        }
    }

    pub(super) fn to_core(&self) -> Result<KernelLayout> {
        let location = |&[set, binding]: &[u32; 2]| BindingLocation { set, binding };
        let mut layout = KernelLayout::new(Vec::new(), self.constants_size, self.workgroup_size);
        for (name, offset, scalar) in &self.constants {
            layout.constants.push(ConstantLayout::new(name, *offset, named(ScalarType::ALL, scalar)?));
        }
        for it in &self.resources {
            let mut resource = ResourceLayout::new(location(&it.location), &it.name, it.kind.to_core()?);
            (resource.count, resource.samplers) = (it.count, it.samplers.iter().map(location).collect());
            resource.is_checked_table = resource.is_table();
            layout.resources.push(resource);
        }
        layout.bindings = layout
            .resources
            .iter()
            .map(|it| it.kind.buffer().copied())
            .collect::<Option<_>>()
            .unwrap_or_default();
        Ok(layout)
    }
}

impl Kind {
    fn of(kind: ResourceKind) -> Self {
        let image = |view: &ViewLayout, format: Option<Format>, access: Access| Self::Image {
            view: name(view.kind),
            scalar: name(view.scalar),
            depth: view.depth,
            multisampled: view.multisampled,
            format: format.map(name),
            writes: access != Access::Read,
        };
        match kind {
            ResourceKind::Uniform(it) | ResourceKind::Storage(it) => Self::Buffer {
                uniform: matches!(kind, ResourceKind::Uniform(_)),
                writes: it.access != Access::Read,
                used: it.is_used,
                min_size: it.min_size,
                max_size: it.max_size,
                alignment: it.alignment,
                stride: it.array_stride,
                scalars: it.scalars.iter().map(name).collect(),
            },
            ResourceKind::StorageImage { view, format, access } => image(&view, Some(format), access),
            ResourceKind::Image(view) => image(&view, None, Access::Read),
            _ => Self::Sampler { compares: kind == ResourceKind::Sampler { compares: Some(true) } },
        }
    }

    fn to_core(&self) -> Result<ResourceKind> {
        use ViewKind::*;
        let access = |writes: bool| if writes { Access::ReadWrite } else { Access::Read };
        Ok(match *self {
            Self::Buffer { uniform, writes, used, min_size, max_size, alignment, stride, ref scalars } => {
                let mut it = BindingLayout::new(access(writes));
                (it.is_used, it.min_size, it.max_size, it.alignment, it.array_stride) =
                    (used, min_size, max_size, alignment, stride);
                it.scalars =
                    scalars.iter().map(|scalar| named(ScalarType::ALL, scalar)).collect::<Result<_>>()?;
                if uniform { ResourceKind::Uniform(it) } else { ResourceKind::Storage(it) }
            }
            Self::Image { ref view, ref scalar, depth, multisampled, ref format, writes } => {
                let kind = named(&[D1, D2, D2Array, D3, Cube, CubeArray], view)?;
                let mut view =
                    ViewLayout::new(kind, named(&[Scalar::Float, Scalar::Uint, Scalar::Sint], scalar)?);
                (view.depth, view.multisampled) = (depth, multisampled);
                match format {
                    Some(format) => ResourceKind::StorageImage {
                        view,
                        format: named(Format::ALL, format)?,
                        access: access(writes),
                    },
                    None => ResourceKind::Image(view),
                }
            }
            Self::Sampler { compares } => ResourceKind::Sampler { compares: Some(compares) },
        })
    }
}

/// Displays as `blur, sharpen for spirv, ptx`.
impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.entries.iter().map(|entry| &entry.name[..]));
        let targets = Vec::from_iter(
            self.entries.iter().take(1).flat_map(|entry| &entry.code).map(|code| &code.target[..]),
        );
        write!(f, "{} for {}", names.join(", "), targets.join(", "))
    }
}
