//! Kernels, and what they declare about their arguments.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::api::Device;
use crate::base::{Name, Occasion, Result, renew_exit_handler};
use crate::contract::{Extras, KernelCode, KernelLayout, NativeKernel, SetLayouts};

/// Code that a device runs over a grid of workgroups. Each backend has its own way to make one.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) code: Arc<KernelCode>,
    variant: Option<Arc<Variant>>,
    device: Device,
}

type Build = Box<dyn Fn(&Device) -> Result<Kernel> + Send + Sync>;

/// The same kernel as one that reads its own grid, which is built when it is first needed.
struct Variant {
    build: Build,
    built: OnceLock<Arc<KernelCode>>,
}

impl KernelCode {
    pub(crate) fn new(
        device: &Device,
        label: &str,
        [layout, native_layout]: [KernelLayout; 2],
        extras: Extras,
        native: Box<dyn NativeKernel>,
    ) -> Self {
        let sets_of = |resources| SetLayouts::new(device, resources);
        let sets = if layout.takes_sets() { sets_of(&layout.resources) } else { SetLayouts::default() };
        let report =
            native_layout.resources.get(layout.resources.len()..).filter(|_| native_layout.takes_sets());
        renew_exit_handler(Occasion::KernelBuilt);
        Self {
            name: Name::new("kernel", Some(label)),
            is_plain: !layout.takes_sets()
                && extras.report.is_none()
                && layout.bindings.iter().all(|it| it.is_used),
            first_ordered: match layout.takes_sets() {
                true => layout.with_extras(&Extras::default(), device.has_pitched_images()).bindings.len(),
                false => 0,
            },
            report_set: report.and_then(|resources| sets_of(resources).sets.last()?.clone()),
            resident_groups: if extras.grid { native.resident_groups().max(1) } else { 0 },
            can_fail: native.can_fail(),
            native: device.scheduler().frees().wrap(native),
            layout,
            native_layout,
            extras,
            sets,
        }
    }
}

impl Kernel {
    pub(crate) fn new(device: &Device, code: KernelCode, variant: Option<Build>) -> Self {
        let variant = variant.map(|build| Arc::new(Variant { build, built: OnceLock::new() }));
        Self { code: Arc::new(code), variant, device: device.clone() }
    }

    /// The code that takes an indirect dispatch's counts as a buffer, if there is such.
    pub(crate) fn indirect_variant(&self) -> Result<Option<&Arc<KernelCode>>> {
        let Some(Variant { build, built }) = self.variant.as_deref() else { return Ok(None) };
        match built.get() {
            None => build(&self.device).map(|kernel| Some(built.get_or_init(|| kernel.code))),
            known => Ok(known),
        }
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
