//! Finds the PTX in the images that `cuModuleLoadData` takes: text, cubins and fatbins.

use std::ffi::CStr;

use crate::Error;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const ELF_HEADER_SIZE: usize = 64;
const FATBIN_MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
const FATBIN_HEADER_SIZE: usize = 16;
const ENTRY_PTX: usize = 1;
const ENTRY_CUBIN: usize = 2;
/// One flag for LZ4 and one for Zstandard.
const ENTRY_COMPRESSED: usize = 0x2000 | 0x8000;
const PTX_SECTION: &[u8] = b".nv_debug_ptx_txt\0";

/// Returns the PTX of an image: PTX text, an uncompressed fatbin, or a cubin built with line information.
///
/// # Errors
///
/// [`Error::Image`] if the image is damaged or holds no uncompressed PTX.
pub fn ptx_in_image(image: &[u8]) -> Result<String, Error> {
    if image.starts_with(ELF_MAGIC) {
        ptx_in_cubin(image)
    } else if image.starts_with(FATBIN_MAGIC) {
        ptx_in_fatbin(image)
    } else {
        text(image.split(|&byte| byte == 0).next().unwrap_or_default())
    }
}

/// Returns the length of an image that came without one. For PTX text, that includes the final NUL.
///
/// # Safety
///
/// `start` must point to NUL-ended text, a whole 64-bit ELF file or a whole fatbin.
pub unsafe fn image_len(start: *const u8) -> usize {
    // SAFETY: neither magic number holds a NUL, so the comparison stops at or before the end of text.
    let starts_with = |magic: &[u8]| magic.iter().enumerate().all(|(i, &b)| unsafe { *start.add(i) } == b);
    if starts_with(ELF_MAGIC) {
        // SAFETY: a whole ELF file includes its header.
        let header = unsafe { std::slice::from_raw_parts(start, ELF_HEADER_SIZE) };
        elf_len(header).unwrap_or(ELF_HEADER_SIZE)
    } else if starts_with(FATBIN_MAGIC) {
        // SAFETY: a whole fatbin includes its header.
        let header = unsafe { std::slice::from_raw_parts(start, FATBIN_HEADER_SIZE) };
        fatbin_len(header).unwrap_or(FATBIN_HEADER_SIZE)
    } else {
        // SAFETY: it is neither binary format, so the caller has promised a NUL.
        unsafe { CStr::from_ptr(start.cast()) }.count_bytes() + 1
    }
}

/// NVIDIA's tools put the tables of sections and segments after all the contents.
fn elf_len(header: &[u8]) -> Result<usize, Error> {
    let table_end = |offset, sizes| {
        let size = field(header, sizes, 2)? * field(header, sizes + 2, 2)?;
        field(header, offset, 8)?.checked_add(size).ok_or_else(damaged)
    };
    Ok(table_end(32, 54)?.max(table_end(40, 58)?).max(ELF_HEADER_SIZE))
}

fn fatbin_len(header: &[u8]) -> Result<usize, Error> {
    field(header, 6, 2)?.checked_add(field(header, 8, 8)?).ok_or_else(damaged)
}

fn ptx_in_cubin(elf: &[u8]) -> Result<String, Error> {
    let (entry_size, count) = (field(elf, 58, 2)?, field(elf, 60, 2)?);
    let table = part(elf, field(elf, 40, 8)?, entry_size * count)?;
    let header = |index| part(table, index * entry_size, entry_size);
    let contents = |header| part(elf, field(header, 24, 8)?, field(header, 32, 8)?);
    let names = contents(header(field(elf, 62, 2)?)?)?;
    for index in 0..count {
        let header = header(index)?;
        if names.get(field(header, 0, 4)?..).is_some_and(|name| name.starts_with(PTX_SECTION)) {
            // The section ends each line with a NUL.
            return Ok(text(contents(header)?)?.replace('\0', "\n"));
        }
    }
    Err(Error::Image("the cubin holds machine code only; build it with line information".into()))
}

fn ptx_in_fatbin(fatbin: &[u8]) -> Result<String, Error> {
    let mut entries =
        part(fatbin, 0, fatbin_len(fatbin)?)?.get(field(fatbin, 6, 2)?..).ok_or_else(damaged)?;
    let mut fallback = Err(Error::Image("the fatbin holds no uncompressed PTX".into()));
    while !entries.is_empty() {
        let (header_size, size) = (field(entries, 4, 4)?, field(entries, 8, 8)?);
        let payload = part(entries, header_size, size)?;
        let header = part(entries, 0, header_size)?;
        if field(header, 40, 8)? & ENTRY_COMPRESSED == 0 {
            match field(header, 0, 2)? {
                ENTRY_PTX => return Ok(text(payload)?.trim_end_matches('\0').to_owned()),
                ENTRY_CUBIN => fallback = ptx_in_cubin(payload).or(fallback),
                _ => {}
            }
        }
        entries = &entries[header_size + size..];
    }
    fallback
}

fn part(bytes: &[u8], offset: usize, size: usize) -> Result<&[u8], Error> {
    bytes.get(offset..).and_then(|rest| rest.get(..size)).ok_or_else(damaged)
}

/// Reads a little-endian integer of `size` bytes.
fn field(bytes: &[u8], offset: usize, size: usize) -> Result<usize, Error> {
    let mut value = [0; 8];
    value[..size].copy_from_slice(part(bytes, offset, size)?);
    usize::try_from(u64::from_le_bytes(value)).map_err(|_| damaged())
}

fn text(bytes: &[u8]) -> Result<String, Error> {
    String::from_utf8(bytes.to_vec()).map_err(|_| Error::Image("it is not text, a cubin or a fatbin".into()))
}

fn damaged() -> Error {
    Error::Image("it is truncated or damaged".into())
}
