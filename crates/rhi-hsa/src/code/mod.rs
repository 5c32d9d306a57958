//! Reading code objects and offload bundles. ROCr trusts the offsets in a file and ignores its metadata,
//! so both are looked at here first.

mod bundle;
mod metadata;
mod target;
#[cfg(test)]
mod tests;

use object::LittleEndian as Little;
use object::elf::{EM_AMDGPU, ET_DYN, FileHeader64, SHT_DYNSYM, STT_OBJECT};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use rhi_core::{Error, Result, ensure, error};

pub(crate) use self::metadata::{Argument, ArgumentKind, Hidden, KernelInfo};
pub(crate) use self::target::{rank, without_triple};

const OS_ABI_HSA: u8 = 64;
const METADATA_NOTE: u32 = 32;
/// The section that `rhi-wgsl` gives a kernel which has atomics on its buffers.
const ATOMICS_SECTION: &[u8] = b".rhi.atomics";

/// A whole, linked code object that the GPU can run.
#[derive(Clone)]
pub(crate) struct CodeObject<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) version: u32,
    pub(crate) kernels: Vec<KernelInfo>,
    /// The variables that it defines, and those that it leaves to the loader.
    pub(crate) variables: Vec<String>,
    pub(crate) external: Vec<String>,
}

impl<'a> CodeObject<'a> {
    /// The code object in `image` for a GPU that runs `targets`, the best first.
    pub(crate) fn choose(image: &'a [u8], targets: &[String]) -> Result<Self> {
        let ours = targets.join(" or ");
        let bytes = match bundle::entries(image)? {
            None => image,
            Some(entries) => {
                let fitting =
                    entries.iter().filter_map(|entry| Some((target::rank(entry.target, targets)?, entry)));
                let best = fitting.min_by_key(|(rank, _)| *rank).ok_or_else(|| {
                    let theirs: Vec<_> = entries.iter().map(|entry| entry.target).collect();
                    error!(Kernel, "the bundle has code for [{}], and the GPU runs {ours}", theirs.join(", "))
                })?;
                best.1.code
            }
        };
        let (version, note) = check_elf(bytes)?;
        let (theirs, mut kernels) = metadata::read(note)?;
        let has_atomics = has_section(bytes, ATOMICS_SECTION);
        kernels.iter_mut().for_each(|kernel| kernel.has_atomics = has_atomics);
        ensure!(
            target::rank(&theirs, targets).is_some(),
            Kernel,
            "the code is for {theirs}, and the GPU runs {ours}"
        );
        let (mut variables, mut external) = (Vec::new(), Vec::new());
        for (name, is_defined) in data_symbols(bytes).map_err(|cause| damaged(bytes, cause))? {
            // A kernel's descriptor is an object too.
            if kernels.iter().all(|kernel| kernel.symbol != name) {
                if is_defined { &mut variables } else { &mut external }.push(name);
            }
        }
        Ok(Self { bytes, version, kernels, variables, external })
    }
}

fn damaged(bytes: &[u8], cause: object::Error) -> Error {
    error!(Kernel, "the code object of {} bytes is cut short or damaged ({cause})", bytes.len())
}

/// The names that the loader sees of all but code, each with whether the file defines it.
fn data_symbols(bytes: &[u8]) -> object::Result<Vec<(String, bool)>> {
    let sections = FileHeader64::<Little>::parse(bytes)?.sections(Little, bytes)?;
    let symbols = sections.symbols(Little, bytes, SHT_DYNSYM)?;
    let data =
        symbols.iter().skip(1).filter(|symbol| symbol.st_type() == STT_OBJECT || symbol.is_undefined(Little));
    data.map(|symbol| {
        let name = String::from_utf8_lossy(symbols.symbol_name(Little, symbol)?);
        Ok((name.into_owned(), !symbol.is_undefined(Little)))
    })
    .collect()
}

fn has_section(bytes: &[u8], name: &[u8]) -> bool {
    let sections = FileHeader64::<Little>::parse(bytes).and_then(|header| header.sections(Little, bytes));
    sections.is_ok_and(|sections| sections.section_by_name(Little, name).is_some())
}

/// Checks that all parts of the file are there, and returns its version and its metadata.
fn check_elf(bytes: &[u8]) -> Result<(u32, &[u8])> {
    ensure!(
        bytes.starts_with(b"\x7fELF"),
        Kernel,
        "the image is neither a code object nor an offload bundle"
    );
    let damaged = |cause: object::Error| damaged(bytes, cause);
    let header = FileHeader64::<Little>::parse(bytes).map_err(damaged)?;
    let (endian, ident) = (header.endian().map_err(damaged)?, header.e_ident());
    ensure!(
        header.e_machine(endian) == EM_AMDGPU && ident.os_abi.0 == OS_ABI_HSA,
        Kernel,
        "the file is not for the target amdgcn-amd-amdhsa"
    );
    ensure!(
        header.e_type(endian) == ET_DYN,
        Kernel,
        "the code object is not linked; run ld.lld -shared on it"
    );
    // Version 6 differs from 5 only in allowing generic targets. It is ROCm 7's default.
    let version = u32::from(ident.abi_version) + 2;
    ensure!(
        (4..=6).contains(&version),
        Kernel,
        "the code object has version {version}; build it with -mcode-object-version=5"
    );

    let mut metadata = None;
    for segment in header.program_headers(endian, bytes).map_err(damaged)? {
        let whole =
            segment.data(endian, bytes).is_ok() && segment.p_filesz(endian) <= segment.p_memsz(endian);
        ensure!(
            whole,
            Kernel,
            "the code object of {} bytes is cut short or damaged (in a segment)",
            bytes.len()
        );
    }
    for section in header.sections(endian, bytes).map_err(damaged)?.iter() {
        section.data(endian, bytes).map_err(damaged)?;
        for note in section.notes(endian, bytes).map_err(damaged)?.into_iter().flatten() {
            let note = note.map_err(damaged)?;
            if note.name() == b"AMDGPU" && note.n_type(endian).0 == METADATA_NOTE {
                ensure!(
                    metadata.replace(note.desc()).is_none(),
                    Kernel,
                    "the code object has several notes of metadata; link its parts as bitcode (-flto)"
                );
            }
        }
    }
    Ok((version, metadata.ok_or_else(|| error!(Kernel, "the code object has no metadata"))?))
}
