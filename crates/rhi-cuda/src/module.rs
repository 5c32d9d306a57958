//! Loading PTX, cubins and fatbins, and taking kernels from them.

use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;
use std::{fmt, ptr};

use rhi_core::backend::{KernelDesc, Signature, native_device, new_kernel, with_room};
use rhi_core::{Device, Error, ErrorKind, Kernel, KernelLayout, Result, ensure, error};

use crate::context::Context;
use crate::device::CudaDevice;
use crate::driver::{CUfunction_attribute as Attribute, CUjit_option, CUmodule, Code, Handle, call};
use crate::kernel::CudaKernel;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FATBIN_MAGIC: &[u8] = &0xba55_ed50u32.to_le_bytes();

/// CUDA code that has been loaded on a device. Its kernels keep it loaded.
///
/// ```no_run
/// # use rhi_core::{Access, DeviceDesc, Registry};
/// # use rhi_cuda as cuda;
/// # let device = Registry::new().with(cuda::Cuda).open("cuda", &DeviceDesc::new())?;
/// let source = r#"extern "C" __global__ void twice(float *x, unsigned n) {
///     unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
///     if (i < n) x[i] *= 2;
/// }"#;
/// let image = cuda::compile_c(&device, source, &[])?;
/// let desc = cuda::KernelDesc::new("twice", [256, 1, 1]).pointer(Access::ReadWrite).value::<u32>();
/// // SAFETY: NVRTC made the image, the description fits the source, and `n` will fit the buffer.
/// let twice = unsafe { cuda::Module::load(&device, &image)?.kernel(&desc)? };
/// # Ok::<(), rhi_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Module {
    loaded: Arc<Loaded>,
    device: Device,
}

/// The part of a module that keeps no device alive.
pub(crate) struct Loaded {
    raw: Handle<CUmodule>,
    context: Arc<Context>,
}

impl Module {
    /// Loads PTX text, a cubin or a fatbin. If the driver refuses it, the error has its log.
    ///
    /// # Safety
    /// A cubin or fatbin is what NVIDIA's tools wrote. The driver trusts the offsets inside it; only a
    /// file that has been cut short is caught here.
    pub unsafe fn load(device: &Device, image: &[u8]) -> Result<Self> {
        let context = &native_device::<CudaDevice>(device)?.context;
        // SAFETY: the caller vouches for the image.
        let load = || unsafe { Loaded::new(context, &terminated(image)?) };
        let loaded = with_room(device, load).map_err(|error| error.context("load a CUDA module"))?;
        Ok(Self { loaded: Arc::new(loaded), device: device.clone() })
    }

    /// The kernel that `desc` names.
    ///
    /// # Safety
    /// `desc` has the kernel's parameters. In every dispatch that is made of it, the kernel touches no
    /// memory but its bindings and the dispatch's buffer sets, and writes only those that are writable.
    pub unsafe fn kernel(&self, desc: &KernelDesc<'_>) -> Result<Kernel> {
        let desc = Signature::of(desc);
        // SAFETY: the caller vouches for the description.
        unsafe { self.labelled(desc, desc.entry) }
    }

    /// # Safety
    /// As for [`kernel`](Self::kernel).
    pub(crate) unsafe fn labelled(&self, desc: &Signature<'_>, label: &str) -> Result<Kernel> {
        let found = with_room(&self.device, || self.loaded.find(desc));
        let (layout, native) = found.map_err(|error| error.context(format_args!("kernel {label:?}")))?;
        // SAFETY: the function is of this device's context, and the caller vouches for what it touches.
        unsafe { new_kernel(&self.device, label, layout, Box::new(native)) }
    }
}

