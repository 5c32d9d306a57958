//! A bundle's bytes. `docs/bundles.md` describes them.

use rhi_core::{Error, Result, ensure, error};
use xxhash_rust::xxh3::xxh3_128;

use super::index::{Blob, Index};

const MAGIC: &[u8; 12] = b"CrossRHI.rhi";
/// A change to the index, or to what code takes from core, needs a new one. Each release reads all of the earlier ones.
const VERSION: u32 = 1;

/// A bundle that has been checked.
pub(super) struct File<'a> {
    pub(super) index: Index,
    blobs: &'a [u8],
}

/// Adds code to what follows the index.
pub(super) fn append(blobs: &mut Vec<u8>, code: &[u8]) -> Blob {
    blobs.extend(code);
    Blob { offset: blobs.len() - code.len(), size: code.len() }
}

pub(super) fn write(index: &Index, blobs: &[u8]) -> Vec<u8> {
    let index = serde_json::to_vec(index).expect("an index has only strings and numbers");
    let body = [&(index.len() as u64).to_le_bytes(), &index[..], blobs].concat();
    [&MAGIC[..], &VERSION.to_le_bytes(), &xxh3_128(&body).to_le_bytes(), &body].concat()
}

pub(super) fn damaged(how: impl std::fmt::Display) -> Error {
    error!(Kernel, "the bundle is damaged: {how}")
}

impl<'a> File<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self> {
        let short = || damaged(format_args!("it ends after {} bytes, before its index does", bytes.len()));
        let rest = bytes
            .strip_prefix(MAGIC)
            .ok_or_else(|| error!(Kernel, "these {} bytes are no kernel bundle", bytes.len()))?;
        let (version, rest) = rest
            .split_first_chunk()
            .map(|(word, rest)| (u32::from_le_bytes(*word), rest))
            .ok_or_else(short)?;
        ensure!(
            version == VERSION,
            Unsupported,
            "the bundle has the version {version}, and this release reads {VERSION}; update CrossRHI, or make the bundle again"
        );
        let (checksum, body) = rest.split_first_chunk().ok_or_else(short)?;
        let (length, rest) = body.split_first_chunk().ok_or_else(short)?;
        let (index, blobs) = usize::try_from(u64::from_le_bytes(*length))
            .ok()
            .and_then(|it| rest.split_at_checked(it))
            .ok_or_else(short)?;
        let index = serde_json::from_slice::<Index>(index);
        if xxh3_128(body) != u128::from_le_bytes(*checksum) {
            let held = index.map_or(String::new(), |index| format!("; its index lists {index}"));
            return Err(damaged(format_args!(
                "its checksum is wrong, as after a cut or a change of line ends{held}"
            )));
        }
        let file = Self { index: index.map_err(damaged)?, blobs };
        for entry in &file.index.entries {
            entry.layout.to_core()?;
            let mut blobs = entry.code.iter().flat_map(|code| code.indirect.into_iter().chain([code.direct]));
            blobs.try_for_each(|blob| file.blob(blob).map(drop))?;
        }
        Ok(file)
    }

    pub(super) fn blob(&self, Blob { offset, size }: Blob) -> Result<&'a [u8]> {
        self.blobs
            .get(offset..)
            .and_then(|rest| rest.get(..size))
            .ok_or_else(|| damaged("some code lies past its end"))
    }
}
