//! Memory and semaphores that others have too: the host, another device, another API or another process.

mod host;
mod image;
mod ownership;
#[cfg(unix)]
pub(crate) mod unix;

use std::ffi::CStr;

use ash::vk::{self, ExternalMemoryFeatureFlags as Can, ExternalMemoryHandleTypeFlags as Kinds};
use ash::{ext, khr};
use rhi_core::{HandleKind, HandleKinds};

pub(crate) use self::host::{Importer, import_alignment};
pub(crate) use self::image::exportable_image;
#[cfg(unix)]
pub(crate) use self::image::import_image;
pub(crate) use self::ownership::{Barriers, Transfer};

/// What sharing needs. A device turns on those that it has.
pub(crate) const EXTENSIONS: [&CStr; 5] = [
    ext::external_memory_host::NAME,
    khr::external_memory_fd::NAME,
    ext::external_memory_dma_buf::NAME,
    ext::queue_family_foreign::NAME,
    khr::external_semaphore_fd::NAME,
];

/// Each kind of descriptor, the preferred one first, with the extension that it needs.
const DESCRIPTORS: [(HandleKind, Kinds, &CStr); 2] = [
    (HandleKind::OpaqueFd, Kinds::OPAQUE_FD, khr::external_memory_fd::NAME),
    (HandleKind::DmaBuf, Kinds::DMA_BUF_EXT, ext::external_memory_dma_buf::NAME),
];

/// Vulkan's flags for the descriptors among `kinds`.
pub(crate) fn flags(kinds: HandleKinds) -> Kinds {
    DESCRIPTORS
        .iter()
        .filter(|(kind, ..)| kinds.contains(*kind))
        .fold(Kinds::empty(), |all, entry| all | entry.1)
}

/// What a device can share by descriptor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Support {
    /// One allocation gives all of these.
    pub(crate) exports: HandleKinds,
    pub(crate) imports: HandleKinds,
    /// Each of these is a descriptor that the device can ask for.
    pub(crate) enabled: HandleKinds,
    /// Exportable memory must be dedicated to its buffer.
    pub(crate) dedicated_only: bool,
    /// Timeline semaphores can be exported and imported.
    pub(crate) timelines: bool,
}

impl Support {
    /// # Safety
    /// `device` is `instance`'s, and offers `extensions`.
    pub(crate) unsafe fn query(
        instance: &ash::Instance,
        device: vk::PhysicalDevice,
        extensions: &[&CStr],
        usage: vk::BufferUsageFlags,
    ) -> Self {
        let has = |name: &CStr| cfg!(unix) && extensions.contains(&name);
        let usable =
            DESCRIPTORS.into_iter().filter(|(.., name)| has(name) && has(khr::external_memory_fd::NAME));
        let mut support = Self::from_answers(usable.map(|(kind, handle_type, _)| {
            let info = vk::PhysicalDeviceExternalBufferInfo::default().usage(usage).handle_type(handle_type);
            let mut answer = vk::ExternalBufferProperties::default();
            // SAFETY: the caller vouches for the device, which has the handle type's extension.
            unsafe { instance.get_physical_device_external_buffer_properties(device, &info, &mut answer) };
            (kind, answer.external_memory_properties)
        }));
        if has(khr::external_semaphore_fd::NAME) {
            let mut timeline =
                vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
            let info = vk::PhysicalDeviceExternalSemaphoreInfo::default()
                .handle_type(vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD)
                .push_next(&mut timeline);
            let mut answer = vk::ExternalSemaphoreProperties::default();
            // SAFETY: as above.
            unsafe { instance.get_physical_device_external_semaphore_properties(device, &info, &mut answer) };
            let both =
                vk::ExternalSemaphoreFeatureFlags::EXPORTABLE | vk::ExternalSemaphoreFeatureFlags::IMPORTABLE;
            support.timelines = answer.external_semaphore_features.contains(both);
        }
        support
    }

    fn from_answers(answers: impl Iterator<Item = (HandleKind, vk::ExternalMemoryProperties)>) -> Self {
        let mut support = Self::default();
        for (kind, answer) in answers {
            let can = answer.external_memory_features;
            support.enabled = support.enabled.with(kind);
            if can.contains(Can::IMPORTABLE) {
                support.imports = support.imports.with(kind);
            }
            if can.contains(Can::EXPORTABLE)
                && answer.compatible_handle_types.contains(flags(support.exports))
            {
                support.exports = support.exports.with(kind);
                support.dedicated_only |= can.contains(Can::DEDICATED_ONLY);
            }
        }
        support
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn support(opaque: (Can, Kinds), dma_buf: (Can, Kinds)) -> Support {
        let answer = |(external_memory_features, compatible_handle_types)| vk::ExternalMemoryProperties {
            external_memory_features,
            compatible_handle_types,
            ..Default::default()
        };
        Support::from_answers(
            [(HandleKind::OpaqueFd, answer(opaque)), (HandleKind::DmaBuf, answer(dma_buf))].into_iter(),
        )
    }

    #[test]
    fn only_kinds_that_one_allocation_can_give_together_are_reported() {
        let (both_ways, both_kinds) =
            (Can::EXPORTABLE | Can::IMPORTABLE, Kinds::OPAQUE_FD | Kinds::DMA_BUF_EXT);
        let together = support((both_ways, both_kinds), (both_ways, both_kinds));
        assert_eq!((flags(together.exports), together.dedicated_only), (both_kinds, false));

        let apart =
            support((both_ways, Kinds::OPAQUE_FD), (both_ways | Can::DEDICATED_ONLY, Kinds::DMA_BUF_EXT));
        assert_eq!((flags(apart.exports), flags(apart.imports)), (Kinds::OPAQUE_FD, both_kinds));
        assert!(!apart.dedicated_only);

        let one =
            support((Can::IMPORTABLE, Kinds::OPAQUE_FD), (Can::EXPORTABLE | Can::DEDICATED_ONLY, both_kinds));
        assert_eq!((flags(one.exports), flags(one.imports)), (Kinds::DMA_BUF_EXT, Kinds::OPAQUE_FD));
        assert!(one.dedicated_only);
    }
}
