//! `crossrhi._native`: a thin layer over the `crossrhi` crate. `python/crossrhi/_native.pyi` documents it.
//!
//! No thread of CrossRHI's ever takes the GIL, so no wait can deadlock on it. A Python object that such a thread drops
//! is released by PyO3 at the next call.

mod array;
mod constants;
mod create;
mod device;
mod dlpack;
mod dtype;
mod error;
mod fence;
mod host;
mod kernel;
mod list;
mod mirror;
mod storage;
mod trace;
mod waiting;

#[pyo3::pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::{
        array::Array,
        device::{Adapter, Device, adapters, open},
        fence::{Fence, Watcher},
        kernel::{Kernel, bundle},
        list::CommandList,
        mirror::Mirror,
        trace::Trace,
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "it is Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
