//! Loading code objects, and taking kernels and variables from them.

use std::ffi::CString;
use std::sync::Arc;
use std::{fmt, ptr};

use rhi_core::backend::{KernelDesc, Signature, Variables, native_device, new_kernel, observe, with_room};
use rhi_core::{Buffer, Device, Error, Kernel, KernelLayout, Result, ensure, error};

use crate::agent::Gpu;
use crate::code::{CodeObject, KernelInfo};
use crate::device::HsaDevice;
use crate::kernel::HsaKernel;
use crate::memory::{Backing, HsaAllocation, Place};
use crate::runtime::{call, fetch, log, pointer, query};
use crate::sys::{
    hsa_agent_info_t, hsa_code_object_reader_t, hsa_default_float_rounding_mode_t as Rounding,
    hsa_executable_symbol_info_t as SymbolInfo, hsa_executable_symbol_t, hsa_executable_t, hsa_profile_t,
    hsa_symbol_kind_t,
};

/// A code object that has been loaded on a device. Its kernels and variables keep it loaded.
///
/// ```no_run
/// # use rhi_core::{Access, DeviceDesc, Registry};
/// # use rhi_hsa as hsa;
/// # let device = Registry::new().with(hsa::Hsa).open("hsa", &DeviceDesc::new())?;
/// // extern "C" __global__ void twice(float *x, unsigned n), built by `hipcc --genco`.
/// let image = std::fs::read("twice.hipfb")?;
/// let desc = hsa::KernelDesc::new("twice", [256, 1, 1]).pointer(Access::ReadWrite).value::<u32>();
/// // SAFETY: a compiler made the image, the kernel touches only `x`, and `n` will fit the buffer.
/// let twice = unsafe { hsa::Module::load(&device, &image)?.kernel(&desc)? };
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Module {
    loaded: Arc<RawModule>,
    variables: Arc<Variables>,
    device: Device,
}

/// ROCr's executable. Kernels hold this and not the [`Module`], which would keep the device alive.
pub(crate) struct RawModule {
    executable: Option<hsa_executable_t>,
    /// It outlives the executable, and the image outlives it.
    reader: hsa_code_object_reader_t,
    _image: Vec<u64>,
    kernels: Vec<KernelInfo>,
    variables: Vec<String>,
    pub(crate) gpu: Arc<Gpu>,
}

