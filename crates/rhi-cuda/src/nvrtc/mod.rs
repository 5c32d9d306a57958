//! CUDA C, compiled by NVRTC.
//!
//! The library is found here and not by cudarc, which looks only for the version that it was built for.

mod library;
#[cfg(target_os = "linux")]
mod process;

use std::env;
use std::ffi::{CStr, CString, c_int, c_void};
use std::path::{Path, PathBuf};

use libloading::Library;
use parking_lot::Mutex;
use rhi_core::backend::{driver_call, native_device};
use rhi_core::{Device, Result, error};

use self::library::{Functions, Outcome};
use crate::adapter::Card;
use crate::device::CudaDevice;
use crate::target::{Abilities, Target};

/// The environment variable that names NVRTC's library, or its folder.
pub(crate) const OVERRIDE: &str = "RHI_NVRTC";
const NAMES: &[&str] = cfg_select! {
    windows => &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
    _ => &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"],
};

/// Compiles CUDA C for `device`, to an image for [`Module::load`](crate::Module::load). If it does not
/// compile, the error has the compiler's log. `options` are NVRTC's, such as `-DTILE=16`.
///
/// NVRTC 12 or 13 is looked for where the environment variable `RHI_NVRTC` says, or else on the
/// system's library path, in the CUDA toolkit and in the active Python environment. On Linux it runs in a process of its own, so its crash is an error.
pub fn compile_c(device: &Device, source: &str, options: &[&str]) -> Result<Vec<u8>> {
    let (nvrtc, target) = Nvrtc::for_card(&native_device::<CudaDevice>(device)?.context.card)?;
    nvrtc.build(source, target, options)
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|cause| {
        error!(InvalidUsage, "compile CUDA C: a zero at byte {} of the text", cause.nul_position())
    })
}

pub(crate) struct Nvrtc {
    functions: Functions,
    /// The file that the library came from.
    #[cfg(target_os = "linux")]
    file: Option<PathBuf>,
    pub(crate) abilities: Abilities,
    _libraries: Vec<Library>,
}

impl Nvrtc {
    /// A compiler whose code `card` runs, and what it is to make.
    pub(crate) fn for_card(card: &Card) -> Result<(&'static Self, Target)> {
        Self::find(|nvrtc| nvrtc.abilities.target_for(card.architecture, card.driver_version))
    }

    pub(crate) fn for_target(target: Target) -> Result<(&'static Self, Target)> {
        Self::find(|nvrtc| nvrtc.abilities.check(target).map(|()| target))
    }

