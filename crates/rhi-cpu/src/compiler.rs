//! Kernels from C: the system's compiler builds a shared library, whose function runs workgroups on the pool.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, io};

use libloading::Library;
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use rhi_core::backend::{Compiler, ENTRY, Language, Tool, Toolchain, new_kernel};
use rhi_core::{Device, Error, HostBuffer, Kernel, KernelLayout, Result, error};
use smallvec::SmallVec;

use crate::binding::Bytes;
use crate::device::CpuDevice;
use crate::kernel::CpuKernel;

/// The environment variable that names the compiler.
const OVERRIDE: &str = "RHI_CC";
/// Nothing here changes a result: with no contraction, a product is rounded before it is added, as in Rust.
const OPTIONS: &str = "-x c -std=gnu11 -O3 -fno-strict-aliasing -fno-math-errno -fno-trapping-math -ffp-contract=off \
                       -fstack-clash-protection -w -shared -fPIC";
/// Pieces of a grid for each thread, so that threads which finish early find more to do.
const PIECES: u64 = 32;

struct SystemCompiler {
    tool: Tool,
    options: Vec<&'static str>,
}

/// This processor's extensions by name. With `-march=native`, a cache that machines share could not tell them apart.
fn extensions() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! detected {
            ($($name:tt)+) => { [$(is_x86_feature_detected!($name).then_some(concat!("-m", $name))),+] };
        }
        detected!("sse4.2" "popcnt" "lzcnt" "bmi2" "avx2" "fma" "avx512f" "avx512vl" "avx512dq" "avx512bw" "avx512cd")
            .into_iter()
            .flatten()
            .collect()
    }
    #[cfg(not(target_arch = "x86_64"))]
    Vec::new()
}

/// Calls `work` with a path in a folder that only this user can enter, and that is removed afterwards.
fn with_library_path<T>(work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    // The loader takes a path that it has seen before for the library that it loaded then.
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("crossrhi-").tempdir().map_err(no_temporary_file)?;
    let name = format!("kernel{}{}", COUNT.fetch_add(1, Ordering::Relaxed), env::consts::DLL_SUFFIX);
    work(&folder.path().join(name))
}

fn no_temporary_file(cause: io::Error) -> Error {
    error!(
        Unavailable,
        "a kernel needs a temporary file in {}; set TMPDIR to another folder: {cause}",
        env::temp_dir().display()
    )
}

impl Compiler for SystemCompiler {
    fn language(&self) -> Language {
        Language::HostC
    }

    fn identity(&self) -> Result<String> {
        Ok(format!("{} {} {:?}", self.tool.identity(), env::consts::ARCH, self.options))
    }

    fn build(&self, source: &[u8]) -> Result<Vec<u8>> {
        with_library_path(|path| {
            let options = self.options.iter().chain(&["-", "-lm", "-o"]).map(AsRef::as_ref);
            self.tool.run(options.chain([path.as_os_str()]), source)?;
            fs::read(path).map_err(|cause| error!(Kernel, "the compiler has left no library: {cause}"))
        })
    }
}

impl Toolchain for CpuDevice {
    fn compiler(&self) -> Result<Arc<dyn Compiler>> {
        let tool = Tool::find(OVERRIDE, ["cc", "gcc", "clang"], "gcc or clang (Debian: gcc and libc6-dev)")?;
        Ok(Arc::new(SystemCompiler {
            tool,
            options: OPTIONS.split_whitespace().chain(extensions()).collect(),
        }))
    }

    unsafe fn load(
        &self,
        device: &Device,
        image: &[u8],
        label: &str,
        layout: KernelLayout,
    ) -> Result<Kernel> {
        self.executor.kernel_pool()?;
        // SAFETY: the caller vouches for the image.
        let loaded =
            unsafe { Loaded::new(image) }.map_err(|error| error.context(format_args!("kernel {label:?}")))?;
        // SAFETY: whoever runs a `CpuKernel` vouches that the arguments meet its layout.
        let native = CpuKernel::new(label, move |bindings, constants, groups| unsafe {
            loaded.run(bindings, constants, groups)
        });
        // SAFETY: the device is this one, and the caller vouches that the code keeps to the layout.
        unsafe { new_kernel(device, label, layout, Box::new(native)) }
    }
}

type Entry =
    unsafe extern "C" fn(args: *const Cell, groups: &[u32; 3], first: u64, end: u64, scratch: *mut u8);

/// Sixteen bytes of the argument block: a buffer's address and length, or constants.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Cell([u64; 2]);

struct Loaded {
    entry: Entry,
    scratch_size: u64,
    _library: Library,
}

impl Loaded {
    /// # Safety
    /// `image` is a library that was built from [`Language::HostC`].
    unsafe fn new(image: &[u8]) -> Result<Self> {
        with_library_path(|path| {
            fs::write(path, image).map_err(no_temporary_file)?;
            // SAFETY: nobody else can have changed the file. The language fixes the symbols' types, and the
            // library is kept with its function.
            let open = || unsafe {
                let library = Library::new(path)?;
                let (entry, scratch_size) =
                    (*library.get(ENTRY)?, **library.get::<*const u64>("rhi_scratch_size")?);
                Ok(Self { entry, scratch_size, _library: library })
            };
            open().map_err(|cause: libloading::Error| {
                let detail =
                    std::error::Error::source(&cause).map_or_else(|| cause.to_string(), ToString::to_string);
                error!(
                    Kernel,
                    "it cannot be loaded (if the folder is mounted noexec, set TMPDIR to another): {detail}"
                )
            })
        })
    }

    /// Runs the grid on the current pool. Workgroup memory is on the heap, so a thread's stack holds no more
    /// than one invocation's variables.
    ///
    /// # Safety
    /// As for [`CpuKernel::run`].
    unsafe fn run(&self, bindings: &[Bytes], constants: &[u8], groups: [u32; 3]) -> Result<()> {
        let buffers = bindings
            .iter()
            .map(|bytes| Cell([bytes.start.expose_provenance().get() as u64, bytes.len as u64]));
        let constants = constants.chunks(size_of::<Cell>()).map(|bytes| {
            let mut words = [0; 2];
            bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
            Cell(words)
        });
        let args: SmallVec<[Cell; 16]> = buffers.chain(constants).collect();

        let total: u64 = groups.map(u64::from).iter().product();
        let piece = total.div_ceil(PIECES * rayon::current_num_threads() as u64).max(1);
        (0..total.div_ceil(piece)).into_par_iter().try_for_each(|index| {
            thread_local! {
                static SCRATCH: RefCell<Option<HostBuffer>> = const { RefCell::new(None) };
            }
            let kept = SCRATCH.take().filter(|scratch| scratch.capacity() >= self.scratch_size);
            let (scratch, first) =
                (kept.map_or_else(|| HostBuffer::new(self.scratch_size), Ok)?, index * piece);
            let (last, start) = (total.min(first + piece), scratch.as_non_null());
            // SAFETY: the caller vouches for the arguments, and the scratch memory is this call's alone. The code
            // zeroes it for each workgroup.
            unsafe { (self.entry)(args.as_ptr(), &groups, first, last, start.as_ptr()) };
            SCRATCH.set(Some(scratch));
            Ok(())
        })
    }
}
