//! Loading PTX, cubins and fatbins, and taking kernels from them.

use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;
use std::{fmt, ptr};

use rhi_core::backend::{KernelDesc, Signature, Variables, native_device, new_kernel, with_room};
use rhi_core::{Buffer, Device, Error, ErrorKind, Kernel, KernelLayout, Result, ensure, error};

use crate::context::Context;
use crate::device::CudaDevice;
use crate::driver::{CUfunction_attribute as Attribute, CUjit_option, CUmodule, Code, Handle, call};
use crate::kernel::CudaKernel;
use crate::memory::{CudaAllocation, Kind, Sharing};
use crate::symbols::{ELF_MAGIC, FATBIN_MAGIC, Symbols, define_external, field};

/// CUDA code that has been loaded on a device. Its kernels and variables keep it loaded.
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
    loaded: Arc<RawModule>,
    symbols: Arc<Result<Symbols>>,
    variables: Arc<Variables>,
    device: Device,
}

/// The driver's module. Kernels hold this and not the [`Module`], which would keep the device alive.
pub(crate) struct RawModule {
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
        // SAFETY: the caller's promise is the same.
        unsafe { Self::load_with(device, image, &[]) }
    }

    /// As [`load`](Self::load), for PTX text that declares variables `extern __device__`, and was compiled with
    /// `-rdc=true`. Each is defined as the buffer that is given for its name, so several modules can share one.
    ///
    /// # Safety
    /// As for `load`. Each buffer is as large and as aligned as its variable.
    pub unsafe fn load_with(device: &Device, image: &[u8], definitions: &[(&str, &Buffer)]) -> Result<Self> {
        let context = &native_device::<CudaDevice>(device)?.context;
        let load = || {
            let is_text = !image.starts_with(ELF_MAGIC) && !image.starts_with(FATBIN_MAGIC);
            ensure!(
                is_text || definitions.is_empty(),
                Unsupported,
                "variables can be defined only in PTX text"
            );
            let symbols = Symbols::of(image);
            let external =
                symbols.as_ref().ok().filter(|_| is_text).map_or(&[][..], |symbols| &symbols.external);
            let (variables, addresses) = Variables::define(device, external, definitions)?;
            let defined = (!addresses.is_empty()).then(|| define_external(image, &addresses));
            // SAFETY: the caller vouches for the image and the buffers.
            let loaded = with_room(device, || unsafe {
                RawModule::new(context, defined.as_deref().unwrap_or(image))
            })?;
            Ok(Self {
                loaded,
                symbols: Arc::new(symbols),
                variables: Arc::new(variables),
                device: device.clone(),
            })
        };
        load().map_err(|error| error.context("load a CUDA module"))
    }

    /// The names of its kernels, in alphabetical order. A fatbin whose code is all compressed is `Unsupported`.
    pub fn kernels(&self) -> Result<Vec<&str>> {
        self.names(|symbols| &symbols.kernels)
    }

    /// As [`kernels`](Self::kernels), for the names that [`variable`](Self::variable) takes.
    pub fn variables(&self) -> Result<Vec<&str>> {
        self.names(|symbols| &symbols.variables)
    }

    fn names(&self, list: fn(&Symbols) -> &Vec<String>) -> Result<Vec<&str>> {
        let symbols =
            (*self.symbols).as_ref().map_err(|error| error.clone().context("list a CUDA module"))?;
        Ok(list(symbols).iter().map(String::as_str).collect())
    }

    /// The `__device__` or `__constant__` variable called `name`, as a buffer that starts with its initial value.
    ///
    /// A dispatch of a kernel that uses the variable names it in a [`BufferSet`](rhi_core::BufferSet), and is
    /// then ordered with its other uses. It can be bound too, if it is aligned to 16 bytes.
    pub fn variable(&self, name: &str) -> Result<Buffer> {
        // SAFETY: the driver has initialised the variable, and the allocation has no view for the host.
        unsafe { self.variables.get(&self.device, name, || self.loaded.variable(name)) }
    }

    /// The kernel that `desc` names.
    ///
    /// # Safety
    /// `desc` has the kernel's parameters. In every dispatch that is made of it, the kernel touches no
    /// memory but its bindings and the dispatch's buffer sets, and writes only those that are writable. The
    /// module's variables count as memory, except for reading those that nothing writes.
    pub unsafe fn kernel(&self, desc: &KernelDesc<'_>) -> Result<Kernel> {
        let desc = Signature::of(desc);
        let found = with_room(&self.device, || self.loaded.kernel(desc));
        let (layout, native) =
            found.map_err(|error| error.context(format_args!("kernel {:?}", desc.entry)))?;
        // SAFETY: the function is of this device's context, and the caller vouches for what it touches.
        unsafe { new_kernel(&self.device, desc.entry, layout, Box::new(native)) }
    }
}

