//! NVRTC, which comes as a library and has no program.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr;

use anyhow::{Context, Result, ensure};
use libloading::Library;

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create =
    unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;
type Get<T> = unsafe extern "C" fn(Program, *mut T) -> c_int;

pub(super) struct Nvrtc {
    library: Library,
    /// NVRTC opens this by name, which finds it only if it is loaded already.
    _builtins: Library,
}

impl Nvrtc {
    pub(super) fn load(folder: &Path) -> Result<Self> {
        // SAFETY: these are NVIDIA's libraries, whose initialisers have no preconditions.
        let open = |name| unsafe { Library::new(folder.join(name)) }.with_context(|| format!("load {name}"));
        Ok(Self { _builtins: open("libnvrtc-builtins.so.12.0")?, library: open("libnvrtc.so.12")? })
    }

    pub(super) fn ptx(&self, name: &str, source: &[u8], options: &[&CStr]) -> Result<Vec<u8>> {
        let (c_name, source, mut program) = (CString::new(name)?, CString::new(source)?, ptr::null_mut());
        let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        // SAFETY: the types are those of `nvrtc.h`, the strings outlive the calls, and the program is
        // destroyed after its last use.
        let (status, log, ptx) = unsafe {
            let create = self.library.get::<Create>("nvrtcCreateProgram")?;
            let compile = self.library.get::<Compile>("nvrtcCompileProgram")?;
            let destroy = self.library.get::<Destroy>("nvrtcDestroyProgram")?;
            let status = create(&mut program, source.as_ptr(), c_name.as_ptr(), 0, ptr::null(), ptr::null());
            ensure!(status == 0, "nvrtcCreateProgram failed with {status}");
            let status = compile(program, options.len() as _, options.as_ptr());
            let results = (status, self.text(program, "ProgramLog"), self.text(program, "PTX"));
            destroy(&mut program);
            results
        };
        ensure!(status == 0, "{name} does not compile:\n{}", String::from_utf8_lossy(&log?));
        ptx
    }

    /// One of the program's outputs, without its final zero.
    ///
    /// # Safety
    /// `program` is live, and `output` is `PTX` or `ProgramLog`.
    unsafe fn text(&self, program: Program, output: &str) -> Result<Vec<u8>> {
        let (get, mut size) = (format!("nvrtcGet{output}"), 0);
        // SAFETY: the caller vouches for the program and the names. The text gets the room that NVRTC asks for.
        unsafe {
            let status = self.library.get::<Get<usize>>(format!("{get}Size"))?(program, &mut size);
            ensure!(status == 0, "{get}Size failed with {status}");
            let mut text = vec![0; size];
            let status = self.library.get::<Get<u8>>(get.as_str())?(program, text.as_mut_ptr());
            ensure!(status == 0, "{get} failed with {status}");
            text.pop();
            Ok(text)
        }
    }
}
