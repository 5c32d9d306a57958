//! What a shader declares about the resources that it binds.

use std::fmt;

use crate::contract::{Access, BindingLayout, Format, Scalar};

/// Where a resource is bound. WGSL calls the set a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BindingLocation {
    /// The number of the [`ResourceSet`](crate::ResourceSet).
    pub set: u32,
    /// The binding in that set.
    pub binding: u32,
}

/// One resource of a kernel or shader, as its code declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResourceLayout {
    /// Where it is bound.
    pub location: BindingLocation,
    /// Its name in the source, for messages. Empty if the code has none.
    pub name: String,
    /// What is bound there.
    pub kind: ResourceKind,
    /// How many are: 1, or the length of an array of images or samplers. It is 0 for an [`ImageTable`](crate::ImageTable).
    pub count: u32,
    /// The code checks its indices into this table. It reads the number of slots from a uniform buffer at this
    /// binding, and finds the images at the next one. An empty slot follows the last.
    pub is_checked_table: bool,
    /// It is a buffer whose [offset](crate::RenderPipelineDesc::dynamic_offset) is given when its set is bound.
    pub is_dynamic: bool,
    /// For a sampled image, the samplers that the code is known to read it through.
    pub samplers: Vec<BindingLocation>,
}

/// What a binding takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResourceKind {
    /// A uniform buffer.
    Uniform(BindingLayout),
    /// A storage buffer.
    Storage(BindingLayout),
    /// An image that is sampled or fetched from.
    Image(ViewLayout),
    /// An image together with its sampler, as GLSL's `sampler2D` is.
    ImageAndSampler(ViewLayout),
    /// An image whose texels are loaded and stored.
    StorageImage {
        /// How the code sees it.
        view: ViewLayout,
        /// The format that it must have.
        format: Format,
        /// Whether the code may store to it.
        access: Access,
    },
    /// A sampler.
    Sampler {
        /// Whether it is a comparison sampler, if the code tells.
        compares: Option<bool>,
    },
}

/// How a shader sees an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ViewLayout {
    /// Its dimensions.
    pub kind: ViewKind,
    /// The numbers that it gives.
    pub scalar: Scalar,
    /// It must have a depth format.
    pub depth: bool,
    /// It has several samples.
    pub multisampled: bool,
}

/// The dimensions that a shader sees an image in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ViewKind {
    /// One layer of a 1D image.
    D1,
    /// Any layers of a 1D image.
    D1Array,
    /// One layer of a 2D image, or one face of a cube.
    D2,
    /// Any layers of a 2D image or of a cube.
    D2Array,
    /// A 3D image.
    D3,
    /// Six layers of a cube.
    Cube,
    /// A multiple of six layers of a cube.
    CubeArray,
}

impl ResourceLayout {
    /// A single resource.
    pub fn new(location: BindingLocation, name: &str, kind: ResourceKind) -> Self {
        let (is_checked_table, is_dynamic, samplers) = Default::default();
        Self { location, name: name.into(), kind, count: 1, is_checked_table, is_dynamic, samplers }
    }

    /// Whether it takes an [`ImageTable`](crate::ImageTable).
    pub fn is_table(&self) -> bool {
        self.count == 0
    }
}

impl ResourceKind {
    /// What the binding asks of a buffer, if it takes one.
    pub fn buffer(&self) -> Option<&BindingLayout> {
        match self {
            Self::Uniform(layout) | Self::Storage(layout) => Some(layout),
            _ => None,
        }
    }

    /// How the binding sees an image, if it takes one.
    pub fn view(&self) -> Option<&ViewLayout> {
        match self {
            Self::Image(view) | Self::ImageAndSampler(view) | Self::StorageImage { view, .. } => Some(view),
            _ => None,
        }
    }
}

impl ViewLayout {
    /// A view of an image with one sample, of any format that gives `scalar`.
    pub const fn new(kind: ViewKind, scalar: Scalar) -> Self {
        Self { kind, scalar, depth: false, multisampled: false }
    }
}

impl fmt::Display for BindingLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "set {}, binding {}", self.set, self.binding)
    }
}

/// Displays as `"albedo" (set 1, binding 0)`.
impl fmt::Display for ResourceLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.as_str() {
            "" => self.location.fmt(f),
            name => write!(f, "{name:?} ({})", self.location),
        }
    }
}