impl RawModule {
    /// # Safety
    /// As for [`Module::load`].
    pub(crate) unsafe fn new(context: &Arc<Context>, image: &[u8]) -> Result<Arc<Self>> {
        let image = terminated(image)?;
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
            Ok(()) => Ok(Arc::new(Self { raw: Handle(raw), context: context.clone() })),
            Err(error) if error.kind() != ErrorKind::Kernel => Err(error),
            Err(error) => Err(Error::new(
                error.kind(),
                format!("{error}, on sm_{}\n{log}", context.card.architecture).trim_end(),
            )),
        }
    }

    pub(crate) fn kernel(self: &Arc<Self>, desc: &Signature<'_>) -> Result<(KernelLayout, CudaKernel)> {
        let name = c_name(desc.entry)?;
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
        let (mut layout, mut native) = (desc.layout.clone(), CudaKernel::new(self, function, desc)?);
        let most = get(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        if !desc.adjustable {
            let size = layout.workgroup_size;
            ensure!(
                size.iter().map(|&n| u128::from(n)).product::<u128>() <= most.into(),
                InvalidUsage,
                "the workgroup size {size:?} exceeds the {most} invocations that its registers allow"
            );
            let (mut groups, invocations) = (0, size.iter().product::<u32>().cast_signed());
            // SAFETY: as above.
            unsafe {
                call!(
                    driver,
                    cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut groups, function, invocations, 0)
                )?
            };
            native.resident_groups = groups.cast_unsigned() * self.context.card.multiprocessors;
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

    fn variable(self: &Arc<Self>, name: &str) -> Result<(CudaAllocation, u64)> {
        let (name, driver, _current) = (c_name(name)?, self.context.driver, self.context.enter()?);
        let (mut address, mut size) = (0, 0);
        // SAFETY: the module is loaded, and the pointers are to locals.
        let code =
            unsafe { (driver.cuModuleGetGlobal_v2)(&mut address, &mut size, self.raw.0, name.as_ptr()) };
        ensure!(
            code != Code::NOT_FOUND,
            Kernel,
            "the module has no such variable; C++ changes a name in a namespace"
        );
        driver.check("cuModuleGetGlobal_v2", code)?;
        let allocation = CudaAllocation::new(address, None, Kind::Device, &self.context, self.clone());
        Ok((CudaAllocation { sharing: Sharing::Closed, ..allocation }, size as u64))
    }
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| error!(InvalidUsage, "the name contains a zero byte"))
}

impl Drop for RawModule {
    fn drop(&mut self) {
        // SAFETY: work in flight keeps its kernels, and so their module, alive.
        self.context.release(|driver| unsafe { call!(driver, cuModuleUnload(self.raw.0)) });
    }
}

/// An aligned copy of `image` with zeros after it. The driver takes no length, so a binary must be whole.
fn terminated(image: &[u8]) -> Result<Vec<u64>> {
    let field = |at: usize, size: usize| {
        field(image, at, size)
            .map(u128::from)
            .ok_or_else(|| error!(Kernel, "the image ends inside its header"))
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
