//! A GPU agent: what it is, what it runs, and which memory it uses.

use std::sync::Arc;

use rhi_core::backend::{Backend, Costs, Release};
use rhi_core::{AdapterInfo, AdapterKind, HandleKind, HandleKinds, HeapUsage, Result, ensure, error};

use crate::Hsa;
use crate::compiler::{adds_floats_atomically, wavefront_size};
use crate::kernel::{BINDING_ALIGNMENT, MAX_BINDINGS, MAX_CONSTANTS};
use crate::pool::{Link, Pool, PoolKind};
use crate::runtime::{Runtime, call, list, query, text};
use crate::sys::{
    hsa_agent_info_t as Standard, hsa_agent_t, hsa_amd_agent_info_t as Amd, hsa_device_type_t as DeviceType,
    hsa_isa_info_t as IsaInfo, hsa_isa_t, hsa_profile_t, hsa_system_info_t,
};
use crate::transfer::DMA;

const AMD: u32 = 0x1002;

/// ROCr's agents, in its own order.
pub(crate) struct Agents {
    pub(crate) cpus: Vec<hsa_agent_t>,
    pub(crate) gpus: Vec<hsa_agent_t>,
}

impl Agents {
    pub(crate) fn find(runtime: &Runtime) -> Result<Self> {
        let (mut cpus, mut gpus) = (Vec::new(), Vec::new());
        // SAFETY: ROCr is running.
        for raw in unsafe { list!(runtime, hsa_iterate_agents() -> hsa_agent_t)? } {
            // SAFETY: the attribute has this type.
            match unsafe { Agent { runtime, raw }.get(Standard::HSA_AGENT_INFO_DEVICE.0)? } {
                DeviceType::HSA_DEVICE_TYPE_CPU => cpus.push(raw),
                DeviceType::HSA_DEVICE_TYPE_GPU => gpus.push(raw),
                _ => {}
            }
        }
        Ok(Self { cpus, gpus })
    }
}

/// Asks an agent for its attributes. The standard's and AMD's are numbers of one series.
#[derive(Clone, Copy)]
struct Agent<'a> {
    runtime: &'a Runtime,
    raw: hsa_agent_t,
}

