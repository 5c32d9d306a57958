//! Kernels, and checking the arguments of a dispatch.

use std::collections::BTreeMap;

use crossrhi::{Access, CompileDesc};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use crate::array::Array;
use crate::constants;
use crate::error::{DTypeError, InvalidUsageError, UnsupportedError, exception, require};
use crate::fence::Fence;
use crate::storage::ordered;
use crate::waiting::blocking;

pub(crate) fn with_options<'a>(
    wgsl: &'a str,
    label: Option<&'a str>,
    overrides: &'a Option<BTreeMap<String, f64>>,
) -> CompileDesc<'a> {
    let desc = label.into_iter().fold(CompileDesc::new(wgsl), CompileDesc::label);
    overrides.iter().flatten().fold(desc, |desc, (name, &value)| desc.override_value(name, value))
}

#[pyfunction]
#[pyo3(signature = (wgsl, targets = None, *, label = None, overrides = None))]
pub(crate) fn bundle(
    py: Python<'_>,
    wgsl: &str,
    targets: Option<Vec<String>>,
    label: Option<&str>,
    overrides: Option<BTreeMap<String, f64>>,
) -> PyResult<Vec<u8>> {
    let targets = Vec::from_iter(targets.iter().flatten().map(String::as_str));
    blocking(py, || crossrhi::bundle(&with_options(wgsl, label, &overrides), &targets))
        .map(|bundle| bundle.bytes)
}

/// The keyword arguments of a dispatch.
pub(crate) struct Launch<'a, 'py> {
    pub(crate) groups: Option<&'a Bound<'py, PyAny>>,
    pub(crate) threads: Option<&'a Bound<'py, PyAny>>,
    pub(crate) constants: Option<&'a Bound<'py, PyAny>>,
}

pub(crate) type Arrays<'a> = SmallVec<[&'a Array; 8]>;

#[pyclass(frozen, module = "crossrhi")]
pub(crate) struct Kernel(pub(crate) crossrhi::Kernel);

impl Kernel {
    /// Adds a dispatch to `list`, and returns its arrays.
    pub(crate) fn record<'a>(
        &self,
        list: &mut crossrhi::CommandList,
        arguments: &'a Bound<'_, PyTuple>,
        launch: &Launch<'_, '_>,
    ) -> PyResult<Arrays<'a>> {
        let (layout, label) = (self.0.layout(), self.0.label());
        require!(
            !layout.takes_sets(),
            UnsupportedError,
            "kernel {label:?} has textures or samplers, which Python cannot bind"
        );
        let groups = match (launch.groups, launch.threads) {
            (Some(groups), None) => grid("groups", groups)?,
            (None, Some(threads)) => self.0.groups_for(grid("threads", threads)?),
            _ => return Err(PyTypeError::new_err("a dispatch takes either `groups` or `threads`")),
        };
        let mut arrays = Arrays::new();
        for argument in arguments.iter_borrowed() {
            let array = argument.cast::<Array>().map_err(|_| {
                PyTypeError::new_err(format!("argument {} of kernel {label:?} is a {}; make it an array with `device.array`, or pass it in `constants`", arrays.len(), argument.get_type()))
            })?;
            arrays.push(array.get());
        }

        // A dispatch passes all of the module's buffers, or only those that the entry point uses.
        let has_all = arrays.len() == layout.bindings.len();
        let bindings =
            layout.bindings.iter().zip(&layout.resources).filter(|(binding, _)| has_all || binding.is_used);
        if bindings.clone().count() == arrays.len() {
            for ((binding, resource), array) in
                bindings.zip(&arrays).filter(|((binding, _), _)| binding.is_used)
            {
                if let Some(reason) = array.ty.misfit(binding) {
                    return Err(DTypeError::new_err(format!(
                        "`{}` of kernel {label:?} {reason}",
                        resource.name
                    )));
                }
                let may_write = binding.access != Access::Read;
                require!(
                    !(may_write && array.is_read_only),
                    InvalidUsageError,
                    "kernel {label:?} may write `{}`, and {} cannot be written",
                    resource.name,
                    array.__repr__()
                );
            }
        }
        let slices: SmallVec<[_; 8]> = arrays.iter().map(|array| array.slice()).collect();
        list.dispatch(&self.0, &slices, &constants::pack(layout, launch.constants)?, groups)
            .map_err(exception)?;
        Ok(arrays)
    }
}

/// One to three counts, or one by itself.
fn grid(name: &str, value: &Bound<'_, PyAny>) -> PyResult<[u32; 3]> {
    let counts = || {
        let mut counts = [1; 3];
        let axes = match value.cast::<PyTuple>() {
            Ok(axes) => axes.clone(),
            Err(_) => match value.extract() {
                Ok(count) => return Some([count, 1, 1]),
                Err(_) => value.cast::<pyo3::types::PyList>().ok()?.to_tuple(),
            },
        };
        for (axis, count) in axes.iter_borrowed().enumerate() {
            *counts.get_mut(axis)? = count.extract().ok()?;
        }
        (!axes.is_empty()).then_some(counts)
    };
    counts().ok_or_else(|| {
        InvalidUsageError::new_err(format!(
            "`{name}` takes one to three integers from 0 to 2**32 - 1, not {value:?}"
        ))
    })
}

#[pymethods]
impl Kernel {
    #[pyo3(signature = (*arrays, groups = None, threads = None, constants = None))]
    fn __call__<'py>(
        &self,
        arrays: &Bound<'py, PyTuple>,
        groups: Option<&Bound<'py, PyAny>>,
        threads: Option<&Bound<'py, PyAny>>,
        constants: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Fence> {
        let (py, device) = (arrays.py(), self.0.device());
        let mut list = device.command_list();
        let arrays = self.record(&mut list, arrays, &Launch { groups, threads, constants })?;
        blocking(py, || ordered(arrays.iter().map(|array| &array.storage), || device.stream()?.submit(&list)))
            .map(Fence)
    }

    #[getter]
    fn workgroup_size(&self) -> (u32, u32, u32) {
        self.0.layout().workgroup_size.into()
    }

    fn __repr__(&self) -> String {
        let names = Vec::from_iter(self.0.layout().resources.iter().map(|resource| &resource.name[..]));
        format!(
            "<crossrhi.Kernel {}({}), on {}>",
            self.0.label(),
            names.join(", "),
            self.0.device().selector()
        )
    }
}
