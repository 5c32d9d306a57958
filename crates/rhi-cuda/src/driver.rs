//! The driver's functions, and what its result codes mean.
//!
//! cudarc only declares the types. It would load the toolkit's stub ahead of the driver, and its wrappers panic on
//! a missing symbol, and return a Rust enum that a newer driver's codes are not values of.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::{LazyLock, OnceLock};

use cudarc::driver::sys;
pub(crate) use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUcontext, CUdevice,
    CUdevice_attribute, CUdeviceptr, CUevent, CUfunction, CUfunction_attribute, CUgraph, CUgraphExec,
    CUgraphNode, CUjit_option, CUmem_advise, CUmemorytype, CUmodule, CUstream, CUuuid,
};
use libloading::Library;
use rhi_core::backend::driver_call;
use rhi_core::{Error, ErrorKind, Result, ensure, error};

/// The driver installs the first name. The toolkit's stub, which is only for linking, has the second.
const NAMES: &[&str] = cfg_select! {
    windows => &["nvcuda.dll"],
    _ => &["libcuda.so.1", "libcuda.so"],
};

/// The oldest driver that has all of the functions below.
const MIN_VERSION: c_int = 12_000;

/// A `CUresult`, of any value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub(crate) struct Code(pub(crate) u32);

impl Code {
    pub(crate) const SUCCESS: Self = Self(0);
    pub(crate) const INVALID_VALUE: Self = Self(1);
    pub(crate) const NOT_FOUND: Self = Self(500);
    pub(crate) const NOT_READY: Self = Self(600);
    pub(crate) const PEER_ACCESS_ALREADY_ENABLED: Self = Self(704);
    const STUB_LIBRARY: Self = Self(34);
    const NO_DEVICE: Self = Self(100);

