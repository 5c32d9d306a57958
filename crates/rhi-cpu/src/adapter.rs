//! The one adapter: this machine.

use std::sync::Arc;

use rhi_core::backend::{Backend, Compiler, NativeAdapter, NativeDevice, Options, cores};
use rhi_core::{AdapterInfo, AdapterKind, HeapUsage, HostBuffer, Result, ensure, error};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::compiler::SystemCompiler;
use crate::device::CpuDevice;
use crate::target::Level;

/// The product fits in 64 bits.
pub(crate) const MAX_GROUPS: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// The backend called `cpu`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu;

impl Backend for Cpu {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn adapters(&self) -> Result<Vec<Result<Arc<dyn NativeAdapter>>>> {
        Ok(vec![Ok(Arc::new(CpuAdapter { info: describe() }))])
    }

    fn compiler(&self, target: &str) -> Option<Result<Arc<dyn Compiler>>> {
        Level::named(target).map(SystemCompiler::find)
    }

    fn usual_targets(&self) -> Vec<String> {
        Level::usual()
    }
}

struct CpuAdapter {
    info: AdapterInfo,
}

fn describe() -> AdapterInfo {
    let mut system = system_memory().ok();
    let brand = system.as_mut().and_then(|system| {
        system.refresh_cpu_list(CpuRefreshKind::nothing());
        Some(system.cpus().first()?.brand().trim()).filter(|brand| !brand.is_empty())
    });

    let mut info = AdapterInfo::default();
    info.backend = Cpu.name();
    info.name = format!("{} ({} threads)", brand.unwrap_or(std::env::consts::ARCH), cores());
    info.driver = concat!("rhi-cpu ", env!("CARGO_PKG_VERSION")).into();
    info.kind = AdapterKind::Cpu;
    info.offer_pitched_textures();
    info.options = vec!["staged", "jitter", "simd128", "simd256", "threadsN"];
    (info.features.timestamps, info.features.buffer_addresses, info.features.pinning) = (true, true, true);
    (info.features.float16, info.features.float64) = (true, true);
    (info.features.indirect_dispatch, info.features.subgroups) = (true, true);
    (info.features.int64, info.features.int64_atomics) = (true, true);

    let (limits, addressable) = (&mut info.limits, isize::MAX as u64);
    limits.max_buffer_size =
        system.map_or(addressable, |mut system| Allowance::of(&mut system).total.min(addressable));
    limits.max_buffer_alignment = HostBuffer::page_size();
    limits.max_binding_size = limits.max_buffer_size;
    limits.binding_alignment = 1;
    limits.max_bindings = 128;
    limits.max_groups = MAX_GROUPS;
    limits.max_workgroup_size = [1024, 1024, 64];
    limits.max_workgroup_invocations = 1024;
    limits.max_workgroup_memory = 64 << 10;
    (limits.min_subgroup_size, limits.max_subgroup_size) = (4, Level::best(u32::MAX).lanes);
    info
}

fn system_memory() -> Result<System> {
    let mut system =
        System::new().map_err(|cause| error!(Unsupported, "the system cannot be queried: {cause}"))?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    ensure!(system.total_memory() > 0, Unsupported, "the system does not report its memory");
    Ok(system)
}

/// The memory that this process may use: the machine's, or less in a container.
struct Allowance {
    total: u64,
    free: u64,
}

impl Allowance {
    fn of(system: &mut System) -> Self {
        let (total, free) = (system.total_memory(), system.available_memory());
        let own_group = sysinfo::get_current_pid().ok().and_then(|pid| {
            let (only, nothing) =
                (ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing().without_tasks());
            system.refresh_processes_specifics(only, false, nothing);
            system.process(pid)?.cgroup_limits()
        });
        match own_group.or_else(|| system.cgroup_limits()).filter(|group| group.total_memory < total) {
            // The group's own figure counts the page cache as used, though the kernel gives that up on demand.
            Some(group) => Self {
                total: group.total_memory,
                free: free.min(group.total_memory.saturating_sub(group.rss)),
            },
            None => Self { total, free },
        }
    }
}

// SAFETY: the host has no limits but its memory, and `allocate` reports a lack of that.
unsafe impl NativeAdapter for CpuAdapter {
    fn info(&self) -> &AdapterInfo {
        &self.info
    }

    fn heap_usage(&self) -> Result<HeapUsage> {
        let Allowance { total, free } = Allowance::of(&mut system_memory()?);
        Ok(HeapUsage::new(total.saturating_sub(free), free))
    }

    fn open(&self, options: &Options) -> Result<Box<dyn NativeDevice>> {
        Ok(Box::new(CpuDevice::new(options, self.info.limits.max_buffer_size)?))
    }
}