impl Agent<'_> {
    /// # Safety
    /// The attribute has the type `T`, of which all zeros are a value.
    unsafe fn get<T>(self, attribute: u32) -> Result<T> {
        // SAFETY: the caller vouches for the type.
        unsafe { query!(self.runtime, hsa_agent_get_info(self.raw, Standard(attribute))) }
    }

    /// The targets whose code the agent runs, the best first, as in `gfx90a:sramecc+:xnack-`.
    fn targets(self) -> Result<Vec<String>> {
        let runtime = self.runtime;
        let name = |isa| {
            // SAFETY: the length is a 32-bit number, and the name is given more room than that.
            unsafe {
                let length: u32 =
                    query!(runtime, hsa_isa_get_info_alt(isa, IsaInfo::HSA_ISA_INFO_NAME_LENGTH))?;
                let mut name = vec![0u8; length as usize + 1];
                call!(
                    runtime,
                    hsa_isa_get_info_alt(isa, IsaInfo::HSA_ISA_INFO_NAME, name.as_mut_ptr().cast())
                )?;
                Ok(crate::code::without_triple(&text(&name)).to_owned())
            }
        };
        // SAFETY: the agent is the running ROCr's.
        unsafe { list!(runtime, hsa_agent_iterate_isas(self.raw) -> hsa_isa_t)? }
            .into_iter()
            .map(name)
            .collect()
    }

    fn has_full_profile(self) -> Result<bool> {
        // SAFETY: the attribute has this type.
        let profile: hsa_profile_t = unsafe { self.get(Standard::HSA_AGENT_INFO_PROFILE.0)? };
        Ok(profile == hsa_profile_t::HSA_PROFILE_FULL)
    }

    fn describe(self, memory: &Pool, target: &str) -> Result<AdapterInfo> {
        let mut info = AdapterInfo::default();
        (info.backend, info.driver, info.options) = (Hsa.name(), self.runtime.version()?, vec![DMA]);
        // SAFETY: each answer has the type that the header gives for its attribute.
        unsafe {
            let product = text(&self.get::<[u8; 64]>(Amd::HSA_AMD_AGENT_INFO_PRODUCT_NAME.0)?);
            let processor = target.split(':').next().unwrap_or(target);
            info.name = format!("{} ({processor})", if product.is_empty() { "AMD GPU" } else { &product });
            info.pci_id = Some([AMD, self.get(Amd::HSA_AMD_AGENT_INFO_CHIP_ID.0)?]);
            let (domain, slot): (u32, u32) =
                (self.get(Amd::HSA_AMD_AGENT_INFO_DOMAIN.0)?, self.get(Amd::HSA_AMD_AGENT_INFO_BDFID.0)?);
            info.pci_address = Some([domain, slot >> 8 & 0xff, slot >> 3 & 0x1f, slot & 7]);
            // Vulkan's drivers for AMD name a card by that address, and many cards have no other identity.
            info.uuid = info.pci_address.map(bytemuck::cast);

            // The first bit marks an APU. ROCr before 6.1 has no such attribute.
            let apu = self
                .get::<[u8; 8]>(Amd::HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES.0)
                .is_ok_and(|bits| bits[0] & 1 != 0);
            info.kind =
                if self.has_full_profile()? || apu { AdapterKind::Integrated } else { AdapterKind::Discrete };

            let limits = &mut info.limits;
            limits.max_workgroup_invocations = self.get(Standard::HSA_AGENT_INFO_WORKGROUP_MAX_SIZE.0)?;
            limits.max_workgroup_size =
                self.get::<[u16; 3]>(Standard::HSA_AGENT_INFO_WORKGROUP_MAX_DIM.0)?.map(u32::from);
            // A packet counts invocations, not workgroups, in 32 bits.
            let most = u32::MAX / limits.max_workgroup_invocations.max(1);
            limits.max_groups =
                self.get::<[u32; 3]>(Standard::HSA_AGENT_INFO_GRID_MAX_DIM.0)?.map(|max| max.min(most));
        }
        info.offer_pitched_textures();
        let (limits, features) = (&mut info.limits, &mut info.features);
        (limits.max_buffer_size, limits.max_binding_size) = (memory.size, memory.size);
        (limits.binding_alignment, limits.max_buffer_alignment) = (BINDING_ALIGNMENT, 4096);
        (limits.max_bindings, limits.max_constants_size) = (MAX_BINDINGS, MAX_CONSTANTS);
        (features.timestamps, features.buffer_addresses, features.pinning) = (true, true, true);
        (features.float16, features.float64, features.int64, features.int64_atomics) =
            (true, true, true, true);
        (features.transfer_queue, features.priorities, features.indirect_dispatch) = (true, true, true);
        (features.subgroups, features.float32_atomics) = (true, adds_floats_atomically(target));
        [limits.min_subgroup_size, limits.max_subgroup_size] = [wavefront_size(target); 2];
        features.imports = HandleKinds::NONE.with(HandleKind::DmaBuf).with(HandleKind::OpaqueFd);
        if !memory.on_host && self.runtime.export().is_some() {
            features.exports = HandleKinds::NONE.with(HandleKind::DmaBuf);
        }
        Ok(info)
    }
}

pub(crate) struct Gpu {
    pub(crate) raw: hsa_agent_t,
    pub(crate) info: AdapterInfo,
    /// Not empty.
    pub(crate) targets: Vec<String>,
    pub(crate) compute_units: u32,
    pub(crate) wavefront_size: u32,
    pub(crate) max_queue_size: u32,
    /// Of timestamps and timeouts.
    pub(crate) ticks_per_second: u64,
    /// The GPU's own coarse pool, or the host's if it has none.
    pub(crate) local: Pool,
    /// The coarse pool of the nearest processor. Atomics on it run in the GPU's cache, where on fine-grained memory
    /// they would cross PCIe, which drops most or all of them. Core lets the host in only between pieces of work,
    /// and each acquires and releases at system scope. Only a GPU that shares the host's page tables has no such pool.
    pub(crate) host: Pool,
    /// The same processor's fine-grained pool, for the application.
    pub(crate) fine_host: Pool,
    /// The GPU reaches all of the process's memory, locked or not.
    pub(crate) full_profile: bool,
    pub(crate) kernarg: Pool,
    /// Each pool that the GPU can reach, with the link to it unless it is the GPU's own.
    pub(crate) pools: Vec<(Pool, Option<Link>)>,
    pub(crate) costs: Costs,
    pub(crate) runtime: Arc<Runtime>,
    /// Tells an application whose agent this is that we are done, so it comes last.
    pub(crate) _adoption: Release,
}