    /// The first that `choose` has a target for. A machine may have both 12 and 13, of which only one suits.
    fn find(choose: impl Fn(&Self) -> Result<Target>) -> Result<(&'static Self, Target)> {
        static LOADED: Mutex<Vec<(PathBuf, &Nvrtc)>> = Mutex::new(Vec::new());
        let _call = driver_call()?;
        let (mut loaded, mut refusal, mut cause) = (LOADED.lock(), None, String::new());
        let mut suits = |nvrtc: &'static Self| {
            choose(nvrtc).map(|target| (nvrtc, target)).map_err(|error| _ = refusal.get_or_insert(error)).ok()
        };
        if let Some(found) = loaded.iter().find_map(|(_, nvrtc)| suits(nvrtc)) {
            return Ok(found);
        }
        let candidates = candidates();
        for path in &candidates {
            if loaded.iter().any(|(known, _)| known == path) {
                continue;
            }
            // SAFETY: these are NVIDIA's libraries, or what the user says is one.
            match unsafe { Self::load(path) } {
                Ok(nvrtc) => {
                    let (_, nvrtc) = loaded.push_mut((path.clone(), Box::leak(Box::new(nvrtc))));
                    if let Some(found) = suits(nvrtc) {
                        return Ok(found);
                    }
                }
                Err(error) => cause = error.to_string(),
            }
        }
        let tried: Vec<_> = candidates.iter().map(|path| path.display().to_string()).collect();
        Err(refusal.unwrap_or_else(|| {
            error!(
                Unavailable,
                "NVRTC was not found (tried {}: {cause}); install the CUDA toolkit or NVIDIA's nvidia-cuda-nvrtc package, and set {OVERRIDE} to its library",
                tried.join(", ")
            )
        }))
    }

    /// # Safety
    /// What loads from `path` is NVRTC.
    unsafe fn load(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the caller vouches for the libraries. The types are those of `nvrtc.h`, the pointers are
        // to locals with the room that is asked for, and the libraries are kept with their functions.
        unsafe {
            let library = Library::new(path)?;
            let query = |name: &str| library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>(name);
            let (mut major, mut minor, mut count) = (0, 0, 0);
            let version =
                *library.get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("nvrtcVersion")?;
            version(&mut major, &mut minor);
            query("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0u32; count.max(0) as usize];
            query("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr().cast());
            Ok(Self {
                functions: Functions::resolve(|name| library.get::<*mut c_void>(name).map(|symbol| *symbol))?,
                #[cfg(target_os = "linux")]
                file: process::file_of(version as *const c_void),
                abilities: Abilities { version: 1000 * major + 10 * minor, architectures },
                _libraries: library::builtins_beside(path)
                    .filter_map(|builtins| Library::new(builtins).ok())
                    .chain([library])
                    .collect(),
            })
        }
    }

    /// Compiles for `target`, unless `options` choose an architecture.
    pub(crate) fn build(&self, source: &str, target: Target, options: &[&str]) -> Result<Vec<u8>> {
        let chosen = options
            .iter()
            .any(|option| option.starts_with("-arch") || option.starts_with("--gpu-architecture"));
        let default = (!chosen).then(|| format!("--gpu-architecture={target}"));
        let options: Vec<CString> = default
            .as_deref()
            .into_iter()
            .chain(options.iter().copied())
            .map(c_string)
            .collect::<Result<_>>()?;
        let source = c_string(source.strip_prefix('\u{feff}').unwrap_or(source))?;
        self.compile(&source, &options, matches!(target, Target::Cubin(_)))?
            .map_err(|message| error!(Kernel, "compile CUDA C: {message}"))
    }

    fn compile(&self, source: &CStr, options: &[CString], wants_cubin: bool) -> Result<Outcome> {
        #[cfg(target_os = "linux")]
        match process::compile(self, source, options, wants_cubin) {
            Ok(outcome) => return Ok(outcome),
            Err(error) => {
                tracing::warn!("NVRTC runs inside this process, since its helper does not start: {error}")
            }
        }
        driver_call().map(|_call| self.functions.compile(source, options, wants_cubin))
    }
}

fn candidates() -> Vec<PathBuf> {
    let within = |folder: PathBuf| NAMES.iter().map(move |name| folder.join(name));
    match env::var_os(OVERRIDE).filter(|path| !path.is_empty()).map(PathBuf::from) {
        Some(folder) if folder.is_dir() => within(folder).collect(),
        Some(library) => vec![library],
        None => {
            let found = folders().into_iter().flat_map(within);
            NAMES.iter().map(PathBuf::from).chain(found.filter(|path| path.exists())).collect()
        }
    }
}

/// Where NVIDIA's installers and wheels put NVRTC: in a toolkit, or in the active Python environment.
fn folders() -> Vec<PathBuf> {
    let roots = |names: &[&str]| {
        Vec::from_iter(
            names.iter().filter_map(env::var_os).map(PathBuf::from).filter(|root| root.is_absolute()),
        )
    };
    let below = |roots: &[PathBuf], folders: &[&str]| {
        Vec::from_iter(roots.iter().flat_map(|root| folders.iter().map(|folder| root.join(folder))))
    };
    let (mut toolkits, environments) =
        (roots(&["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]), roots(&["VIRTUAL_ENV", "CONDA_PREFIX"]));
    if cfg!(windows) {
        let wheels = below(&environments, &[r"Lib\site-packages\nvidia"]);
        return [
            below(&toolkits, &[r"bin\x64", "bin", r"Library\bin"]),
            below(&wheels, &[r"cu13\bin\x86_64", r"cuda_nvrtc\bin"]),
        ]
        .concat();
    }
    toolkits.push("/usr/local/cuda".into());
    let pythons =
        below(&environments, &["lib"]).into_iter().flat_map(|lib| lib.read_dir()).flatten().flatten();
    let pythons = pythons.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"));
    let wheels = Vec::from_iter(pythons.map(|entry| entry.path().join("site-packages/nvidia")));
    [below(&toolkits, &["lib64", "lib"]), below(&wheels, &["cu13/lib", "cuda_nvrtc/lib"])].concat()
}
