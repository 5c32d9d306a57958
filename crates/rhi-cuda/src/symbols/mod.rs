//! The kernels and variables in an image. Before CUDA 12.4 the driver lists no kernels, and it lists no variables at all.

mod ptx;

use object::LittleEndian as Little;
use object::elf::{FileHeader64, SHT_SYMTAB, STT_FUNC, STT_SECTION};
use object::read::elf::{FileHeader, Sym};
use rhi_core::{Result, error};

pub(crate) use self::ptx::define_external;

pub(crate) const ELF_MAGIC: &[u8] = b"\x7fELF";
pub(crate) const FATBIN_MAGIC: &[u8] = &0xba55_ed50u32.to_le_bytes();

/// The bit of `st_other` that tells a kernel from a function.
const ENTRY_POINT: u8 = 0x10;
/// The sections of the variables that the host can look up.
const VARIABLE_SECTIONS: [&[u8]; 3] = [b".nv.global", b".nv.global.init", b".nv.constant3"];
/// The kinds of a fatbin's entries that hold PTX and a cubin.
const CODE_KINDS: [u64; 2] = [1, 2];
/// An entry's flags for LZ4 and for Zstandard.
const COMPRESSED: u64 = 0x2000 | 0x8000;

/// Each list is in alphabetical order.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Symbols {
    pub(crate) kernels: Vec<String>,
    pub(crate) variables: Vec<String>,
    /// Those of the variables that PTX declares, and leaves to be defined.
    pub(crate) external: Vec<String>,
}

impl Symbols {
    pub(crate) fn of(image: &[u8]) -> Result<Self> {
        let code = if image.starts_with(FATBIN_MAGIC) { plain_entry(image) } else { Some(image) };
        let code = code.ok_or_else(|| {
            error!(Unsupported, "all of the fatbin's code is compressed; build it with nvcc --no-compress")
        })?;
        let mut symbols = match code.starts_with(ELF_MAGIC) {
            true => of_cubin(code).map_err(|cause| error!(Kernel, "the cubin is damaged ({cause})"))?,
            false => ptx::symbols(code),
        };
        // The compiler names string literals, and the constants of its own headers, in ways that no source can.
        symbols.variables.retain(|name| !name.starts_with('$') && !name.contains("_INTERNAL_"));
        for names in [&mut symbols.kernels, &mut symbols.variables, &mut symbols.external] {
            names.sort_unstable();
            names.dedup();
        }
        Ok(symbols)
    }
}

/// The little-endian number of `size` bytes at `offset`.
pub(crate) fn field(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    Some(
        bytes.get(offset..offset + size)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
    )
}

/// A fatbin's first entry of code that is not compressed. All are built from the same source.
fn plain_entry(fatbin: &[u8]) -> Option<&[u8]> {
    let length = |bytes: &[u8], offset: usize, size: usize| usize::try_from(field(bytes, offset, size)?).ok();
    let mut entries = fatbin.get(length(fatbin, 6, 2)?..)?.get(..length(fatbin, 8, 8)?)?;
    loop {
        let header = entries.split_off(..length(entries, 4, 4)?)?;
        let payload = entries.split_off(..length(header, 8, 8)?)?;
        if CODE_KINDS.contains(&field(header, 0, 2)?) && field(header, 40, 8)? & COMPRESSED == 0 {
            return Some(payload);
        }
    }
}

fn of_cubin(cubin: &[u8]) -> object::Result<Symbols> {
    let sections = FileHeader64::<Little>::parse(cubin)?.sections(Little, cubin)?;
    let (table, mut found) = (sections.symbols(Little, cubin, SHT_SYMTAB)?, Symbols::default());
    for (index, symbol) in table.enumerate().filter(|(_, symbol)| symbol.st_type() != STT_SECTION) {
        let Some(section) = table.symbol_section(Little, symbol, index)? else { continue };
        let name = String::from_utf8_lossy(table.symbol_name(Little, symbol)?).into_owned();
        if symbol.st_type() == STT_FUNC && symbol.st_other().0 & ENTRY_POINT != 0 {
            found.kernels.push(name);
        } else if VARIABLE_SECTIONS.contains(&sections.section_name(Little, sections.section(section)?)?) {
            found.variables.push(name);
        }
    }
    Ok(found)
}