    fn kind(self) -> ErrorKind {
        match self.0 {
            2 => ErrorKind::OutOfMemory,
            // These end the context, and can come from any later call. 4 and 709 say that it has gone.
            4 | 214 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 721 | 810 | 911 => ErrorKind::DeviceLost,
            34 | 35 | 46 | 100..=102 | 802..=804 => ErrorKind::Unavailable,
            200 | 209 | 218 | 221..=225 | 300..=303 | 701 => ErrorKind::Kernel,
            217 | 711 | 712 | 801 => ErrorKind::Unsupported,
            _ => ErrorKind::Driver,
        }
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[expect(non_snake_case, reason = "these are the driver's names")]
        pub(crate) struct Driver {
            $(pub(crate) $name: unsafe extern "C" fn($($argument),*) -> Code,)*
        }

        impl Driver {
            fn resolve(library: &'static Library) -> Result<Self> {
                // SAFETY: each symbol gets the type that cudarc declares for it, as is checked below,
                // with a result of the same representation.
                unsafe { Ok(Self { $($name: symbol(library, stringify!($name))?,)* }) }
            }
        }

        #[cfg(feature = "cuda-12000")]
        const _: () = { $(let _: unsafe fn($($argument),*) -> sys::CUresult = sys::$name;)* };
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(sys::CUresult, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetUuid_v2(*mut CUuuid, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDeviceCanAccessPeer(*mut c_int, CUdevice, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuThreadExchangeStreamCaptureMode(*mut sys::CUstreamCaptureMode);
    cuCtxGetDevice(*mut CUdevice);
    cuCtxGetStreamPriorityRange(*mut c_int, *mut c_int);
    cuCtxEnablePeerAccess(CUcontext, c_uint);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemAllocManaged(*mut CUdeviceptr, usize, c_uint);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemFreeHost(*mut c_void);
    cuMemHostRegister_v2(*mut c_void, usize, c_uint);
    cuMemHostUnregister(*mut c_void);
    cuMemHostGetDevicePointer_v2(*mut CUdeviceptr, *mut c_void, c_uint);
    cuMemGetAddressRange_v2(*mut CUdeviceptr, *mut usize, CUdeviceptr);
    cuPointerGetAttributes(c_uint, *mut sys::CUpointer_attribute, *mut *mut c_void, CUdeviceptr);
    cuMemGetAllocationGranularity(*mut usize, *const sys::CUmemAllocationProp, sys::CUmemAllocationGranularity_flags);
    cuMemCreate(*mut sys::CUmemGenericAllocationHandle, usize, *const sys::CUmemAllocationProp, u64);
    cuMemRelease(sys::CUmemGenericAllocationHandle);
    cuMemExportToShareableHandle(*mut c_void, sys::CUmemGenericAllocationHandle, sys::CUmemAllocationHandleType, u64);
    cuMemImportFromShareableHandle(*mut sys::CUmemGenericAllocationHandle, *mut c_void, sys::CUmemAllocationHandleType);
    cuMemGetAllocationPropertiesFromHandle(*mut sys::CUmemAllocationProp, sys::CUmemGenericAllocationHandle);
    cuMemAddressReserve(*mut CUdeviceptr, usize, usize, CUdeviceptr, u64);
    cuMemAddressFree(CUdeviceptr, usize);
    cuMemMap(CUdeviceptr, usize, usize, sys::CUmemGenericAllocationHandle, u64);
    cuMemUnmap(CUdeviceptr, usize);
    cuMemSetAccess(CUdeviceptr, usize, *const sys::CUmemAccessDesc, usize);
    cuImportExternalMemory(*mut sys::CUexternalMemory, *const sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC);
    cuExternalMemoryGetMappedBuffer(*mut CUdeviceptr, sys::CUexternalMemory, *const sys::CUDA_EXTERNAL_MEMORY_BUFFER_DESC);
    cuDestroyExternalMemory(sys::CUexternalMemory);
    cuImportExternalSemaphore(*mut sys::CUexternalSemaphore, *const sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC);
    cuWaitExternalSemaphoresAsync(*const sys::CUexternalSemaphore, *const sys::CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, c_uint, CUstream);
    cuSignalExternalSemaphoresAsync(*const sys::CUexternalSemaphore, *const sys::CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, c_uint, CUstream);
    cuDestroyExternalSemaphore(sys::CUexternalSemaphore);
    cuMemPrefetchAsync(CUdeviceptr, usize, CUdevice, CUstream);
    cuMemAdvise(CUdeviceptr, usize, CUmem_advise, CUdevice);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemcpyPeerAsync(CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, usize, CUstream);
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuMemsetD32Async(CUdeviceptr, c_uint, usize, CUstream);
    cuMemsetD2D32Async(CUdeviceptr, usize, c_uint, usize, usize, CUstream);
    cuStreamCreateWithPriority(*mut CUstream, c_uint, c_int);
    cuStreamDestroy_v2(CUstream);
    cuStreamGetCtx(CUstream, *mut CUcontext);
    cuStreamSynchronize(CUstream);
    cuCtxSynchronize();
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuStreamAttachMemAsync(CUstream, CUdeviceptr, usize, c_uint);
    cuEventCreate(*mut CUevent, c_uint);
    cuEventDestroy_v2(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventElapsedTime(*mut f32, CUevent, CUevent);
    cuModuleLoadDataEx(*mut CUmodule, *const c_void, c_uint, *mut CUjit_option, *mut *mut c_void);
    cuModuleUnload(CUmodule);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleGetGlobal_v2(*mut CUdeviceptr, *mut usize, CUmodule, *const c_char);
    cuFuncGetAttribute(*mut c_int, CUfunction_attribute, CUfunction);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, CUfunction, c_int, usize);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
    cuLaunchKernel(CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, *mut *mut c_void, *mut *mut c_void);
    cuGraphCreate(*mut CUgraph, c_uint);
    cuGraphDestroy(CUgraph);
    cuGraphAddEmptyNode(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize);
    cuGraphAddMemcpyNode(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const CUDA_MEMCPY3D, CUcontext);
    cuGraphAddMemsetNode(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const CUDA_MEMSET_NODE_PARAMS, CUcontext);
    cuGraphAddKernelNode_v2(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const CUDA_KERNEL_NODE_PARAMS);
    cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64);
    cuGraphLaunch(CUgraphExec, CUstream);
    cuGraphExecDestroy(CUgraphExec);
}

/// Calls a driver function, and makes its code a `Result`. It needs an `unsafe` block around it.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match rhi_core::backend::driver_call() {
            Ok(_call) => $driver.check(stringify!($name), ($driver.$name)($($argument),*)),
            Err(refusal) => Err(refusal),
        }
    };
}
pub(crate) use call;