impl Loaded {
    /// # Safety
    /// `image` is a sound binary, or text that ends in a zero.
    unsafe fn new(context: &Arc<Context>, image: &[u64]) -> Result<Self> {
        let (_current, mut raw, mut log) = (context.enter()?, ptr::null_mut(), vec![0u8; 16 << 10]);
        let mut options =
            [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the caller vouches for the image, and the log has the room that it is said to have.
        let loaded = unsafe {
            call!(
                context.driver,
                cuModuleLoadDataEx(
                    &mut raw,
                    image.as_ptr().cast(),
                    2,
                    options.as_mut_ptr(),
                    values.as_mut_ptr()
                )
            )
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        match loaded {
            Ok(()) => Ok(Self { raw: Handle(raw), context: context.clone() }),
            Err(error) if error.kind() != ErrorKind::Kernel => Err(error),
            Err(error) => Err(Error::new(
                error.kind(),
                format!("{error}, on sm_{}\n{log}", context.card.architecture).trim_end(),
            )),
        }
    }

    fn find(self: &Arc<Self>, desc: &Signature<'_>) -> Result<(KernelLayout, CudaKernel)> {
        let name =
            CString::new(desc.entry).map_err(|_| error!(InvalidUsage, "the name contains a zero byte"))?;
        let (driver, _current, mut function) = (self.context.driver, self.context.enter()?, ptr::null_mut());
        // SAFETY: the module is loaded, and the pointers are to locals.
        let code = unsafe { (driver.cuModuleGetFunction)(&mut function, self.raw.0, name.as_ptr()) };
        ensure!(
            code != Code::NOT_FOUND,
            Kernel,
            "the module has no such kernel; C++ changes a name unless it is extern \"C\""
        );
        driver.check("cuModuleGetFunction", code)?;

        let get = |attribute: Attribute| {
            let mut value = 0;
            // SAFETY: the function is this module's, and the pointer is to a local.
            unsafe { call!(driver, cuFuncGetAttribute(&mut value, attribute, function)) }
                .map(|()| value.cast_unsigned())
        };
        let (mut layout, native) = CudaKernel::new(self, function, desc)?;
        let most = get(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        if !desc.adjustable {
            let size = layout.workgroup_size;
            ensure!(
                size.iter().map(|&n| u128::from(n)).product::<u128>() <= most.into(),
                InvalidUsage,
                "the workgroup size {size:?} exceeds the {most} invocations that its registers allow"
            );
            return Ok((layout, native));
        }
        layout.max_invocations = Some(most);
        layout.max_workgroup_memory = self
            .context
            .card
            .max_workgroup_memory
            .saturating_sub(get(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?);
        let (attribute, bytes) = (
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            layout.max_workgroup_memory.cast_signed(),
        );
        // SAFETY: as above. This only allows launches to ask for more than 48 KiB.
        unsafe { call!(driver, cuFuncSetAttribute(function, attribute, bytes))? };
        Ok((layout, native))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: work in flight keeps its kernels, and so their module, alive.
        self.context.release(|driver| unsafe { call!(driver, cuModuleUnload(self.raw.0)) });
    }
}

/// An aligned copy of `image` with zeros after it. The driver takes no length, so a binary must be whole.
fn terminated(image: &[u8]) -> Result<Vec<u64>> {
    let field = |at: usize, size: usize| {
        let bytes =
            image.get(at..at + size).ok_or_else(|| error!(Kernel, "the image ends inside its header"))?;
        Ok::<u128, Error>(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u128::from(byte)))
    };
    let needed = if image.starts_with(ELF_MAGIC) {
        // The tables of segments and of sections come last.
        (field(32, 8)? + field(54, 2)? * field(56, 2)?).max(field(40, 8)? + field(58, 2)? * field(60, 2)?)
    } else if image.starts_with(FATBIN_MAGIC) {
        field(6, 2)? + field(8, 8)?
    } else {
        let text = image.strip_suffix(&[0]).unwrap_or(image);
        ensure!(!text.is_empty() && !text.contains(&0), Kernel, "the image is not PTX, a cubin or a fatbin");
        0
    };
    ensure!(
        needed <= image.len() as u128,
        Kernel,
        "the image is cut short: it has {} of {needed} bytes",
        image.len()
    );
    // An editor's byte-order mark is not PTX.
    let image = image.strip_prefix("\u{feff}".as_bytes()).unwrap_or(image);
    let mut words = vec![0; image.len() / 8 + 1];
    bytemuck::cast_slice_mut(&mut words)[..image.len()].copy_from_slice(image);
    Ok(words)
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("device", &self.device).finish_non_exhaustive()
    }
}
