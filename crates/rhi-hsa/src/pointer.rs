//! What ROCr knows of an address.

use std::ffi::c_void;
use std::{ptr, slice};

use rhi_core::Result;

use crate::agent::Gpu;
use crate::runtime::{call, pointer};
use crate::sys::{
    hsa_amd_memory_pool_global_flag_t as Flag, hsa_amd_pointer_info_t, hsa_amd_pointer_type_t,
    hsa_amd_svm_attribute_pair_t, hsa_amd_svm_attribute_t as Attribute, hsa_amd_svm_model_t as Model,
};

unsafe extern "C" {
    fn malloc(size: usize) -> *mut c_void;
    fn free(pointer: *mut c_void);
}

/// ROCr's record of an allocation, an import or a lock.
pub(crate) struct PointerInfo(pub(crate) hsa_amd_pointer_info_t);

impl PointerInfo {
    /// The one that holds `address`. Where the kernel has SVM, locking goes through that and leaves none.
    pub(crate) fn find(gpu: &Gpu, address: u64) -> Result<Option<Self>> {
        let mut info =
            hsa_amd_pointer_info_t { size: size_of::<hsa_amd_pointer_info_t>() as u32, ..Default::default() };
        // SAFETY: ROCr only looks the address up. Its list of agents is not to be trusted for an unknown one.
        unsafe {
            call!(
                gpu.runtime,
                hsa_amd_pointer_info(pointer(address), &mut info, None, ptr::null_mut(), ptr::null_mut())
            )?
        };
        Ok((info.type_ != hsa_amd_pointer_type_t::HSA_EXT_POINTER_TYPE_UNKNOWN).then_some(Self(info)))
    }

    pub(crate) fn is_fine_grained(&self) -> bool {
        self.0.global_flags & Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED.0 == 0
    }

    pub(crate) fn is_granted_to(&self, gpu: &Gpu) -> Result<bool> {
        let (mut info, mut count, mut agents) = (self.0, 0, ptr::null_mut());
        // SAFETY: on success, ROCr has put `count` agents into memory from `malloc`.
        unsafe {
            call!(
                gpu.runtime,
                hsa_amd_pointer_info(
                    self.0.agentBaseAddress,
                    &mut info,
                    Some(malloc),
                    &mut count,
                    &mut agents
                )
            )?;
            let granted =
                count > 0 && slice::from_raw_parts(agents, count as usize).iter().any(|&agent| gpu.is(agent));
            free(agents.cast());
            Ok(granted)
        }
    }
}

/// Host pages that a GPU reaches at the host's own address, through shared virtual memory.
pub(crate) struct SharedPages {
    pub(crate) is_fine_grained: bool,
}

impl SharedPages {
    /// `None` if `gpu` has no access to these bytes, or the kernel no SVM.
    pub(crate) fn find(gpu: &Gpu, start: u64, size: u64) -> Option<Self> {
        let size = size.max(1);
        // ROCr rounds the end up to a page, with no check.
        let last = start.checked_add(size - 1).filter(|&last| last <= u64::MAX / 2)?;
        // The kernel answers for the pages that it knows and passes over the rest, so each end is asked about too.
        Self::query(gpu, start, 1).and(Self::query(gpu, last, 1)).and(Self::query(gpu, start, size))
    }

    fn query(gpu: &Gpu, start: u64, size: u64) -> Option<Self> {
        let mut pairs = [
            (Attribute::HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, gpu.raw.handle),
            (Attribute::HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, 0),
        ]
        .map(|(attribute, value)| hsa_amd_svm_attribute_pair_t { attribute: attribute.0.into(), value });
        // SAFETY: ROCr only looks the addresses up, and the list has that many pairs.
        unsafe {
            call!(
                gpu.runtime,
                hsa_amd_svm_attributes_get(pointer(start), size as usize, pairs.as_mut_ptr(), pairs.len())
            )
        }
        .ok()?;
        let [access, grain] = pairs;
        [
            Attribute::HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE,
            Attribute::HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE,
        ]
        .iter()
        .any(|granted| access.attribute == granted.0.into())
        .then(|| Self {
            is_fine_grained: grain.value != Model::HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED.0.into(),
        })
    }
}