/// # Safety
/// `F` is the symbol's type.
unsafe fn symbol<F: Copy>(library: &'static Library, name: &str) -> Result<F> {
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    let found = unsafe { library.get::<F>(name) };
    found.map(|symbol| *symbol).map_err(|_| {
        error!(Unavailable, "the CUDA driver lacks {name}; install NVIDIA's driver 525 or later")
    })
}

impl Driver {
    /// The initialised driver, with its version as `1000 * major + 10 * minor`.
    pub(crate) fn get() -> Result<(&'static Self, c_int)> {
        static LIBRARY: OnceLock<Library> = OnceLock::new();
        static DRIVER: LazyLock<Result<Driver>> = LazyLock::new(|| {
            // SAFETY: loading the driver runs only its own initialisers.
            let library = NAMES.iter().find_map(|&name| unsafe { Library::new(name) }.ok());
            let library = library.ok_or_else(|| {
                error!(Unavailable, "no CUDA driver was found ({}); install NVIDIA's driver", NAMES[0])
            })?;
            Driver::resolve(LIBRARY.get_or_init(|| library))
        });
        let _call = driver_call()?;
        let driver = DRIVER.as_ref().map_err(Error::clone)?;
        // SAFETY: it takes no pointer, and may be called any number of times.
        let code = unsafe { (driver.cuInit)(0) };
        let remedy = match code {
            Code::STUB_LIBRARY => {
                "the library that was found is the toolkit's stub; put NVIDIA's driver ahead of it"
            }
            Code::NO_DEVICE => "the CUDA driver sees no card; check nvidia-smi and CUDA_VISIBLE_DEVICES",
            _ => "the CUDA driver does not start; check nvidia-smi",
        };
        driver.check("cuInit", code).map_err(|cause| error!(Unavailable, "{remedy} ({cause})"))?;
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(driver, cuDriverGetVersion(&mut version))? };
        ensure!(
            version >= MIN_VERSION,
            Unavailable,
            "the driver is for CUDA {}; install one for 12.0 or later",
            dotted(version)
        );
        Ok((driver, version))
    }

    #[inline]
    pub(crate) fn check(&self, function: &str, code: Code) -> Result<()> {
        if code == Code::SUCCESS { Ok(()) } else { Err(self.error(function, code)) }
    }

    #[cold]
    fn error(&self, function: &str, code: Code) -> Error {
        type Lookup = unsafe extern "C" fn(Code, *mut *const c_char) -> Code;
        let mut name = ptr::null();
        // SAFETY: `Code` has the representation of the C enum, which unlike cudarc's can hold any value.
        // On success the driver gives a static string.
        let name = unsafe {
            let lookup = std::mem::transmute::<
                unsafe extern "C" fn(sys::CUresult, *mut *const c_char) -> Code,
                Lookup,
            >(self.cuGetErrorName);
            (lookup(code, &mut name) == Code::SUCCESS && !name.is_null())
                .then(|| CStr::from_ptr(name).to_string_lossy())
        };
        Error::new(
            code.kind(),
            format_args!(
                "{function} failed with {} ({})",
                name.as_deref().unwrap_or("an unknown code"),
                code.0
            ),
        )
    }
}

/// Blames the caller where the driver has refused the caller's handle, which is not `what` it should be.
pub(crate) fn bad_handle(error: Error, what: &str) -> Error {
    if error.kind() == ErrorKind::Driver {
        error!(InvalidUsage, "this is not {what}: {error}")
    } else {
        error
    }
}

pub(crate) fn dotted(version: c_int) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

/// A driver's handle, which any thread may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Handle<T>(pub(crate) T);

// SAFETY: the driver API is thread-safe. The exception, graphs, is under a lock.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<T> {}
