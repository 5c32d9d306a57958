//! The fixed-function settings of a render pipeline.

use crate::contract::{CompareOp, Format};

/// How vertices make primitives. In an indexed strip, the largest index starts a new strip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are the description")]
pub enum Topology {
    Points,
    Lines,
    LineStrip,
    #[default]
    Triangles,
    TriangleStrip,
}

/// What is drawn of a triangle. All but `Fill` need [`Features::polygon_modes`](crate::Features).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PolygonMode {
    /// Its inside.
    #[default]
    Fill,
    /// Its edges.
    Line,
    /// Its corners.
    Point,
}

/// Which triangles are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CullMode {
    /// None.
    #[default]
    None,
    /// Those that face the viewer.
    Front,
    /// Those that face away.
    Back,
}

/// The order of a triangle's corners, as they appear in the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are the description")]
pub enum Winding {
    #[default]
    CounterClockwise,
    Clockwise,
}

/// What a fragment's colour (`Src`) or the target's (`Dst`) is multiplied by.
///
/// `Constant` is the pass's [blend constant](crate::RenderPass::set_blend_constant). `Src1` is the fragment
/// shader's second source, `@blend_src(1)` in WGSL, and needs [`Features::dual_source_blending`](crate::Features).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are the description")]
pub enum BlendFactor {
    Zero,
    One,
    Src,
    OneMinusSrc,
    SrcAlpha,
    OneMinusSrcAlpha,
    Dst,
    OneMinusDst,
    DstAlpha,
    OneMinusDstAlpha,
    Constant,
    OneMinusConstant,
    SrcAlphaSaturated,
    Src1,
    OneMinusSrc1,
    Src1Alpha,
    OneMinusSrc1Alpha,
}

/// How the two products are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlendOp {
    /// Their sum.
    Add,
    /// The fragment's less the target's.
    Subtract,
    /// The target's less the fragment's.
    ReverseSubtract,
    /// The lesser of the two colours, with no factors.
    Min,
    /// The greater of the two colours, with no factors.
    Max,
}

/// What becomes of a stencil value.
///
/// `Replace` writes the pass's [reference](crate::RenderPass::set_stencil_reference).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are the description")]
pub enum StencilOp {
    Keep,
    Zero,
    Replace,
    Invert,
    IncrementClamp,
    DecrementClamp,
    IncrementWrap,
    DecrementWrap,
}

/// How a fragment is mixed into a target: the fragment's factor, the operation, and the target's factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Blend {
    /// For red, green and blue.
    pub color: (BlendFactor, BlendOp, BlendFactor),
    /// For alpha.
    pub alpha: (BlendFactor, BlendOp, BlendFactor),
}

impl Blend {
    /// The fragment covers the target as far as its alpha says.
    pub const ALPHA: Self =
        Self::PREMULTIPLIED.color(BlendFactor::SrcAlpha, BlendOp::Add, BlendFactor::OneMinusSrcAlpha);
    /// The same, for a fragment whose colour has been multiplied by its alpha.
    pub const PREMULTIPLIED: Self = Self::new(BlendFactor::One, BlendOp::Add, BlendFactor::OneMinusSrcAlpha);
    /// The sum of the two.
    pub const ADD: Self = Self::new(BlendFactor::One, BlendOp::Add, BlendFactor::One);

    /// The same equation for colour and alpha.
    pub const fn new(src: BlendFactor, op: BlendOp, dst: BlendFactor) -> Self {
        Self { color: (src, op, dst), alpha: (src, op, dst) }
    }

    /// With another equation for colour.
    #[must_use]
    pub const fn color(self, src: BlendFactor, op: BlendOp, dst: BlendFactor) -> Self {
        Self { color: (src, op, dst), ..self }
    }

    /// With another equation for alpha.
    #[must_use]
    pub const fn alpha(self, src: BlendFactor, op: BlendOp, dst: BlendFactor) -> Self {
        Self { alpha: (src, op, dst), ..self }
    }

    pub(crate) fn reads_second_source(&self) -> bool {
        use BlendFactor::{OneMinusSrc1, OneMinusSrc1Alpha, Src1, Src1Alpha};
        [self.color.0, self.color.2, self.alpha.0, self.alpha.2]
            .iter()
            .any(|it| matches!(it, Src1 | OneMinusSrc1 | Src1Alpha | OneMinusSrc1Alpha))
    }

    /// Whether the fragment's alpha goes into the colour.
    pub(crate) fn reads_alpha(&self) -> bool {
        use BlendFactor::{OneMinusSrcAlpha, SrcAlpha, SrcAlphaSaturated};
        [self.color.0, self.color.2]
            .iter()
            .any(|it| matches!(it, SrcAlpha | OneMinusSrcAlpha | SrcAlphaSaturated))
    }
}

/// How a pipeline writes one colour target. A [`Format`] converts to one that replaces every channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct ColorState {
    /// The target's format.
    pub format: Format,
    /// How fragments are mixed in, unless they replace what is there.
    pub blend: Option<Blend>,
    /// Whether each of red, green, blue and alpha is written.
    pub write_mask: [bool; 4],
}

impl ColorState {
    /// Replaces every channel.
    pub const fn new(format: Format) -> Self {
        Self { format, blend: None, write_mask: [true; 4] }
    }

    /// Mixes fragments with what is there.
    pub const fn blend(self, blend: Blend) -> Self {
        Self { blend: Some(blend), ..self }
    }

    /// Writes only some of red, green, blue and alpha.
    pub const fn write_mask(self, write_mask: [bool; 4]) -> Self {
        Self { write_mask, ..self }
    }
}

impl From<Format> for ColorState {
    fn from(format: Format) -> Self {
        Self::new(format)
    }
}

