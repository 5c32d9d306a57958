//! How many bytes a SPIR-V type takes.

use super::module::Decorations;

/// A type, as far as its layout goes.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// Up to the end of its last part, with one element for a runtime array. Parts that have no offset or
    /// stride count as packed. `None` if a length is computed, or the size overflows.
    pub(super) size: Option<u64>,
    /// The size of its largest scalar, which is how C would align it.
    pub(super) alignment: u64,
    pub(super) is_struct: bool,
    /// It is a structure, and all of its members are `NonWritable`.
    pub(super) read_only: bool,
    /// The columns and the rows of a matrix, whose stride only the structure around it knows.
    matrix: Option<[u64; 2]>,
}

impl Shape {
    /// A type with no size, such as an image.
    pub(super) const OPAQUE: Self =
        Self { size: None, alignment: 1, is_struct: false, read_only: false, matrix: None };

    pub(super) fn scalar(bits: u32) -> Self {
        let size = u64::from(bits / 8).max(1);
        Self { size: Some(size), alignment: size, ..Self::OPAQUE }
    }

    /// `count` of these, each `stride` bytes long or else packed.
    pub(super) fn array(self, count: Option<u64>, stride: Option<u32>) -> Self {
        let size =
            stride.map(u64::from).or(self.size).zip(count).and_then(|(each, count)| each.checked_mul(count));
        Self { size, alignment: self.alignment, ..Self::OPAQUE }
    }

    /// A matrix with `columns` of this vector.
    pub(super) fn matrix(self, columns: u32) -> Self {
        let matrix = self.size.map(|size| [columns.into(), size / self.alignment]);
        Self { matrix, ..self.array(Some(columns.into()), None) }
    }

    pub(super) fn structure(members: impl Iterator<Item = (Self, Decorations)>) -> Self {
        let mut whole = Self { size: Some(0), is_struct: true, read_only: true, ..Self::OPAQUE };
        for (shape, member) in members {
            whole.size = whole.size.and_then(|so_far| {
                let end = member.offset.map_or(so_far, u64::from).checked_add(shape.size_as(member)?)?;
                Some(end.max(so_far))
            });
            whole.alignment = whole.alignment.max(shape.alignment);
            whole.read_only &= member.non_writable;
        }
        whole
    }

    fn size_as(self, member: Decorations) -> Option<u64> {
        match self.matrix.zip(member.matrix_stride) {
            Some(([columns, rows], stride)) => {
                if member.row_major { rows } else { columns }.checked_mul(stride.into())
            }
            None => self.size,
        }
    }
}
