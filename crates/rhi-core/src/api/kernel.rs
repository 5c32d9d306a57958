//! Kernels, and what they declare about their arguments.

use std::fmt;
use std::sync::Arc;

use crate::api::Device;
use crate::base::{Name, Occasion, Result, renew_exit_handler};
use crate::contract::{KernelCode, KernelLayout, NativeKernel, SetLayouts};

/// KernelCode that a device runs over a grid of workgroups. Each backend has its own way to make one.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) code: Arc<KernelCode>,
    device: Device,
}

impl Kernel {
    pub(crate) fn new(
        device: &Device,
        label: &str,
        layout: KernelLayout,
        native: Box<dyn NativeKernel>,
    ) -> Self {
        let sets = if layout.takes_sets() {
            SetLayouts::new(device, &layout.resources)
        } else {
            SetLayouts::default()
        };
        renew_exit_handler(Occasion::KernelBuilt);
        let code = KernelCode {
            name: Name::new("kernel", Some(label)),
            layout,
            can_fail: native.can_fail(),
            native: device.scheduler().frees().wrap(native),
            sets,
        };
        Self { code: Arc::new(code), device: device.clone() }
    }

    /// The device that the kernel runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The kernel's name in messages and debuggers.
    pub fn label(&self) -> &str {
        self.code.name.label().unwrap_or_default()
    }

    /// The fewest workgroups that have an invocation for each point of `extent`.
    pub fn groups_for(&self, extent: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|axis| extent[axis].div_ceil(self.layout().workgroup_size[axis]))
    }

    /// The arguments that a dispatch must pass.
    pub fn layout(&self) -> &KernelLayout {
        &self.code.layout
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.code.name).field("device", &self.device).finish()
    }
}

impl KernelLayout {
    pub(crate) fn check(&self, device: &Device) -> Result<()> {
        let limits = &device.info().limits;
        let bindings = self.bindings.len();
        ensure!(
            bindings <= limits.max_bindings as usize,
            InvalidUsage,
            "{bindings} buffers exceed the limit max_bindings ({})",
            limits.max_bindings
        );
        limits.check_constants(self.constants_size)?;
        self.check_launch(limits, self.workgroup_size, self.workgroup_memory)?;
        for (index, binding) in self.bindings.iter().enumerate() {
            binding.check().map_err(|error| error.context(format_args!("buffer {index}")))?;
        }
        if self.takes_sets() {
            return SetLayouts::check(device, &self.resources);
        }
        let named = self.resources.len();
        ensure!(
            named == 0 || named == bindings,
            InvalidUsage,
            "it has {bindings} buffers, and names {named}"
        );
        Ok(())
    }
}
