//! An array's element type and shape, and whether they fit a kernel's binding.

use std::fmt;
use std::sync::Arc;

use crossrhi::reflect::{BindingLayout, ScalarType, ScalarTypes};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::error::{InvalidUsageError, require};
use crate::host;

/// A NumPy dtype in the host's byte order, and what is needed of it where the GIL is not held.
pub(crate) struct DType {
    pub(crate) object: Py<PyAny>,
    name: String,
    pub(crate) size: u64,
    /// NumPy's letter, such as `f`. That of a structure is `V`.
    pub(crate) kind: char,
    /// The numbers in an element, if WGSL has them all. A complex number is two floats.
    scalars: Option<ScalarTypes>,
}

impl DType {
    /// Takes whatever `numpy.dtype` does.
    pub(crate) fn new(dtype: &Bound<'_, PyAny>) -> PyResult<Arc<Self>> {
        let (object, name, size, kind, numbers): (_, _, _, _, Vec<String>) =
            host::call(dtype.py(), "describe", (dtype,))?.extract()?;
        let scalar =
            |name: &String| ScalarType::ALL.iter().copied().find(|scalar| scalar.to_string() == *name);
        Ok(Arc::new(Self { object, name, size, kind, scalars: numbers.iter().map(scalar).collect() }))
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A shape as Python gives it: one length, or several.
#[derive(FromPyObject)]
pub(crate) enum Shape {
    #[pyo3(annotation = "int")]
    One(i64),
    #[pyo3(annotation = "Sequence[int]")]
    Several(Vec<i64>),
}

impl From<Shape> for Vec<i64> {
    fn from(shape: Shape) -> Self {
        match shape {
            Shape::One(length) => vec![length],
            Shape::Several(lengths) => lengths,
        }
    }
}

/// Elements in C's order, with no gaps.
#[derive(Clone)]
pub(crate) struct ArrayType {
    pub(crate) dtype: Arc<DType>,
    pub(crate) lengths: Vec<i64>,
    /// The size in bytes.
    pub(crate) size: u64,
}

impl ArrayType {
    pub(crate) fn new(lengths: Vec<i64>, dtype: Arc<DType>) -> PyResult<Self> {
        require!(
            lengths.iter().all(|&length| length >= 0),
            InvalidUsageError,
            "the shape {lengths:?} has a negative length"
        );
        // With this, the strides of an empty array fit too.
        let bound =
            lengths.iter().try_fold(dtype.size as i64, |size, &length| size.checked_mul(length.max(1)));
        require!(
            bound.is_some(),
            InvalidUsageError,
            "the shape {lengths:?} of {dtype} exceeds the address space"
        );
        Ok(Self { size: lengths.iter().product::<i64>() as u64 * dtype.size, dtype, lengths })
    }

    pub(crate) fn of(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::new(array.getattr("shape")?.extract()?, DType::new(&array.getattr("dtype")?)?)
    }

    pub(crate) fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.lengths)
    }

    /// The elements from one index of each axis to the next.
    pub(crate) fn strides(&self) -> Vec<i64> {
        (1..=self.lengths.len())
            .map(|axis| self.lengths[axis..].iter().map(|&length| length.max(1)).product())
            .collect()
    }

    /// Why the kernel would read other numbers than the array holds, if it would.
    pub(crate) fn misfit(&self, binding: &BindingLayout) -> Option<String> {
        let (dtype, wanted) = (&self.dtype, binding.scalars);
        if wanted != ScalarTypes::NONE && !dtype.scalars.is_some_and(|ours| wanted.includes(ours)) {
            return Some(format!(
                "holds {wanted}, but the array's dtype is {dtype}; convert it, or reinterpret its bytes with `view`"
            ));
        }
        // A structure, a row of a table or a matrix in a stack must be whole elements of the binding's array.
        let stride = binding.array_stride?;
        let mut part = dtype.size;
        let mut axes = self.lengths.iter().skip(1).rev().filter(|_| self.size > 0);
        while part < stride && stride.is_multiple_of(part) && dtype.kind != 'V' {
            part *= *axes.next()? as u64;
        }
        (!part.is_multiple_of(stride)).then(|| {
            format!("has elements of {stride} bytes, but those of the array ({self}) have {part}; a vec3 takes the room of a vec4")
        })
    }
}

/// Displays as `shape=(2, 3), dtype=float32`.
impl fmt::Display for ArrayType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths = Vec::from_iter(self.lengths.iter().map(i64::to_string)).join(", ");
        write!(f, "shape=({lengths}{}), dtype={}", if self.lengths.len() == 1 { "," } else { "" }, self.dtype)
    }
}
