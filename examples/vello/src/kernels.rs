//! Vello's shaders as kernels of one device.

use crossrhi::{CompileDesc, Device, Kernel, Result};
use vello_shaders::SHADERS;

macro_rules! kernels {
    ($($stage:ident $name:literal)+) => {
        /// One kernel for each stage.
        pub struct Kernels {
            $(pub(crate) $stage: Kernel,)+
        }

        impl Kernels {
            /// Compiles the WGSL, which needs the device's compiler.
            pub fn compile(device: &Device) -> Result<Self> {
                let compile = |wgsl: &str, name: &str| crossrhi::compile_with(device, &CompileDesc::new(wgsl).label(name));
                Ok(Self { $($stage: compile(&SHADERS.$stage.wgsl.code, $name)?,)+ })
            }

            /// Loads what the build script has made, which needs no compiler.
            #[cfg(feature = "bundles")]
            pub fn load(device: &Device) -> Result<Self> {
                Ok(Self { $($stage: crossrhi::include_bundle!($name).load(device, "main")?,)+ })
            }
        }
    };
}

with_stages!(kernels);
