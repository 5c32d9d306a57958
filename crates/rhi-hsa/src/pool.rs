//! Memory pools, and the links over which a GPU reaches them.

use rhi_core::Result;

use crate::runtime::{Runtime, call, list, query};
use crate::sys::{
    hsa_agent_t, hsa_amd_agent_memory_pool_info_t as AgentPoolInfo, hsa_amd_link_info_type_t as LinkType,
    hsa_amd_memory_pool_access_t as Access, hsa_amd_memory_pool_global_flag_t as Flag,
    hsa_amd_memory_pool_info_t as PoolAttribute, hsa_amd_memory_pool_link_info_t, hsa_amd_memory_pool_t,
    hsa_amd_segment_t as Segment,
};

/// What a pool's memory is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PoolKind {
    /// Coherent only between one piece of work and the next, and so the fastest.
    Coarse,
    /// Coherent at all times.
    Fine,
    /// Coherent and uncached, for the arguments of kernels.
    Kernarg,
    /// One workgroup's memory. It is not allocated.
    Group,
}

#[derive(Clone, Copy)]
pub(crate) struct Pool {
    pub(crate) raw: hsa_amd_memory_pool_t,
    pub(crate) kind: PoolKind,
    pub(crate) size: u64,
    pub(crate) owner: hsa_agent_t,
    /// The owner is a CPU.
    pub(crate) on_host: bool,
}

/// The way from a GPU to another agent's memory.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    /// In bytes a second.
    pub(crate) bandwidth: f64,
    pub(crate) distance: u32,
}

impl Pool {
    /// The pools of `owner` that are of a kind that we know. Their order means nothing.
    pub(crate) fn all_of(runtime: &Runtime, owner: hsa_agent_t, on_host: bool) -> Result<Vec<Self>> {
        // SAFETY: the agent is the running ROCr's.
        let pools =
            unsafe { list!(runtime, hsa_amd_agent_iterate_memory_pools(owner) -> hsa_amd_memory_pool_t)? };
        pools.into_iter().filter_map(|raw| Self::query(runtime, raw, owner, on_host).transpose()).collect()
    }

    fn query(
        runtime: &Runtime,
        raw: hsa_amd_memory_pool_t,
        owner: hsa_agent_t,
        on_host: bool,
    ) -> Result<Option<Self>> {
        // SAFETY: each answer has the type that the header gives for its attribute.
        let (segment, flags, allocates, size): (Segment, u32, u8, usize) = unsafe {
            (
                query!(
                    runtime,
                    hsa_amd_memory_pool_get_info(raw, PoolAttribute::HSA_AMD_MEMORY_POOL_INFO_SEGMENT)
                )?,
                query!(
                    runtime,
                    hsa_amd_memory_pool_get_info(raw, PoolAttribute::HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)
                )?,
                query!(
                    runtime,
                    hsa_amd_memory_pool_get_info(
                        raw,
                        PoolAttribute::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED
                    )
                )?,
                query!(
                    runtime,
                    hsa_amd_memory_pool_get_info(raw, PoolAttribute::HSA_AMD_MEMORY_POOL_INFO_SIZE)
                )?,
            )
        };
        let has = |flag: Flag| flags & flag.0 != 0;
        let kind = match segment {
            Segment::HSA_AMD_SEGMENT_GROUP => PoolKind::Group,
            _ if segment != Segment::HSA_AMD_SEGMENT_GLOBAL || allocates == 0 => return Ok(None),
            _ if has(Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT) => PoolKind::Kernarg,
            _ if has(Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED) => PoolKind::Fine,
            _ if has(Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED) => PoolKind::Coarse,
            _ => return Ok(None),
        };
        Ok((size > 0).then_some(Self { raw, kind, size: size as u64, owner, on_host }))
    }

    /// How `agent`, which is not the owner, reaches the pool once it is granted access. `None` if it never can.
    pub(crate) fn link_from(&self, runtime: &Runtime, agent: hsa_agent_t) -> Result<Option<Link>> {
        // SAFETY: each answer has the type that the header gives for its attribute.
        let (access, hops): (Access, u32) = unsafe {
            (
                query!(
                    runtime,
                    hsa_amd_agent_memory_pool_get_info(
                        agent,
                        self.raw,
                        AgentPoolInfo::HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS
                    )
                )?,
                query!(
                    runtime,
                    hsa_amd_agent_memory_pool_get_info(
                        agent,
                        self.raw,
                        AgentPoolInfo::HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS
                    )
                )?,
            )
        };
        if access == Access::HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED {
            return Ok(None);
        }
        // ROCr writes one entry even where there is no hop.
        let mut hops = vec![hsa_amd_memory_pool_link_info_t::default(); hops.max(1) as usize];
        let attribute = AgentPoolInfo::HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO;
        // SAFETY: there is room for each hop.
        unsafe {
            call!(
                runtime,
                hsa_amd_agent_memory_pool_get_info(agent, self.raw, attribute, hops.as_mut_ptr().cast())
            )?
        };
        Ok(Some(Link {
            bandwidth: hops.iter().map(bandwidth).fold(f64::INFINITY, f64::min),
            distance: hops.iter().map(|hop| hop.numa_distance).fold(0, u32::saturating_add),
        }))
    }
}

/// Older kernels report no bandwidth, so then it is that of one link of the type.
fn bandwidth(hop: &hsa_amd_memory_pool_link_info_t) -> f64 {
    match (hop.max_bandwidth, hop.link_type) {
        (0, LinkType::HSA_AMD_LINK_INFO_TYPE_XGMI) => 50e9,
        (0, _) => rhi_core::backend::Costs::DISCRETE.host_bandwidth,
        (megabytes, _) => f64::from(megabytes) * 1e6,
    }
}
