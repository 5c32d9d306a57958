//! The types of the numbers in a kernel's buffers and constants.

use std::fmt;

/// The type of one number in memory. It displays as its name in WGSL, such as `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are the description")]
pub enum ScalarType {
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

impl ScalarType {
    /// Every type.
    pub const ALL: &[Self] = &[Self::I32, Self::U32, Self::I64, Self::U64, Self::F16, Self::F32, Self::F64];

    /// The size in bytes.
    pub const fn size(self) -> u32 {
        match self {
            Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A set of [`ScalarType`]s. It displays as `u32 and f32`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ScalarTypes(u8);

impl ScalarTypes {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// Whether each type of `others` is in this set too.
    pub const fn includes(self, others: Self) -> bool {
        others.0 & !self.0 == 0
    }

    /// The types, in the order of [`ScalarType::ALL`].
    pub fn iter(self) -> impl Iterator<Item = ScalarType> {
        ScalarType::ALL.iter().copied().filter(move |&scalar| self.0 >> scalar as u8 & 1 == 1)
    }
}

impl FromIterator<ScalarType> for ScalarTypes {
    fn from_iter<I: IntoIterator<Item = ScalarType>>(scalars: I) -> Self {
        Self(scalars.into_iter().fold(0, |bits, scalar| bits | 1 << scalar as u8))
    }
}

impl fmt::Debug for ScalarTypes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl fmt::Display for ScalarTypes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.iter().map(|scalar| scalar.to_string())).join(" and "))
    }
}

/// One number among a kernel's constants.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConstantLayout {
    /// Its place in the source, such as `params.size[1]`.
    pub name: String,
    /// Its first byte in the block of constants.
    pub offset: u32,
    /// Its type.
    pub scalar: ScalarType,
}

impl ConstantLayout {
    /// A number of this type at this byte.
    pub fn new(name: &str, offset: u32, scalar: ScalarType) -> Self {
        Self { name: name.into(), offset, scalar }
    }
}
