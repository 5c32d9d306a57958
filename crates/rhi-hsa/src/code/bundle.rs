//! Clang's offload bundles, in which HIP keeps a code object for each target.

use rhi_core::{Result, ensure, error};

use super::without_triple;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";

pub(super) struct Entry<'a> {
    pub(super) target: &'a str,
    pub(super) code: &'a [u8],
}

/// The entries for AMD's GPUs, or `None` if `image` is no bundle.
pub(super) fn entries(image: &[u8]) -> Result<Option<Vec<Entry<'_>>>> {
    ensure!(
        !image.starts_with(COMPRESSED_MAGIC),
        Unsupported,
        "the bundle is compressed; build it with --no-offload-compress, or unpack it with clang-offload-bundler"
    );
    let cut_short = || error!(Kernel, "the bundle of {} bytes is cut short or damaged", image.len());
    image.strip_prefix(MAGIC).map(|table| read(image, table).ok_or_else(cut_short)).transpose()
}

/// The table has a count, and then each entry's offset, size and name.
fn read<'a>(image: &'a [u8], mut table: &'a [u8]) -> Option<Vec<Entry<'a>>> {
    let mut entries = Vec::new();
    for _ in 0..number(&mut table)? {
        let (offset, size, name_size) = (number(&mut table)?, number(&mut table)?, number(&mut table)?);
        let name = str::from_utf8(table.split_off(..name_size)?).ok()?;
        let code = image.get(offset..)?.get(..size)?;
        if name.contains("-amdgcn-amd-amdhsa-") {
            entries.push(Entry { target: without_triple(name), code });
        }
    }
    Some(entries)
}

fn number(table: &mut &[u8]) -> Option<usize> {
    u64::from_le_bytes(table.split_off(..8)?.try_into().ok()?).try_into().ok()
}
