//! Vertex and fragment shaders.

use std::ffi::CString;

use ash::vk;
use rhi_core::backend::NativeShader;

use crate::raw::Owned;

pub(crate) struct Shader {
    pub(crate) module: Owned<vk::ShaderModule>,
    pub(crate) entry: CString,
}

impl NativeShader for Shader {}
