//! Loading ROCr, starting it, and what its status codes mean.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::{env, mem, ptr};

use libloading::Library;
use parking_lot::Mutex;
use rhi_core::backend::driver_call;
use rhi_core::{Error, ErrorKind, Result, ensure, error};

use crate::fault;
use crate::queue::Queues;
use crate::sys::{Rocr, RocrExport, hsa_status_t as Status, hsa_system_info_t as SystemInfo};
use crate::transfer::LoadedKernels;

const LIBRARY: &str = "libhsa-runtime64.so.1";

/// Calls a function of ROCr, and makes its status a `Result`. It needs an `unsafe` block around it.
macro_rules! call {
    ($runtime:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match rhi_core::backend::driver_call() {
            Ok(_call) => $runtime.check(stringify!($name), ($runtime.$name)($($argument),*)),
            Err(refusal) => Err(refusal),
        }
    };
}
pub(crate) use call;

/// As [`call!`], for a function whose last argument is where to put its answer. Returns that answer.
macro_rules! fetch {
    ($runtime:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $crate::runtime::answer(|answer| $crate::runtime::call!($runtime, $name($($argument,)* answer)))
    };
}
pub(crate) use fetch;

/// As [`fetch!`], where the answer's type depends on an attribute, so that the compiler cannot check it.
macro_rules! query {
    ($runtime:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $crate::runtime::answer(|answer| $crate::runtime::call!($runtime, $name($($argument,)* <*mut _>::cast(answer))))
    };
}
pub(crate) use query;

/// Calls one of ROCr's iterating functions, and returns the handles. It needs an `unsafe` block around it.
macro_rules! list {
    ($runtime:expr, $name:ident($($argument:expr),*) -> $item:ty) => {{
        let (mut all, visit) = (Vec::<$item>::new(), $crate::runtime::collect::<$item>);
        $crate::runtime::call!($runtime, $name($($argument,)* Some(visit), (&raw mut all).cast())).map(|()| all)
    }};
}
pub(crate) use list;

/// # Safety
/// All zeros are a `T`, and so is what `ask` writes.
pub(crate) unsafe fn answer<T>(ask: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    // SAFETY: the caller vouches for the type.
    let mut answer = unsafe { mem::zeroed() };
    ask(&raw mut answer).map(|()| answer)
}

/// # Safety
/// `all` points to a `Vec<T>` that nothing else uses.
pub(crate) unsafe extern "C" fn collect<T>(item: T, all: *mut c_void) -> Status {
    // SAFETY: the caller vouches for the pointer.
    unsafe { (*all.cast::<Vec<T>>()).push(item) };
    Status::HSA_STATUS_SUCCESS
}

/// The text in a buffer that ROCr has filled.
pub(crate) fn text(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).trim().to_owned()
}

/// The library, which stays loaded.
struct Functions {
    required: Rocr,
    export: Option<RocrExport>,
    #[cfg(target_os = "linux")]
    is_6_1: bool,
}

impl Functions {
    fn load() -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), Unavailable, "ROCr, AMD's HSA runtime, exists only for Linux");
        let roots = env::var_os("ROCM_PATH").map(PathBuf::from).into_iter().chain(["/opt/rocm".into()]);
        let places =
            [PathBuf::from(LIBRARY)].into_iter().chain(roots.map(|root| root.join("lib").join(LIBRARY)));
        let mut first_failure = None;
        for place in places {
            // SAFETY: loading ROCr runs only its own initialisers, and the tables come from its headers.
            unsafe {
                match Library::new(&place) {
                    Ok(library) => {
                        #[cfg(target_os = "linux")]
                        let is_6_1 = crate::start::is_6_1(&library);
                        let required = Rocr::from_library(library).map_err(|cause| {
                            error!(
                                Unavailable,
                                "this ROCr is too old ({}); install ROCm 5.2 or later",
                                reason(&cause)
                            )
                        })?;
                        return Ok(Self {
                            required,
                            #[cfg(target_os = "linux")]
                            is_6_1,
                            export: Library::new(&place)
                                .and_then(|library| RocrExport::from_library(library))
                                .ok(),
                        });
                    }
                    Err(cause) => _ = first_failure.get_or_insert(reason(&cause)),
                }
            }
        }
        Err(error!(
            Unavailable,
            "no ROCr was found ({}); install ROCm, or set ROCM_PATH",
            first_failure.unwrap_or_default()
        ))
    }

    fn init(&self) -> Status {
        // SAFETY: it takes no argument, and may be called any number of times.
        let init = || unsafe { (self.required.hsa_init)() };
        #[cfg(target_os = "linux")]
        if self.is_6_1 {
            return crate::start::with_affinity_left_alone(init);
        }
        init()
    }
}