impl Module {
    /// Loads a code object of version 4, 5 or 6, or the one that suits the GPU from an offload bundle.
    ///
    /// # Safety
    /// The image is what a compiler wrote, or the start of that. A file that is cut short or of another kind
    /// is refused, but ROCr trusts its symbols and relocations.
    pub unsafe fn load(device: &Device, image: &[u8]) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::load_with(device, image, &[]) }
    }

    /// As [`load`](Self::load), for code that declares variables `extern`. Each is defined as the buffer that is given
    /// for its name, so several modules can share one.
    ///
    /// # Safety
    /// As for `load`. Each buffer is as large and as aligned as its variable.
    pub unsafe fn load_with(device: &Device, image: &[u8], definitions: &[(&str, &Buffer)]) -> Result<Self> {
        let context = &native_device::<HsaDevice>(device)?.context;
        let load = || {
            observe(device, context.check_alive())?;
            let code = CodeObject::choose(image, &context.gpu.targets)?;
            let (variables, addresses) = Variables::define(device, &code.external, definitions)?;
            // SAFETY: the caller vouches for the image and the buffers.
            let loaded =
                with_room(device, || unsafe { RawModule::new(&context.gpu, code.clone(), &addresses) })?;
            Ok(Self { loaded, variables: Arc::new(variables), device: device.clone() })
        };
        load().map_err(|error: Error| error.context("load a code object"))
    }

    /// The names of its kernels, in alphabetical order.
    pub fn kernels(&self) -> Vec<&str> {
        sorted(self.loaded.kernels.iter().map(|kernel| &kernel.name))
    }

    /// The names that [`variable`](Self::variable) takes, in alphabetical order.
    pub fn variables(&self) -> Vec<&str> {
        sorted(self.loaded.variables.iter())
    }

    /// The kernel that `desc` names. A struct that is passed by value may be described whole or field by field. The
    /// code object's metadata gives the offsets, and a description that does not fit it is refused.
    ///
    /// # Safety
    /// In every dispatch that is made of it, the kernel touches no memory but its bindings and the dispatch's
    /// buffer sets, and writes only those that are writable. The module's variables count as memory, except
    /// for reading those that nothing writes. Its stack is large enough.
    pub unsafe fn kernel(&self, desc: &KernelDesc<'_>) -> Result<Kernel> {
        let desc = Signature::of(desc);
        let found = self.loaded.kernel(desc);
        let (layout, native) =
            found.map_err(|error| error.context(format_args!("kernel {:?}", desc.entry)))?;
        // SAFETY: the code is loaded on this device's GPU, and the caller vouches for what it touches.
        unsafe { new_kernel(&self.device, desc.entry, layout, Box::new(native)) }
    }

    /// The global variable called `name`, as a buffer that starts with the variable's initial value.
    ///
    /// A dispatch of a kernel that uses the variable names it in a [`BufferSet`](rhi_core::BufferSet), and is
    /// then ordered with its other uses. It can be bound too, if it is aligned to 16 bytes.
    pub fn variable(&self, name: &str) -> Result<Buffer> {
        // SAFETY: the loader has initialised the variable, and the host does not see it.
        unsafe { self.variables.get(&self.device, name, || self.loaded.variable(name)) }
    }
}

fn sorted<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut names: Vec<&str> = names.map(String::as_str).collect();
    names.sort_unstable();
    names
}

impl RawModule {
    /// # Safety
    /// As for [`Module::load_with`], with the buffers' addresses.
    pub(crate) unsafe fn new(
        gpu: &Arc<Gpu>,
        code: CodeObject<'_>,
        definitions: &[(&str, u64)],
    ) -> Result<Arc<Self>> {
        let version = code.version;
        // SAFETY: the caller's promise is the same.
        let loaded = unsafe { Self::of_code(gpu, code, definitions) };
        loaded.map(Arc::new).map_err(|error| error.context(format_args!("version {version}")))
    }

    /// # Safety
    /// As for [`Module::load_with`], with the buffers' addresses.
    unsafe fn of_code(gpu: &Arc<Gpu>, code: CodeObject<'_>, definitions: &[(&str, u64)]) -> Result<Self> {
        let (runtime, size) = (&gpu.runtime, code.bytes.len());
        // Words, so that the copy is aligned.
        let mut image = vec![0u64; size.div_ceil(8)];
        bytemuck::cast_slice_mut(&mut image)[..size].copy_from_slice(code.bytes);
        // SAFETY: each answer has the function's type. The caller vouches for the image, which `loaded` keeps.
        unsafe {
            let reader =
                fetch!(runtime, hsa_code_object_reader_create_from_memory(image.as_ptr().cast(), size))?;
            let mut loaded = Self {
                executable: None,
                reader,
                _image: image,
                kernels: code.kernels,
                variables: [code.variables, code.external].concat(),
                gpu: gpu.clone(),
            };
            let profile: hsa_profile_t =
                query!(runtime, hsa_agent_get_info(gpu.raw, hsa_agent_info_t::HSA_AGENT_INFO_PROFILE))?;
            let (rounding, no_options) = (Rounding::HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, ptr::null());
            let executable = fetch!(runtime, hsa_executable_create_alt(profile, rounding, no_options))?;
            loaded.executable = Some(executable);
            for &(name, address) in definitions {
                let (name, address) = (c_name(name)?, pointer(address));
                call!(
                    runtime,
                    hsa_executable_agent_global_variable_define(executable, gpu.raw, name.as_ptr(), address)
                )?;
            }
            call!(
                runtime,
                hsa_executable_load_agent_code_object(
                    executable,
                    gpu.raw,
                    reader,
                    no_options,
                    ptr::null_mut()
                )
            )?;
            call!(runtime, hsa_executable_freeze(executable, no_options))?;
            Ok(loaded)
        }
    }

