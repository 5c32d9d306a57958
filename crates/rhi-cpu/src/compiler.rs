//! Kernels from C: the system's compiler builds a shared library, whose function runs workgroups on the pool.

use std::cell::RefCell;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, io, iter};

use libloading::Library;
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use rhi_core::backend::{
    ArgumentLayout, Compiler, ENTRY, Language, NativeKernel, Signature, Tool, Toolchain,
};
use rhi_core::{Error, HostBuffer, KernelLayout, Result, error};
use smallvec::SmallVec;

use crate::binding::Bytes;
use crate::device::CpuDevice;
use crate::kernel::CpuKernel;

/// The environment variable that names the compiler.
const OVERRIDE: &str = "RHI_CC";
/// A product may be fused with a sum, as on a GPU. Nothing else here changes a result.
const OPTIONS: &str = "-x c -std=gnu11 -O3 -fno-strict-aliasing -fno-math-errno -fno-trapping-math -ffp-contract=fast \
                       -fstack-clash-protection -w -shared -fPIC";
/// Pieces of a grid for each thread, so that threads which finish early find more to do.
const PIECES: u64 = 32;

struct SystemCompiler {
    tool: Tool,
    options: Vec<&'static str>,
    lanes: u32,
}

/// The words in this processor's widest vector of at most `max_lanes`, and the options for the extensions that go with it.
/// With `-march=native`, a cache that machines share could not tell those apart.
pub(crate) fn extensions(max_lanes: u32) -> (u32, Vec<&'static str>) {
    let levels: &[(u32, &[Option<&'static str>])] = cfg_select! {
        target_arch = "x86_64" => {{
            macro_rules! detected {
                ($($name:tt)+) => { &[$(is_x86_feature_detected!($name).then_some(concat!("-m", $name))),+] };
            }
            &[
                (4, detected!("sse4.2" "popcnt")),
                (8, detected!("avx2" "fma" "f16c" "lzcnt" "bmi2")),
                (16, detected!("avx512f" "avx512vl" "avx512dq" "avx512bw" "avx512cd")),
            ]
        }}
        _ => &[],
    };
    let usable = levels
        .iter()
        .take_while(|(lanes, options)| *lanes <= max_lanes && options.iter().all(Option::is_some));
    let options = usable.clone().flat_map(|(_, options)| options.iter().flatten().copied());
    (usable.last().map_or(4, |(lanes, _)| *lanes), options.collect())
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

    fn simd_lanes(&self) -> u32 {
        self.lanes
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
        let (lanes, extensions) = extensions(self.max_lanes);
        Ok(Arc::new(SystemCompiler {
            tool,
            options: OPTIONS.split_whitespace().chain(extensions).collect(),
            lanes,
        }))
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
        with_library_path(|path| {
            fs::write(path, image).map_err(no_temporary_file)?;
            // SAFETY: nobody else can have changed the file. The language fixes the symbols' types, and the
            // library is kept with its function.
            let open = || unsafe {
                let library = Library::new(path)?;
                let number = |name: &str| library.get::<*const u64>(name).map(|symbol| **symbol);
                let (scratch_size, groups_communicate) =
                    (number("rhi_scratch_size")?, number("rhi_groups_communicate")? != 0);
                Ok(Self { entry: *library.get(ENTRY)?, scratch_size, groups_communicate, _library: library })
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
