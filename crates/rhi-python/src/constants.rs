//! Laying Python's numbers out as a kernel's constants.

use crossrhi::reflect::{ConstantLayout, KernelLayout, ScalarType};
use half::f16;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyString};
use smallvec::{SmallVec, smallvec};

use crate::error::{DTypeError, InvalidUsageError, require};

pub(crate) type Constants = SmallVec<[u8; 128]>;

/// Sequences lie inside each other at most this deep, so that one which holds itself is an error.
const MAX_DEPTH: usize = 32;

/// `value` is a number, a sequence of the numbers in their order, a dict of a structure's members, or the bytes themselves.
pub(crate) fn pack(layout: &KernelLayout, value: Option<&Bound<'_, PyAny>>) -> PyResult<Constants> {
    let Some(value) = value else {
        require!(
            layout.constants_size == 0,
            InvalidUsageError,
            "the kernel needs `constants`: {}",
            names(&layout.constants)
        );
        return Ok(Constants::new());
    };
    if let Ok(bytes) = value.cast::<PyBytes>() {
        return Ok(bytes.as_bytes().into());
    }
    let mut bytes = smallvec![0; layout.constants_size as usize];
    let variable =
        layout.constants.first().map_or(0, |first| first.name.find(['.', '[']).unwrap_or(first.name.len()));
    write_all(&mut bytes, &layout.constants, variable, value).map(|()| bytes)
}

fn names(numbers: &[ConstantLayout]) -> String {
    format!("({})", Vec::from_iter(numbers.iter().map(|it| format!("{}: {}", it.name, it.scalar))).join(", "))
}

/// Writes all of `numbers`, whose names share their first `prefix` bytes.
fn write_all(
    bytes: &mut [u8],
    numbers: &[ConstantLayout],
    prefix: usize,
    value: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let Ok(members) = value.cast::<PyDict>() else {
        let left = write_some(bytes, numbers, value, 0)?;
        require!(left.is_empty(), InvalidUsageError, "the constants lack {}", names(left));
        return Ok(());
    };
    let mut used = 0;
    for group in numbers.chunk_by(|a, b| member(a, prefix) == member(b, prefix)) {
        let found =
            member(&group[0], prefix).map(|name| members.get_item(name).map(|value| Some(name).zip(value)));
        let (name, value) = found
            .transpose()?
            .flatten()
            .ok_or_else(|| InvalidUsageError::new_err(format!("the constants lack {}", names(group))))?;
        write_all(bytes, group, prefix + 1 + name.len(), &value)?;
        used += 1;
    }
    require!(
        used == members.len(),
        InvalidUsageError,
        "the constants {members} have more members than {}",
        names(numbers)
    );
    Ok(())
}

fn member(number: &ConstantLayout, prefix: usize) -> Option<&str> {
    number.name.get(prefix..)?.strip_prefix('.')?.split(['.', '[']).next()
}

/// Writes the first of `numbers`, and returns the rest.
fn write_some<'a>(
    bytes: &mut [u8],
    numbers: &'a [ConstantLayout],
    value: &Bound<'_, PyAny>,
    depth: usize,
) -> PyResult<&'a [ConstantLayout]> {
    let is_leaf = value.is_instance_of::<PyFloat>()
        || value.is_instance_of::<PyInt>()
        || value.is_instance_of::<PyString>();
    if let Some(mut parts) = (!is_leaf && depth < MAX_DEPTH).then(|| value.try_iter().ok()).flatten() {
        return parts.try_fold(numbers, |left, part| write_some(bytes, left, &part?, depth + 1));
    }
    let Some((number, left)) = numbers.split_first() else {
        return Err(InvalidUsageError::new_err(format!("the kernel has no constant left for {value:?}")));
    };
    let place = &mut bytes[number.offset as usize..][..number.scalar.size() as usize];
    write(place, number.scalar, value).map(|()| left).ok_or_else(|| {
        DTypeError::new_err(format!(
            "the constant `{}` is {}, which cannot hold {value:?}",
            number.name, number.scalar
        ))
    })
}

fn write(place: &mut [u8], scalar: ScalarType, value: &Bound<'_, PyAny>) -> Option<()> {
    let float =
        |max: f64| value.extract::<f64>().ok().filter(|float| !float.is_finite() || float.abs() <= max);
    match scalar {
        ScalarType::I32 => place.copy_from_slice(&value.extract::<i32>().ok()?.to_ne_bytes()),
        ScalarType::U32 => place.copy_from_slice(&value.extract::<u32>().ok()?.to_ne_bytes()),
        ScalarType::I64 => place.copy_from_slice(&value.extract::<i64>().ok()?.to_ne_bytes()),
        ScalarType::U64 => place.copy_from_slice(&value.extract::<u64>().ok()?.to_ne_bytes()),
        ScalarType::F16 => place.copy_from_slice(&f16::from_f64(float(f16::MAX.into())?).to_ne_bytes()),
        ScalarType::F32 => place.copy_from_slice(&(float(f32::MAX.into())? as f32).to_ne_bytes()),
        ScalarType::F64 => place.copy_from_slice(&float(f64::MAX)?.to_ne_bytes()),
        _ => return None,
    }
    Some(())
}