    fn symbol(&self, name: &str) -> Result<hsa_executable_symbol_t> {
        let name = c_name(name)?;
        let executable = self.executable.unwrap_or_default();
        // SAFETY: the executable is frozen, and the answer is a symbol.
        unsafe {
            fetch!(
                self.gpu.runtime,
                hsa_executable_get_symbol_by_name(executable, name.as_ptr(), &self.gpu.raw)
            )
        }
    }

    pub(crate) fn kernel(self: &Arc<Self>, desc: &Signature<'_>) -> Result<(KernelLayout, HsaKernel)> {
        const SHOWN: usize = 8;
        let info = self.kernels.iter().find(|kernel| kernel.name == desc.entry).ok_or_else(|| {
            let names: Vec<_> = self.kernels.iter().take(SHOWN).map(|kernel| &kernel.name[..]).collect();
            let more = if self.kernels.len() > SHOWN { ", ..." } else { "" };
            error!(
                Kernel,
                "the module has no such kernel, only [{}{more}]; C++ changes a name unless it is extern \"C\"",
                names.join(", ")
            )
        })?;
        let (symbol, attribute) =
            (self.symbol(&info.symbol)?, SymbolInfo::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
        // SAFETY: the attribute is a 64-bit number.
        let code = unsafe { query!(self.gpu.runtime, hsa_executable_symbol_get_info(symbol, attribute))? };
        HsaKernel::new(self, info, code, desc)
    }

    fn variable(self: &Arc<Self>, name: &str) -> Result<(HsaAllocation, u64)> {
        let missing = "the module has no such variable; one that is static or hidden has no symbol";
        let symbol = self.symbol(name).map_err(|error| match error.kind() {
            rhi_core::ErrorKind::Kernel => error!(Kernel, "{missing}"),
            _ => error,
        })?;
        let runtime = &self.gpu.runtime;
        // SAFETY: each answer has the type that the header gives for its attribute.
        let (address, size): (u64, u32) = unsafe {
            let kind: hsa_symbol_kind_t = query!(
                runtime,
                hsa_executable_symbol_get_info(symbol, SymbolInfo::HSA_EXECUTABLE_SYMBOL_INFO_TYPE)
            )?;
            ensure!(kind == hsa_symbol_kind_t::HSA_SYMBOL_KIND_VARIABLE, Kernel, "{missing}");
            (
                query!(
                    runtime,
                    hsa_executable_symbol_get_info(
                        symbol,
                        SymbolInfo::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS
                    )
                )?,
                query!(
                    runtime,
                    hsa_executable_symbol_get_info(
                        symbol,
                        SymbolInfo::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE
                    )
                )?,
            )
        };
        let (place, backing) = (Place::Gpu(self.gpu.raw), Backing::Foreign { _owner: self.clone() });
        Ok((
            HsaAllocation {
                address,
                view: None,
                place,
                is_fine_grained: false,
                backing,
                gpu: self.gpu.clone(),
            },
            size.into(),
        ))
    }
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| error!(InvalidUsage, "the name contains a zero byte"))
}

impl Drop for RawModule {
    fn drop(&mut self) {
        let runtime = &self.gpu.runtime;
        // SAFETY: work in flight keeps its kernels and buffers, and so their module, alive.
        unsafe {
            log(self
                .executable
                .map_or(Ok(()), |executable| call!(runtime, hsa_executable_destroy(executable))));
            log(call!(runtime, hsa_code_object_reader_destroy(self.reader)));
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("device", &self.device).finish_non_exhaustive()
    }
}
