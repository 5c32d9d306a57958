//! From WGSL to the language of a compiler.

use rhi_core::backend::Language;
use rhi_core::{Device, Result, error};

use crate::{CompileDesc, Compiled};

pub(crate) fn translate(desc: &CompileDesc<'_>, language: Language, _: Option<&Device>) -> Result<Compiled> {
    Err(error!(Unsupported, "{} bytes of WGSL cannot be translated to {language:?} yet", desc.wgsl.len()))
}
