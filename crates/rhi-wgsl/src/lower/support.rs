//! Whether the target has what an entry point uses. Code that an override rules out needs nothing.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rhi_core::backend::Language;
use rhi_core::{AdapterInfo, Features, Format};

use super::Lowerer;
use crate::fault::{Result, Span, require};
use crate::tree::Stage;
use crate::types::{Count, Scalar, TextureClass, Type};

/// What code is generated for.
pub(crate) struct Support<'a> {
    pub(crate) language: Language,
    /// In C, the invocations of a subgroup.
    pub(crate) lanes: u32,
    pub(crate) info: &'a AdapterInfo,
    /// What messages call it.
    pub(crate) name: &'a str,
    /// The features that have been asked for.
    pub(crate) needs: RefCell<BTreeSet<&'static str>>,
}

/// `false` for a name that is no feature of kernels.
pub(crate) fn has_feature(features: &Features, name: &str) -> bool {
    macro_rules! among {
        ($($feature:ident)+) => { match name { $(stringify!($feature) => features.$feature,)+ _ => false } };
    }
    among!(float16 float64 int64 int64_atomics subgroups textures image_arrays nonuniform_image_arrays cube_arrays
        image_tables clip_distances draw_index primitive_index dual_source_blending)
}

impl Support<'_> {
    pub(super) fn need(&self, feature: &'static str, span: Span) -> Result<()> {
        self.needs.borrow_mut().insert(feature);
        let has = has_feature(&self.info.features, feature);
        require!(has, Unsupported, span, "this needs the feature {feature}, which {} lacks", self.name);
        Ok(())
    }

    pub(super) fn check_type(&self, ty: &Type, span: Span) -> Result<()> {
        let traits = match ty {
            Type::Pointer(pointer) | Type::Reference(pointer) => pointer.to.traits(),
            _ => ty.traits(),
        };
        for scalar in traits.scalars.iter() {
            match scalar {
                Scalar::F16 => self.need("float16", span)?,
                Scalar::F64 => self.need("float64", span)?,
                Scalar::I64 | Scalar::U64 if traits.atomics.has(scalar) => {
                    self.need("int64_atomics", span)?
                }
                Scalar::I64 | Scalar::U64 => self.need("int64", span)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn check_handle(&self, ty: &Type, span: Span) -> Result<()> {
        self.need("textures", span)?;
        match ty {
            Type::BindingArray(element, count) => {
                self.need(if *count == Count::Runtime { "image_tables" } else { "image_arrays" }, span)?;
                self.check_handle(element, span)
            }
            Type::Texture(texture) => {
                if let TextureClass::Storage { format, reads, .. } = texture.class {
                    require!(
                        format.format != Format::Bgra8Unorm || !reads,
                        Unsupported,
                        span,
                        "a storage texture of {format} can only be written"
                    );
                }
                if texture.is_cube() && texture.has_layers() {
                    self.need("cube_arrays", span)
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_divergent_index(&self, span: Span) -> Result<()> {
        self.needs.borrow_mut().insert("nonuniform_image_arrays");
        require!(
            self.info.features.nonuniform_image_arrays,
            Unsupported,
            span,
            "this index may differ between invocations, which needs the feature nonuniform_image_arrays, and {} lacks it",
            self.name
        );
        Ok(())
    }
}

impl Lowerer<'_> {
    pub(super) fn use_subgroups(&mut self, span: Span) -> Result<()> {
        self.b.program.has_subgroups = true;
        require!(
            self.entry.stage == Stage::Compute,
            Unsupported,
            span,
            "subgroup operations run only in kernels"
        );
        self.support.need("subgroups", span)
    }

    /// `what` is the subject of the message.
    pub(super) fn require_stage(&self, stage: Stage, what: &str, span: Span) -> Result<()> {
        let wanted = if stage == Stage::Compute { "a kernel" } else { "a fragment shader" };
        require!(self.entry.stage == stage, Kernel, span, "only {wanted} can use {what}");
        Ok(())
    }
}
