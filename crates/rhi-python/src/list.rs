//! Command lists, which are recorded once and submitted many times.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossrhi::bytemuck::pod_read_unaligned;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::array::Array;
use crate::error::{DTypeError, exception};
use crate::fence::Fence;
use crate::host;
use crate::kernel::{Kernel, Launch};
use crate::storage::{Storage, ordered};
use crate::waiting::blocking;

#[pyclass(module = "crossrhi")]
pub(crate) struct CommandList {
    list: crossrhi::CommandList,
    /// What its commands use, by address.
    storages: BTreeMap<usize, Arc<Storage>>,
}

impl CommandList {
    pub(crate) fn new(list: crossrhi::CommandList) -> Self {
        Self { list, storages: BTreeMap::new() }
    }

    fn keep(&mut self, arrays: &[&Array]) {
        for Array { storage, .. } in arrays {
            self.storages.entry(Arc::as_ptr(storage).addr()).or_insert_with(|| storage.clone());
        }
    }
}

#[pymethods]
impl CommandList {
    #[pyo3(signature = (kernel, *arrays, groups = None, threads = None, constants = None))]
    fn dispatch<'py>(
        &mut self,
        kernel: &Kernel,
        arrays: &Bound<'py, PyTuple>,
        groups: Option<&Bound<'py, PyAny>>,
        threads: Option<&Bound<'py, PyAny>>,
        constants: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        kernel
            .record(&mut self.list, arrays, &Launch { groups, threads, constants })
            .map(|arrays| self.keep(&arrays))
    }

    fn copy(&mut self, source: &Array, destination: &Array) -> PyResult<()> {
        self.list.copy(source.slice(), destination.slice_for(source)?).map_err(exception)?;
        self.keep(&[source, destination]);
        Ok(())
    }

    fn fill(&mut self, array: &Array, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let (slice, dtype) = (array.slice_to_write()?, &array.ty.dtype);
        let element: Vec<u8> = host::call(value.py(), "element", (value, &dtype.object))?.extract()?;
        let filled = match element.len() {
            2 => self.list.fill(slice, pod_read_unaligned::<u16>(&element)),
            4 => self.list.fill(slice, pod_read_unaligned::<u32>(&element)),
            8 => self.list.fill(slice, pod_read_unaligned::<u64>(&element)),
            _ if element.iter().all(|&byte| byte == element[0]) => self.list.fill(slice, element[0]),
            size => {
                return Err(DTypeError::new_err(format!(
                    "a fill repeats 1, 2, 4 or 8 bytes, and {dtype} has {size}"
                )));
            }
        };
        filled.map(|()| self.keep(&[array])).map_err(exception)
    }

    fn clear(&mut self) {
        self.list.clear();
        self.storages.clear();
    }

    fn submit(&self, py: Python<'_>) -> PyResult<Fence> {
        blocking(py, || ordered(self.storages.values(), || self.list.device().stream()?.submit(&self.list)))
            .map(Fence)
    }

    fn __repr__(&self) -> String {
        let label = self.list.label().map(|label| format!(" {label:?}")).unwrap_or_default();
        format!("<crossrhi.CommandList{label} on {}>", self.list.device().selector())
    }
}