/// The dynamic linker's own words.
fn reason(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

/// Our one reference to ROCr, which is never given back, because no release shuts down reliably. In 5.2,
/// destroying a queue can lose a wake-up to ROCr's own thread and wait for ever. In 6.1, `hsa_shut_down`
/// locks a mutex that it has freed.
pub(crate) struct Runtime {
    functions: &'static Functions,
    /// Bytes that we hold in each pool, by its handle.
    pub(crate) held: Mutex<BTreeMap<u64, u64>>,
    pub(crate) queues: Queues,
    pub(crate) transfer_kernels: LoadedKernels,
}

static RUNNING: Mutex<Option<Arc<Runtime>>> = Mutex::new(None);

impl Runtime {
    pub(crate) fn get() -> Result<Arc<Self>> {
        static FUNCTIONS: LazyLock<Result<Functions>> = LazyLock::new(Functions::load);
        let _call = driver_call()?;
        let functions = FUNCTIONS.as_ref().map_err(Error::clone)?;
        fault::check_process().map_err(|cause| error!(Unavailable, "{cause}"))?;
        let mut running = RUNNING.lock();
        if let Some(runtime) = &*running {
            return Ok(runtime.clone());
        }
        let status = functions.init();
        ensure!(
            status == Status::HSA_STATUS_SUCCESS,
            Unavailable,
            "ROCr finds no GPU (hsa_init failed with {:#x}); check that the amdgpu driver is loaded, and that \
             this user may open /dev/kfd",
            status.0
        );
        let (held, queues, transfer_kernels) = Default::default();
        let runtime = Arc::new(Self { functions, held, queues, transfer_kernels });
        fault::watch_process(&runtime)?;
        Ok(running.insert(runtime).clone())
    }

    /// The functions that give out dma-bufs, if this ROCr and the kernel have them.
    pub(crate) fn export(&self) -> Option<&RocrExport> {
        let attribute = SystemInfo::HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED;
        // SAFETY: the attribute is one byte.
        let supported: Result<u8> = unsafe { query!(self, hsa_system_get_info(attribute)) };
        self.functions.export.as_ref().filter(|_| supported.is_ok_and(|supported| supported != 0))
    }

    /// ROCr does not know which ROCm it is part of.
    pub(crate) fn version(&self) -> Result<String> {
        let standard = self
            .dotted([SystemInfo::HSA_SYSTEM_INFO_VERSION_MAJOR, SystemInfo::HSA_SYSTEM_INFO_VERSION_MINOR])?;
        let extensions = self.extension_version().map(|version| format!(", AMD extensions {version}"));
        Ok(format!("ROCr {standard}{}", extensions.unwrap_or_default()))
    }

    /// An error before ROCr 6.1.
    fn extension_version(&self) -> Result<String> {
        self.dotted([
            SystemInfo::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR,
            SystemInfo::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR,
        ])
    }

    fn dotted(&self, attributes: [SystemInfo; 2]) -> Result<String> {
        // SAFETY: each part of a version is a 16-bit number.
        let [major, minor]: [Result<u16>; 2] =
            attributes.map(|attribute| unsafe { query!(self, hsa_system_get_info(attribute)) });
        Ok(format!("{}.{}", major?, minor?))
    }

    #[inline]
    pub(crate) fn check(&self, function: &str, status: Status) -> Result<()> {
        if status == Status::HSA_STATUS_SUCCESS {
            return Ok(());
        }
        Err(Error::new(kind(status), format_args!("{function} failed with {}", self.describe(status))))
    }

    #[cold]
    pub(crate) fn describe(&self, status: Status) -> String {
        let mut words = ptr::null();
        // SAFETY: the pointer is to a local. On success it is set to a static string.
        let words = unsafe {
            ((self.hsa_status_string)(status, &mut words) == Status::HSA_STATUS_SUCCESS && !words.is_null())
                .then(|| CStr::from_ptr(words).to_string_lossy())
        };
        let name = words.as_deref().and_then(|words| words.split(':').next());
        format!("{} ({:#x})", name.unwrap_or("an unknown status"), status.0)
    }
}

/// No status means that a device is lost: ROCr tells that only to the callbacks in [`fault`].
fn kind(status: Status) -> ErrorKind {
    match status {
        Status::HSA_STATUS_ERROR_OUT_OF_RESOURCES => ErrorKind::OutOfMemory,
        Status::HSA_STATUS_ERROR_INVALID_CODE_OBJECT
        | Status::HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
        | Status::HSA_STATUS_ERROR_INVALID_ISA
        | Status::HSA_STATUS_ERROR_INVALID_ISA_NAME
        | Status::HSA_STATUS_ERROR_INVALID_SYMBOL_NAME
        | Status::HSA_STATUS_ERROR_VARIABLE_UNDEFINED => ErrorKind::Kernel,
        _ => ErrorKind::Driver,
    }
}

/// For a destructor, which can only log a failure.
pub(crate) fn log(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("{error}");
    }
}

impl Deref for Runtime {
    type Target = Rocr;

    fn deref(&self) -> &Rocr {
        &self.functions.required
    }
}

/// An address or a handle, which any thread may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Handle<T>(pub(crate) T);

// SAFETY: ROCr is thread-safe, and whoever follows an address orders that itself.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<T> {}

/// A GPU's address, in the form that ROCr takes.
pub(crate) fn pointer(address: u64) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address as usize)
}

/// The inverse of [`pointer()`].
pub(crate) fn address(pointer: *mut c_void) -> u64 {
    pointer.expose_provenance() as u64
}
