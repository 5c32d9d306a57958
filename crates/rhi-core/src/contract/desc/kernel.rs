//! What a kernel or a shader declares about its arguments.

use std::fmt;

use crate::base::{Result, Use};
use crate::contract::{BASE_ALIGNMENT, ConstantLayout, Limits, ResourceLayout, Scalar, ScalarTypes};

/// What a kernel may do to a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// It only reads.
    Read,
    /// It may read and write.
    ReadWrite,
}

/// What a kernel expects of one of its buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BindingLayout {
    /// Whether the kernel may write to it.
    pub access: Access,
    /// The fewest bytes that may be bound.
    pub min_size: u64,
    /// The most bytes that may be bound, where that is less than the device's limit.
    pub max_size: u64,
    /// The bound length is a multiple of this.
    pub element_size: u64,
    /// The bound offset is a multiple of this, and of the device's binding alignment.
    pub alignment: u64,
    /// If it is an array, or a structure that ends with a runtime array, the bytes from one element to the next. Only WGSL tells this.
    pub array_stride: Option<u64>,
    /// The types of the numbers that it holds. Only WGSL tells this, and otherwise the set is empty.
    pub scalars: ScalarTypes,
    /// Whether the kernel uses it. If not, it counts as neither read nor written, and may be left out.
    pub is_used: bool,
}

impl BindingLayout {
    /// A binding that takes any slice.
    pub const fn new(access: Access) -> Self {
        Self {
            access,
            min_size: 0,
            max_size: u64::MAX,
            element_size: 1,
            alignment: 1,
            array_stride: None,
            scalars: ScalarTypes::NONE,
            is_used: true,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (alignment, max) = (self.alignment, BASE_ALIGNMENT);
        ensure!(self.element_size > 0, InvalidUsage, "it has elements of no size");
        ensure!(
            alignment.is_power_of_two() && alignment <= max,
            InvalidUsage,
            "it asks for the alignment {alignment}, which is no power of two up to {max}"
        );
        Ok(())
    }
}

/// A kernel's arguments: an ordered list of buffers, then a block of constants.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelLayout {
    /// One entry for each buffer of a dispatch, which passes either all or only those that are used. Empty if the kernel binds more than single buffers,
    /// and so takes only [resource sets](crate::Dispatch::resources).
    pub bindings: Vec<BindingLayout>,
    /// What its code binds, in ascending order of location: one entry for each of `bindings`, if there are any.
    /// Empty if the code has no locations. Buffer `i` then counts as binding `i` of set 0.
    pub resources: Vec<ResourceLayout>,
    /// The exact length of a dispatch's constants.
    pub constants_size: u32,
    /// Each number of the constants, in ascending order of offset. Only WGSL tells this.
    pub constants: Vec<ConstantLayout>,
    /// Invocations in one workgroup.
    pub workgroup_size: [u32; 3],
    /// If a dispatch may choose another workgroup size, the most invocations that it may have.
    pub max_invocations: Option<u32>,
    /// Bytes of workgroup memory that are sized at dispatch, unless the dispatch says otherwise.
    pub workgroup_memory: u32,
    /// The most such bytes that a dispatch may ask for.
    pub max_workgroup_memory: u32,
}

impl KernelLayout {
    /// A layout whose workgroup size is fixed, and that has no workgroup memory to size.
    pub fn new(bindings: Vec<BindingLayout>, constants_size: u32, workgroup_size: [u32; 3]) -> Self {
        Self {
            bindings,
            resources: Vec::new(),
            constants_size,
            constants: Vec::new(),
            workgroup_size,
            max_invocations: None,
            workgroup_memory: 0,
            max_workgroup_memory: 0,
        }
    }

    /// Whether a dispatch passes [resource sets](crate::Dispatch::resources), and cannot pass a list of buffers.
    pub fn takes_sets(&self) -> bool {
        self.bindings.is_empty() && !self.resources.is_empty()
    }

    pub(crate) fn check_launch(&self, limits: &Limits, size: [u32; 3], workgroup_memory: u32) -> Result<()> {
        let (own, max_shared) = (self.workgroup_size, self.max_workgroup_memory);
        let invocations = self.max_invocations.unwrap_or(u32::MAX).min(limits.max_workgroup_invocations);
        ensure!(
            size == own || self.max_invocations.is_some(),
            InvalidUsage,
            "its workgroup size is fixed at {own:?}, not {size:?}"
        );
        ensure!(
            size.iter().zip(limits.max_workgroup_size).all(|(n, max)| (1..=max).contains(n)),
            InvalidUsage,
            "the workgroup size {size:?} lies outside 1 to the limit max_workgroup_size ({:?})",
            limits.max_workgroup_size
        );
        ensure!(
            size.iter().map(|&n| u128::from(n)).product::<u128>() <= invocations.into(),
            InvalidUsage,
            "the workgroup size {size:?} exceeds the limit max_workgroup_invocations ({})",
            invocations
        );
        ensure!(
            workgroup_memory <= max_shared,
            InvalidUsage,
            "{workgroup_memory} bytes exceed its max_workgroup_memory ({max_shared})"
        );
        Ok(())
    }
}

/// The part of a render pipeline that a shader runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ShaderStage {
    /// Once for each vertex.
    Vertex,
    /// Once for each fragment.
    Fragment,
}

/// An input or output of a shader that takes one location. A matrix or an array is one of these for
/// each location that it covers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Varying {
    /// Its location.
    pub location: u32,
    /// Its name in the source, for messages. Empty if the code has none.
    pub name: String,
    /// The kind of its components.
    pub scalar: Scalar,
    /// The bits of each component.
    pub bits: u32,
    /// How many components it has.
    pub components: u32,
    /// It is declared flat, and so is not interpolated between the stages.
    pub is_flat: bool,
}

/// What a shader takes and gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShaderLayout {
    /// Where it runs.
    pub stage: ShaderStage,
    /// What it binds, in ascending order of location.
    pub resources: Vec<ResourceLayout>,
    /// The bytes of its constants.
    pub constants_size: u32,
    /// Its inputs, built-in ones aside.
    pub inputs: Vec<Varying>,
    /// Its outputs, built-in ones aside.
    pub outputs: Vec<Varying>,
    /// A fragment shader's second colour for location 0, which only blending reads.
    pub second_source: Option<Varying>,
    /// It gives a point's size, and so can draw points.
    pub point_size: bool,
}

impl Varying {
    /// A vector of 32-bit components.
    pub fn new(location: u32, name: &str, scalar: Scalar, components: u32) -> Self {
        Self { location, name: name.into(), scalar, bits: 32, components, is_flat: false }
    }
}

/// Displays as `"normal" (location 1)`.
impl fmt::Display for Varying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.as_str() {
            "" => write!(f, "location {}", self.location),
            name => write!(f, "{name:?} (location {})", self.location),
        }
    }
}

impl ShaderLayout {
    /// A shader that takes and gives nothing.
    pub fn new(stage: ShaderStage) -> Self {
        let (resources, inputs, outputs) = Default::default();
        Self { stage, resources, constants_size: 0, inputs, outputs, second_source: None, point_size: false }
    }
}

impl From<Access> for Use {
    fn from(access: Access) -> Self {
        match access {
            Access::Read => Self::Read,
            Access::ReadWrite => Self::Modify,
        }
    }
}