/// What is added to the depth of a triangle's fragments.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DepthBias {
    /// This many of the format's smallest steps.
    pub constant: f32,
    /// This times the triangle's slope.
    pub slope: f32,
}

/// The stencil test of one side of the triangles. Points and lines count as facing the viewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct StencilState {
    /// Tests the pass's reference against the stored value.
    pub compare: CompareOp,
    /// What is done if that fails.
    pub fail: StencilOp,
    /// What is done if that passes and the depth test fails.
    pub depth_fail: StencilOp,
    /// What is done if both pass.
    pub pass: StencilOp,
    /// The bits that are compared.
    pub read_mask: u8,
    /// The bits that are written.
    pub write_mask: u8,
}

impl StencilState {
    /// Does `pass` where both tests pass, and keeps the value elsewhere.
    pub const fn new(compare: CompareOp, pass: StencilOp) -> Self {
        Self {
            compare,
            fail: StencilOp::Keep,
            depth_fail: StencilOp::Keep,
            pass,
            read_mask: 255,
            write_mask: 255,
        }
    }

    /// What is done where the stencil test fails.
    pub const fn fail(self, fail: StencilOp) -> Self {
        Self { fail, ..self }
    }

    /// What is done where only the depth test fails.
    pub const fn depth_fail(self, depth_fail: StencilOp) -> Self {
        Self { depth_fail, ..self }
    }

    /// The bits that are compared, and those that are written.
    pub const fn masks(self, read_mask: u8, write_mask: u8) -> Self {
        Self { read_mask, write_mask, ..self }
    }
}

/// How a pipeline uses the depth target.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct DepthState {
    /// The target's format.
    pub format: Format,
    /// Tests a fragment's depth against the stored one.
    pub compare: CompareOp,
    /// Fragments that pass store their depth.
    pub write: bool,
    /// What is added to their depth first.
    pub bias: DepthBias,
    /// The stencil tests of the front and of the back.
    pub stencil: Option<[StencilState; 2]>,
}

impl DepthState {
    /// Keeps the fragments that pass `compare`, and stores their depth.
    pub fn new(format: Format, compare: CompareOp) -> Self {
        Self { format, compare, write: true, bias: DepthBias::default(), stencil: None }
    }

    /// Tests the depth, and leaves it as it is.
    pub const fn read_only(self) -> Self {
        Self { write: false, ..self }
    }

    /// Adds `constant` of the format's smallest steps, and `slope` times the triangle's slope.
    pub const fn bias(self, constant: f32, slope: f32) -> Self {
        Self { bias: DepthBias { constant, slope }, ..self }
    }

    /// Tests the stencil too, which the format must have.
    pub const fn stencil(self, front: StencilState, back: StencilState) -> Self {
        Self { stencil: Some([front, back]), ..self }
    }

    /// Whether a draw can change the depth, and whether it can change the stencil.
    pub(crate) fn writes(&self) -> [bool; 2] {
        let changes = |side: &StencilState| {
            side.write_mask != 0 && [side.fail, side.depth_fail, side.pass] != [StencilOp::Keep; 3]
        };
        [self.write && self.format.has_depth(), self.stencil.iter().flatten().any(changes)]
    }
}

/// One input of a vertex shader, as a buffer holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VertexAttribute {
    /// The shader's location.
    pub location: u32,
    /// How it is stored.
    pub format: Format,
    /// Its first byte in the element.
    pub offset: u32,
}

/// The elements of one vertex buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct VertexLayout {
    /// Bytes from one element to the next: a multiple of 4. With 0, all read the first.
    pub stride: u32,
    /// There is an element for each instance, and not for each vertex.
    pub per_instance: bool,
    /// What an element holds.
    pub attributes: Vec<VertexAttribute>,
}

impl VertexLayout {
    /// An element of `stride` bytes for each vertex.
    pub const fn per_vertex(stride: u32) -> Self {
        Self { stride, per_instance: false, attributes: Vec::new() }
    }

    /// An element of `stride` bytes for each instance.
    pub const fn per_instance(stride: u32) -> Self {
        Self { stride, per_instance: true, attributes: Vec::new() }
    }

    /// Feeds the shader's `location` from the bytes at `offset`, a multiple of their size or of 4.
    pub fn attribute(mut self, location: u32, format: Format, offset: u32) -> Self {
        self.attributes.push(VertexAttribute { location, format, offset });
        self
    }

    /// The bytes of an element that are read.
    pub(crate) fn reach(&self) -> u64 {
        let end = |attribute: &VertexAttribute| {
            u64::from(attribute.offset) + u64::from(attribute.format.block_size())
        };
        self.attributes.iter().map(end).max().unwrap_or(0)
    }
}

/// A pipeline's settings, which suit its shaders and its device. [`RenderPipelineDesc`](crate::RenderPipelineDesc) describes each.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "they are those of the builder")]
pub struct RasterState {
    pub vertex_buffers: Vec<VertexLayout>,
    pub topology: Topology,
    pub polygon_mode: PolygonMode,
    pub cull: CullMode,
    pub front: Winding,
    pub colors: Vec<ColorState>,
    pub depth: Option<DepthState>,
    pub samples: u32,
    pub alpha_to_coverage: bool,
    pub clamp_depth: bool,
}

impl Default for RasterState {
    fn default() -> Self {
        let (vertex_buffers, topology, polygon_mode, cull, front, colors, depth) = Default::default();
        Self {
            vertex_buffers,
            topology,
            polygon_mode,
            cull,
            front,
            colors,
            depth,
            samples: 1,
            alpha_to_coverage: false,
            clamp_depth: false,
        }
    }
}

/// The size of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IndexFormat {
    /// `u16`.
    U16,
    /// `u32`.
    U32,
}
