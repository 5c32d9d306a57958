//! Modules and their functions.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use cudarc::driver::sys::{CUdeviceptr, CUfunction, CUfunction_attribute, CUjit_option, CUmodule, CUresult};
use rustc_hash::FxHashMap;
use sim_model::clock::Clock;
use sim_model::poison::Poisoned;
use sim_ptx::ModuleVariable;

use crate::device::{SHARED, SHARED_OPT_IN};
use crate::driver::{Driver, say};
use crate::error::{Misuse, Result, require};
use crate::export::{export, not_null, put, put_text};
use crate::memory::{Allocation, Storage};

/// The largest module variable, in bytes.
const MAX_VARIABLE: usize = 64 << 20;

pub(crate) struct Module {
    pub(crate) card: usize,
    /// The launches of its kernels.
    pub(crate) uses: Clock,
    code: sim_ptx::Module,
    functions: FxHashMap<String, usize>,
    variables: Variables,
}

#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) card: usize,
    pub(crate) module: usize,
    pub(crate) name: Arc<str>,
    pub(crate) kernel: Arc<sim_ptx::Kernel>,
    /// The most dynamic shared memory that a launch may ask for.
    pub(crate) dynamic_shared: usize,
}

/// Each variable's allocation, address and size.
type Variables = FxHashMap<String, (u64, CUdeviceptr, usize)>;

/// The options of `cuModuleLoadDataEx`: each one's number, and where its value is.
struct Options(Vec<(u32, *mut *mut c_void)>);

impl Options {
    /// Writes a log and its length, if the program asked for it. The values must be valid for their options.
    unsafe fn log(&self, buffer: CUjit_option, size: CUjit_option, text: &str) -> Result {
        let find = |option| self.0.iter().find(|entry| entry.0 == option as u32).map(|entry| entry.1);
        let Some((buffer, size)) = find(buffer).zip(find(size)) else { return Ok(()) };
        // SAFETY: the caller's promise. The size is an `unsigned int`, stored in place of a pointer.
        unsafe { put(size, put_text((*buffer).cast(), *size as u32 as usize, text)? as *mut c_void) }
    }
}

impl Driver {
    /// Reads an image and allocates its `variables`, or gives the error and the log for it. `image` must be PTX text,
    /// a cubin or a fatbin.
    unsafe fn compile(
        &mut self,
        card: usize,
        image: *const c_void,
        variables: &mut Variables,
    ) -> std::result::Result<sim_ptx::Module, (CUresult, String)> {
        // SAFETY: the caller's promise.
        let image = unsafe { std::slice::from_raw_parts(image.cast(), sim_ptx::image_len(image.cast())) };
        let ptx = sim_ptx::ptx_in_image(image)
            .map_err(|error| (CUresult::CUDA_ERROR_INVALID_IMAGE, error.to_string()))?;
        let place = |&ModuleVariable { name, align, size, initial }: &ModuleVariable<'_>| {
            let bytes = (1..=MAX_VARIABLE)
                .contains(&size)
                .then(|| [initial, &vec![0; size - initial.len()]].concat())?;
            let mut allocation = Allocation::new(card, size, Storage::Device(Poisoned::new(size)));
            // SAFETY: the allocation is new, and has that many bytes.
            unsafe { allocation.open(0..size, true).copy_from_nonoverlapping(bytes.as_ptr(), size) };
            let address = self.memory.space.reserve(size, align as u64);
            let id = self.memory.insert(Allocation { device: Some(address), ..allocation });
            variables.insert(name.into(), (id, address, size));
            Some(address)
        };
        sim_ptx::Module::parse_placing(&ptx, place)
            .map_err(|error| (CUresult::CUDA_ERROR_INVALID_PTX, error.to_string()))
    }

    /// Loads a module. The pointers must be null or valid as `cuModuleLoadDataEx` requires.
    unsafe fn load(&mut self, out: *mut CUmodule, image: *const c_void, options: &Options) -> Result {
        use CUjit_option::*;
        let card = self.current()?;
        not_null(out).and(not_null(image))?;
        // SAFETY: the caller's promise, and the checks above.
        unsafe {
            let mut variables = Variables::default();
            let code = self.compile(card, image, &mut variables);
            if code.is_err() {
                variables.drain().for_each(|(_, (allocation, ..))| self.free(allocation));
            }
            let log = code.as_ref().err().map_or("", |(_, log)| log);
            options.log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "")?;
            options.log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, log)?;
            // A card might well run it, so say why even if nobody reads the log.
            let code = code.map_err(|(code, log)| {
                say(&format!("refused a module: {log}"));
                code
            })?;
            let module =
                Module { card, uses: Clock::default(), code, functions: FxHashMap::default(), variables };
            put(out, self.modules.insert(module) as CUmodule)
        }
    }

    fn own_module(&mut self, handle: CUmodule) -> Result<&mut Module> {
        self.current()?;
        let owner = self.modules.get(handle as usize)?.card;
        self.require_current(owner, "the module")?;
        self.modules.get(handle as usize)
    }

    /// A function of the current context.
    pub(crate) fn own_function(&mut self, handle: CUfunction) -> Result<&mut Function> {
        self.current()?;
        let owner = self.functions.get(handle as usize)?.card;
        self.require_current(owner, "the function")?;
        self.functions.get(handle as usize)
    }
}