impl Gpu {
    pub(crate) fn query(runtime: &Arc<Runtime>, raw: hsa_agent_t, all: &Agents) -> Result<Self> {
        let (agent, mut pools) = (Agent { runtime, raw }, Vec::new());
        for (&owner, on_host) in
            all.gpus.iter().map(|gpu| (gpu, false)).chain(all.cpus.iter().map(|cpu| (cpu, true)))
        {
            for pool in Pool::all_of(runtime, owner, on_host)? {
                if owner.handle == raw.handle {
                    pools.push((pool, None));
                } else if pool.kind != PoolKind::Group {
                    pools.extend(pool.link_from(runtime, raw)?.map(|link| (pool, Some(link))));
                }
            }
        }
        let own = |kind| {
            pools.iter().find(|(pool, link)| pool.kind == kind && link.is_none()).map(|(pool, _)| *pool)
        };
        let nearest = |kind| {
            let on_host = |pool: &Pool| pool.kind == kind && pool.on_host;
            let found = pools
                .iter()
                .filter_map(|&(pool, link)| link.filter(|_| on_host(&pool)).map(|link| (pool, link)));
            found.min_by_key(|(_, link)| link.distance)
        };
        let (kernarg, uplink) =
            nearest(PoolKind::Kernarg).ok_or_else(|| error!(Unavailable, "it reaches no host memory"))?;
        let fine_host = nearest(PoolKind::Fine).map_or(kernarg, |(pool, _)| pool);
        let host = nearest(PoolKind::Coarse).map_or(fine_host, |(pool, _)| pool);
        let (local, targets) = (own(PoolKind::Coarse).unwrap_or(host), agent.targets()?);
        ensure!(!targets.is_empty(), Unavailable, "ROCr does not know its instruction set");
        let mut info = agent.describe(&local, &targets[0])?;
        info.limits.max_workgroup_memory = own(PoolKind::Group).map_or(0, |pool| pool.size as u32);

        // SAFETY: this is only used for attributes that are 32-bit numbers.
        let number = |attribute| unsafe { agent.get::<u32>(attribute) };
        let mut costs =
            if info.kind == AdapterKind::Integrated { Costs::INTEGRATED } else { Costs::DISCRETE };
        costs.host_bandwidth = uplink.bandwidth;
        let to_peers = pools.iter().filter_map(|(pool, link)| link.filter(|_| !pool.on_host));
        costs.peer_bandwidth =
            to_peers.map(|link| link.bandwidth).reduce(f64::min).unwrap_or(uplink.bandwidth);
        // Memory moves two words a cycle, and a copy both reads and writes.
        let bits_per_microsecond = f64::from(number(Amd::HSA_AMD_AGENT_INFO_MEMORY_WIDTH.0)?)
            * f64::from(number(Amd::HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY.0)?);
        if bits_per_microsecond > 0.0 {
            costs.local_bandwidth = bits_per_microsecond / 8.0 * 1e6;
        }
        // SAFETY: the attribute is a 64-bit number.
        let ticks_per_second: u64 = unsafe {
            query!(runtime, hsa_system_get_info(hsa_system_info_t::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY))?
        };
        Ok(Self {
            compute_units: number(Amd::HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT.0)?,
            wavefront_size: number(Standard::HSA_AGENT_INFO_WAVEFRONT_SIZE.0)?,
            max_queue_size: number(Standard::HSA_AGENT_INFO_QUEUE_MAX_SIZE.0)?,
            ticks_per_second: ticks_per_second.max(1),
            runtime: runtime.clone(),
            _adoption: Release::default(),
            raw,
            info,
            targets,
            local,
            host,
            fine_host,
            full_profile: agent.has_full_profile()?,
            kernarg,
            pools,
            costs,
        })
    }

    pub(crate) fn is(&self, agent: hsa_agent_t) -> bool {
        self.raw.handle == agent.handle
    }

    /// The link to the memory of `peer`, if this GPU can reach that.
    pub(crate) fn link_to(&self, peer: &Self) -> Option<Link> {
        self.pools.iter().find(|(pool, _)| pool.raw.handle == peer.local.raw.handle)?.1
    }

    /// ROCr 5.2 cannot tell what is free, so there this counts only our own memory.
    pub(crate) fn heap_usage(&self) -> HeapUsage {
        let (agent, total) = (Agent { runtime: &self.runtime, raw: self.raw }, self.local.size);
        // SAFETY: the attribute is a 64-bit number.
        let free = unsafe { agent.get::<u64>(Amd::HSA_AMD_AGENT_INFO_MEMORY_AVAIL.0) }.unwrap_or_else(|_| {
            total.saturating_sub(self.runtime.held.lock().get(&self.local.raw.handle).copied().unwrap_or(0))
        });
        HeapUsage::new(total.saturating_sub(free), free)
    }
}
