//! Kernel launches.

use std::ffi::c_void;

use cudarc::driver::sys::{self, CUfunction, CUresult, CUstream};
use sim_model::race::Touch;
use sim_ptx::{Fault, Launch};

use crate::device::{MAX_BLOCK, MAX_GRID, MAX_THREADS};
use crate::driver::{Driver, say};
use crate::error::{Misuse, Result, require};
use crate::export::{export, not_null};
use crate::global::Global;
use crate::module::Function;
use crate::stream::Route;
use crate::work::Work;

/// A launch as the program describes it.
pub(crate) struct Request {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared: u32,
    pub(crate) params: *mut *mut c_void,
    pub(crate) extra: *mut *mut c_void,
}

#[derive(Clone)]
pub(crate) struct Dispatch {
    pub(crate) module: usize,
    /// The allocations that its parameters point into.
    pub(crate) allocations: Vec<u64>,
    function: Function,
    grid: [u32; 3],
    block: [u32; 3],
    shared: usize,
    params: Vec<u8>,
}

impl Request {
    /// Copies the parameters. The two lists must be null or as `cuLaunchKernel` requires.
    unsafe fn parameters(&self, function: &Function) -> Result<Vec<u8>> {
        let layout = function.kernel.params();
        let mut bytes = vec![0u8; layout.iter().map(|param| param.offset + param.size).max().unwrap_or(0)];
        require!(
            self.params.is_null() || self.extra.is_null(),
            Argument,
            "both ways to pass parameters are used"
        );
        if self.extra.is_null() {
            require!(
                layout.is_empty() || !self.params.is_null(),
                Argument,
                "the kernel's parameters are missing"
            );
            for (index, param) in layout.iter().enumerate() {
                // SAFETY: the list has a pointer for each parameter, to a value of its size.
                unsafe {
                    let value = self.params.add(index).read();
                    not_null(value)?;
                    bytes[param.offset..].as_mut_ptr().copy_from(value.cast(), param.size);
                }
            }
            return Ok(bytes);
        }
        let (mut buffer, mut size, mut entry) = (std::ptr::null_mut(), std::ptr::null_mut(), self.extra);
        // SAFETY: the list holds keys and values up to an end key, and the values point to what the keys say.
        unsafe {
            while *entry as usize != sys::CU_LAUNCH_PARAM_END_AS_INT as usize {
                match u32::try_from(*entry as usize) {
                    Ok(sys::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) => buffer = *entry.add(1),
                    Ok(sys::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) => size = *entry.add(1),
                    _ => return Err(Misuse::Argument.because(format!("{:?} is no key of `extra`", *entry))),
                }
                entry = entry.add(2);
            }
            not_null(buffer).and(not_null(size))?;
            let (size, needed) = (size.cast::<usize>().read_unaligned(), bytes.len());
            if size != needed {
                let failure =
                    Misuse::Argument.because(format!("the parameters take {needed} bytes, not {size}"));
                return Err(failure.code(CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES));
            }
            bytes.as_mut_ptr().copy_from(buffer.cast(), size);
        }
        Ok(bytes)
    }
}

impl Dispatch {
    /// Checks a launch. The request's two lists must be null or as `cuLaunchKernel` requires.
    pub(crate) unsafe fn new(driver: &Driver, function: Function, request: &Request) -> Result<Self> {
        let Request { grid, block, .. } = *request;
        let within =
            |size: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&size[axis]));
        require!(within(grid, MAX_GRID), Range, "the grid {grid:?} is empty or exceeds {MAX_GRID:?}");
        require!(within(block, MAX_BLOCK), Range, "the block {block:?} is empty or exceeds {MAX_BLOCK:?}");
        require!(
            block.iter().product::<u32>() <= MAX_THREADS,
            Range,
            "the block {block:?} has too many threads"
        );
        let bound = function.kernel.max_threads();
        if block.iter().product::<u32>() > bound {
            let failure =
                Misuse::Range.because(format!("the block {block:?} exceeds the kernel's {bound} threads"));
            return Err(failure.code(CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES));
        }
        let (shared, most) = (request.shared as usize, function.dynamic_shared);
        require!(
            shared <= most,
            Range,
            "{shared} bytes of dynamic shared memory exceed the function's {most}"
        );
        // SAFETY: the caller's promise.
        let params = unsafe { request.parameters(&function) }?;
        // A word that points into live memory is taken for a pointer. What else it uses shows when it runs.
        let words = params.as_chunks::<8>().0.iter().map(|&word| u64::from_le_bytes(word));
        let allocations = words.filter_map(|word| Some(driver.memory.at(word).ok()??.0.allocation)).collect();
        Ok(Self { module: function.module, allocations, function, grid, block, shared, params })
    }

    pub(crate) fn run(&self, driver: &mut Driver, route: Route, touches: &mut Vec<Touch>) -> Result {
        let Self { grid, block, shared: dynamic_shared, .. } = *self;
        let launch = Launch { grid, block, dynamic_shared, params: &self.params, seed: driver.rng.u64(..) };
        let mut global = Global::new(driver, route);
        let outcome = self.function.kernel.run(&launch, &mut global);
        let refusal = global.finish(touches);
        driver.steps += outcome.as_ref().unwrap_or(&0);
        let Err(fault) = outcome else { return Ok(()) };
        let (kind, code) = match fault {
            Fault::IllegalAddress(_) => (Misuse::Range, CUresult::CUDA_ERROR_ILLEGAL_ADDRESS),
            Fault::Misaligned(_) => (Misuse::Alignment, CUresult::CUDA_ERROR_MISALIGNED_ADDRESS),
            Fault::Other(_) => (Misuse::Unsupported, CUresult::CUDA_ERROR_LAUNCH_FAILED),
            // A kernel may trap on purpose.
            Fault::Trap => {
                say(&format!("kernel {} trapped", self.function.name));
                return Err(CUresult::CUDA_ERROR_LAUNCH_FAILED.into());
            }
        };
        let (kind, why) = refusal.and_then(|refusal| refusal.misuse).unwrap_or((kind, fault.to_string()));
        Err(kind.because(format!("kernel {}: {why}", self.function.name)).code(code))
    }
}

export! {
    fn cuLaunchKernel(
        driver,
        function: CUfunction,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: CUstream,
        params: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) {
        let (route, function) = (driver.own_route(stream)?, driver.own_function(function)?.clone());
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let dispatch = Dispatch::new(driver, function, &Request { grid, block, shared, params, extra })?;
        driver.submit(route, Work::Kernel(dispatch))
    }
}
