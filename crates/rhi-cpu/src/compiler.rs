//! Kernels from C: the system's compiler builds a shared library, whose function runs workgroups on the pool.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, iter};

use rayon::iter::{IntoParallelIterator, ParallelIterator};
use rhi_core::backend::{
    ArgumentLayout, Compiler, ENTRY, Language, NativeKernel, Signature, Tool, Toolchain,
};
use rhi_core::{HostBuffer, KernelLayout, Result, error};
use smallvec::SmallVec;

use crate::binding::Bytes;
use crate::device::CpuDevice;
use crate::kernel::CpuKernel;
use crate::library::{self, Library, library_path};
use crate::target::Level;

/// The environment variable that names the compiler.
const OVERRIDE: &str = "RHI_CC";
/// A product may be fused with a sum, as on a GPU. Nothing else here changes a result.
const OPTIONS: &str = "-x c -std=gnu11 -O3 -fno-strict-aliasing -fno-math-errno -fno-trapping-math -ffp-contract=fast \
                       -w -shared";
/// Windows always probes large stack frames and relocates code, and its C runtime has the mathematics.
const SYSTEM_OPTIONS: &[&str] = if cfg!(windows) { &[] } else { &["-fstack-clash-protection", "-fPIC"] };
const LIBRARIES: &[&str] = if cfg!(windows) { &[] } else { &["-lm"] };
const PACKAGE: &str =
    if cfg!(windows) { "clang or MinGW-w64's gcc" } else { "gcc or clang (Debian: gcc and libc6-dev)" };
/// Pieces of a grid for each thread, so that threads which finish early find more to do.
const PIECES: u64 = 32;

pub(crate) struct SystemCompiler {
    tool: Tool,
    options: Vec<&'static str>,
    lanes: u32,
}

impl SystemCompiler {
    pub(crate) fn find(level: &Level) -> Result<Arc<dyn Compiler>> {
        let tool = Tool::find(OVERRIDE, ["cc", "gcc", "clang"], PACKAGE)?;
        Ok(Arc::new(Self {
            tool,
            options: OPTIONS
                .split_whitespace()
                .chain(SYSTEM_OPTIONS.iter().copied())
                .chain(level.options())
                .collect(),
            lanes: level.lanes,
        }))
    }
}

impl Compiler for SystemCompiler {
    fn language(&self) -> Language {
        Language::HostC
    }

    fn simd_lanes(&self) -> u32 {
        self.lanes
    }

    fn identity(&self) -> Result<String> {
        Ok(format!("{} {} {:?}", self.tool.identity(), env::consts::ARCH, self.options))
    }

    fn build(&self, source: &[u8]) -> Result<Vec<u8>> {
        let (_folder, path) = library_path()?;
        let options = self.options.iter().chain(&["-"]).chain(LIBRARIES).chain(&["-o"]).map(AsRef::as_ref);
        self.tool.run(options.chain([path.as_os_str()]), source)?;
        fs::read(path).map_err(|cause| error!(Kernel, "the compiler has left no library: {cause}"))
    }
}

impl Toolchain for CpuDevice {
    fn compiler(&self) -> Result<Arc<dyn Compiler>> {
        SystemCompiler::find(Level::best(self.max_lanes))
    }

    fn rank(&self, target: &str) -> Option<usize> {
        Level::usable(self.max_lanes).position(|level| level.target() == target)
    }

    unsafe fn load(
        &self,
        image: &[u8],
        label: &str,
        layout: KernelLayout,
    ) -> Result<(KernelLayout, Box<dyn NativeKernel>)> {
        self.executor.kernel_pools.start()?;
        let Signature { layout, parameters, .. } = Signature::argument_block(ENTRY, layout);
        // SAFETY: the caller vouches for the image.
        let (loaded, arguments) = (unsafe { Loaded::new(image) }?, ArgumentLayout::of_struct(&parameters));
        // SAFETY: whoever runs a `CpuKernel` vouches that the arguments meet its layout.
        let native = CpuKernel::new(label, move |bindings, constants, groups, part| unsafe {
            loaded.run(&arguments, bindings, constants, groups, part)
        });
        Ok((layout, Box::new(native)))
    }
}

type Entry =
    unsafe extern "C" fn(args: *const Aligned, groups: &[u32; 3], first: u64, end: u64, scratch: *mut u8);

/// Sixteen bytes of the argument block, with the alignment that the block needs.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Aligned([u8; 16]);

// SAFETY: it is sixteen bytes with no padding, each of which may hold anything.
unsafe impl bytemuck::Zeroable for Aligned {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Aligned {}

/// A kernel's shared library.
struct Loaded {
    entry: Entry,
    scratch_size: u64,
    /// A workgroup may wait for an earlier one.
    groups_communicate: bool,
    _library: Library,
}

impl Loaded {
    /// # Safety
    /// `image` is a library that was built from [`Language::HostC`].
    unsafe fn new(image: &[u8]) -> Result<Self> {
        // SAFETY: the caller vouches for the image.
        let library = unsafe { library::load(image) }?;
        // SAFETY: the language fixes the symbols' types, and the library is kept with its function.
        let find = || unsafe {
            let number = |name: &str| library.get::<*const u64>(name).map(|symbol| **symbol);
            Ok((*library.get(ENTRY)?, number("rhi_scratch_size")?, number("rhi_groups_communicate")? != 0))
        };
        let (entry, scratch_size, groups_communicate) =
            find().map_err(|cause: libloading::Error| error!(Kernel, "it is no kernel: {cause}"))?;
        Ok(Self { entry, scratch_size, groups_communicate, _library: library })
    }

    /// Runs the workgroups `part` of the grid on the current pool. Workgroup memory and large arrays are on the heap,
    /// so a thread's stack holds little.
    ///
    /// # Safety
    /// As for [`CpuKernel::run`].
    unsafe fn run(
        &self,
        arguments: &ArgumentLayout,
        bindings: &[Bytes],
        constants: &[u8],
        groups: [u32; 3],
        part: Range<u64>,
    ) -> Result<()> {
        let buffers =
            bindings.iter().map(|bytes| Ok((bytes.start.expose_provenance().get() as u64, bytes.len as u64)));
        let mut args: SmallVec<[Aligned; 16]> =
            smallvec::smallvec![Aligned([0; 16]); arguments.size().div_ceil(16)];
        arguments.pack(buffers, constants, bytemuck::cast_slice_mut(&mut args))?;

        // Each thread takes the next piece of the grid.
        let (total, threads) = (part.end - part.start, rayon::current_num_threads() as u64);
        let piece = if self.groups_communicate { 1 } else { total.div_ceil(PIECES * threads).max(1) };
        let next = AtomicU64::new(part.start);
        (0..threads.min(total)).into_par_iter().try_for_each(|_| {
            thread_local! {
                static SCRATCH: RefCell<Option<HostBuffer>> = const { RefCell::new(None) };
            }
            let kept = SCRATCH.take().filter(|scratch| scratch.capacity() >= self.scratch_size);
            let scratch = kept.map_or_else(|| HostBuffer::new(self.scratch_size), Ok)?;
            for first in iter::repeat_with(|| next.fetch_add(piece, Ordering::Relaxed))
                .take_while(|&first| first < part.end)
            {
                let (end, start) = (part.end.min(first + piece), scratch.as_non_null());
                // SAFETY: the caller vouches for the arguments, and the scratch memory is this call's alone. The code
                // zeroes it for each workgroup.
                unsafe { (self.entry)(args.as_ptr(), &groups, first, end, start.as_ptr()) };
            }
            SCRATCH.set(Some(scratch));
            Ok(())
        })
    }
}