export! {
    fn cuModuleLoadData(driver, out: *mut CUmodule, image: *const c_void) {
        driver.load(out, image, &Options(Vec::new()))
    }

    fn cuModuleLoadDataEx(
        driver,
        out: *mut CUmodule,
        image: *const c_void,
        count: u32,
        options: *mut CUjit_option,
        values: *mut *mut c_void,
    ) {
        if count > 0 {
            not_null(options).and(not_null(values))?;
        }
        let options =
            (0..count as usize).map(|index| (options.cast::<u32>().add(index).read(), values.add(index)));
        driver.load(out, image, &Options(options.collect()))
    }

    fn cuModuleUnload(driver, handle: CUmodule) {
        let uses = driver.own_module(handle)?.uses.clone();
        if !driver.scheduler.is_observed(&uses) {
            driver.report(driver.call, Misuse::InUse, "a launch from the module is not known to be over");
        }
        driver.functions.take(|function| function.module == handle as usize);
        let module = driver.modules.remove(handle as usize)?;
        module.variables.values().for_each(|&(allocation, ..)| driver.free(allocation));
        Ok(())
    }

    fn cuModuleGetGlobal_v2(driver, address: *mut CUdeviceptr, size: *mut usize, handle: CUmodule, name: *const c_char) {
        not_null(name)?;
        let found = driver.own_module(handle)?.variables.get(&*CStr::from_ptr(name).to_string_lossy());
        let &(_, start, len) = found.ok_or(CUresult::CUDA_ERROR_NOT_FOUND)?;
        put(address, start).and(put(size, len))
    }

    fn cuModuleGetFunction(driver, out: *mut CUfunction, handle: CUmodule, name: *const c_char) {
        not_null(name)?;
        let name = CStr::from_ptr(name).to_string_lossy();
        let module = driver.own_module(handle)?;
        if let Some(&known) = module.functions.get(&*name) {
            return put(out, known as CUfunction);
        }
        let (card, kernel) = (module.card, module.code.kernel(&name).ok_or(CUresult::CUDA_ERROR_NOT_FOUND)?);
        let dynamic_shared = SHARED.saturating_sub(kernel.static_shared_size());
        let function =
            Function { card, module: handle as usize, name: (*name).into(), kernel, dynamic_shared };
        let function = driver.functions.insert(function);
        driver.modules.get(handle as usize)?.functions.insert(name.into_owned(), function);
        put(out, function as CUfunction)
    }

    fn cuFuncGetAttribute(driver, out: *mut i32, attribute: CUfunction_attribute, handle: CUfunction) {
        use CUfunction_attribute::*;
        let function = driver.own_function(handle)?;
        require!(attribute < CU_FUNC_ATTRIBUTE_MAX as u32, Argument, "there is no attribute {attribute}");
        let values = [
            (CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function.kernel.max_threads() as usize),
            (CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function.kernel.static_shared_size()),
            (CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function.dynamic_shared),
            (CU_FUNC_ATTRIBUTE_NUM_REGS, 32),
            (CU_FUNC_ATTRIBUTE_PTX_VERSION, 90),
            (CU_FUNC_ATTRIBUTE_BINARY_VERSION, 90),
        ];
        put(out, values.iter().find(|entry| entry.0 as u32 == attribute).map_or(0, |entry| entry.1 as i32))
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(driver, out: *mut i32, handle: CUfunction, threads: i32, dynamic_shared: usize) {
        let function = driver.own_function(handle)?;
        require!(threads > 0, Argument, "a block has {threads} threads");
        // The driver reserves a KiB of shared memory for each block.
        let by_memory = (228 << 10) / (function.kernel.static_shared_size() + dynamic_shared + 1024);
        put(out, (2048 / (threads as usize).next_multiple_of(32)).min(by_memory).min(32) as i32)
    }

    fn cuFuncSetAttribute(driver, handle: CUfunction, attribute: CUfunction_attribute, value: i32) {
        use CUfunction_attribute::*;
        let function = driver.own_function(handle)?;
        if attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT as u32 {
            require!((-1..=100).contains(&value), Argument, "the carve-out is {value}, not a percentage");
            return Ok(());
        }
        let shared = attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as u32;
        require!(shared, Unsupported, "attribute {attribute} cannot be set");
        let most = SHARED_OPT_IN.saturating_sub(function.kernel.static_shared_size());
        require!(
            (0..=most as i32).contains(&value),
            Range,
            "{value} bytes of shared memory are not within 0..={most}"
        );
        function.dynamic_shared = value as usize;
        Ok(())
    }
}
