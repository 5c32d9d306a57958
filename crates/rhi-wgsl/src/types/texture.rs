//! The types of textures.

use std::fmt;

use rhi_core::{Format, ViewKind};

use super::Scalar;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Texture {
    pub(crate) kind: ViewKind,
    pub(crate) class: TextureClass,
    pub(crate) is_multisampled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TextureClass {
    Sampled(Scalar),
    Depth,
    /// It is bound as a `texture_2d<f32>`, of which only the first level is read.
    External,
    Storage {
        format: TexelFormat,
        reads: bool,
        writes: bool,
        /// It also reads and writes.
        is_atomic: bool,
    },
}

/// The format of a storage texture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TexelFormat {
    pub(crate) name: &'static str,
    pub(crate) format: Format,
}

impl TexelFormat {
    pub(crate) fn named(name: &str) -> Option<Self> {
        use Format::*;
        macro_rules! alike {
            ($($format:ident)*) => { [$((stringify!($format), $format)),*] };
        }
        let alike = alike! {
            R8Unorm R8Snorm R8Uint R8Sint Rg8Unorm Rg8Snorm Rg8Uint Rg8Sint Rgba8Unorm Rgba8Snorm Rgba8Uint Rgba8Sint
            R16Unorm R16Snorm R16Uint R16Sint R16Float Rg16Unorm Rg16Snorm Rg16Uint Rg16Sint Rg16Float
            Rgba16Unorm Rgba16Snorm Rgba16Uint Rgba16Sint Rgba16Float Rgb10a2Unorm Rgb10a2Uint Bgra8Unorm
            R32Uint R32Sint R32Float Rg32Uint Rg32Sint Rg32Float Rgba32Uint Rgba32Sint Rgba32Float
        };
        let found = alike
            .into_iter()
            .chain([("rg11b10ufloat", Rg11b10Float)])
            .find(|(known, _)| known.to_lowercase() == name);
        found.map(|(name, format)| Self { name, format })
    }
}

impl fmt::Display for TexelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name.to_lowercase())
    }
}

impl Texture {
    /// The type of a texel's components.
    pub(crate) fn scalar(&self) -> Scalar {
        match self.class {
            TextureClass::Sampled(scalar) => scalar,
            TextureClass::Storage { format, .. } => match format.name.to_lowercase() {
                name if name.ends_with("uint") => Scalar::U32,
                name if name.ends_with("sint") => Scalar::I32,
                _ => Scalar::F32,
            },
            _ => Scalar::F32,
        }
    }

    /// The components of its size.
    pub(crate) fn dimensions(&self) -> u32 {
        match self.kind {
            ViewKind::D1 => 1,
            ViewKind::D3 => 3,
            _ => 2,
        }
    }

    pub(crate) fn is_cube(&self) -> bool {
        matches!(self.kind, ViewKind::Cube | ViewKind::CubeArray)
    }

    pub(crate) fn has_layers(&self) -> bool {
        matches!(self.kind, ViewKind::D2Array | ViewKind::CubeArray)
    }

    pub(crate) fn has_levels(&self) -> bool {
        !self.is_multisampled && !self.is_storage()
    }

    pub(crate) fn is_storage(&self) -> bool {
        matches!(self.class, TextureClass::Storage { .. })
    }
}

impl fmt::Display for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = if self.is_cube() { "cube".into() } else { format!("{}d", self.dimensions()) };
        let (before, after) = (
            if self.is_multisampled { "multisampled_" } else { "" },
            if self.has_layers() { "_array" } else { "" },
        );
        match self.class {
            TextureClass::Sampled(scalar) => write!(f, "texture_{before}{shape}{after}<{scalar}>"),
            TextureClass::Depth => write!(f, "texture_depth_{before}{shape}{after}"),
            TextureClass::External => f.write_str("texture_external"),
            TextureClass::Storage { format, reads, writes, is_atomic } => {
                let access = if is_atomic {
                    "atomic"
                } else if !writes {
                    "read"
                } else if reads {
                    "read_write"
                } else {
                    "write"
                };
                write!(f, "texture_storage_{shape}{after}<{format}, {access}>")
            }
        }
    }
}
