//! Which of a device's memory types serves which kind of memory.

use ash::vk::{self, MemoryPropertyFlags as Flags};
use rhi_core::{AdapterKind, Memory, Result, ensure};

/// A memory type that ordinary buffers can use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MemoryType {
    pub(crate) index: u32,
    pub(crate) heap: usize,
    pub(crate) local: bool,
    pub(crate) visible: bool,
    pub(crate) coherent: bool,
    pub(crate) cached: bool,
    /// It lies in the small part of a card's memory that the host sees when the BAR is not resized.
    small_bar: bool,
    /// It is for transient images, and the driver commits it only if a pass needs that.
    pub(crate) lazy: bool,
    heap_size: u64,
}

impl MemoryType {
    /// Vulkan forbids asking for more than the whole heap.
    pub(crate) fn check_size(&self, size: u64) -> Result<()> {
        let heap = self.heap_size;
        ensure!(
            size <= heap,
            OutOfMemory,
            "{size} bytes exceed the heap of this kind of memory ({heap} bytes)"
        );
        Ok(())
    }
}

/// A device's memory types and heaps.
#[derive(Clone, Debug)]
pub(crate) struct MemoryTypes {
    types: Vec<MemoryType>,
    /// The index and the size of the largest device-local heap.
    own_heap: (usize, u64),
    largest_heap: u64,
    unified: bool,
}

impl MemoryTypes {
    pub(crate) fn new(properties: &vk::PhysicalDeviceMemoryProperties, kind: AdapterKind) -> Self {
        let heaps = properties.memory_heaps_as_slice();
        let is_local = |heap: &vk::MemoryHeap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL);
        let local_heaps = heaps.iter().enumerate().filter(|(_, heap)| is_local(heap));
        let own_heap = local_heaps.map(|(index, heap)| (index, heap.size)).max_by_key(|&(_, size)| size);
        let own_heap = own_heap.unwrap_or_default();
        // The rest need features that are off: protected and device-coherent memory.
        let ordinary = Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
        let types = (0..)
            .zip(properties.memory_types_as_slice())
            .filter(|(_, offered)| (ordinary | Flags::LAZILY_ALLOCATED).contains(offered.property_flags))
            .map(|(index, offered)| {
                let (heap, has) = (offered.heap_index as usize, |flag| offered.property_flags.contains(flag));
                let (local, visible) = (has(Flags::DEVICE_LOCAL), has(Flags::HOST_VISIBLE));
                let (coherent, cached) = (has(Flags::HOST_COHERENT), has(Flags::HOST_CACHED));
                let heap_size = heaps[heap].size;
                let small_bar = local && visible && heap_size < own_heap.1;
                MemoryType {
                    index,
                    heap,
                    local,
                    visible,
                    coherent,
                    cached,
                    small_bar,
                    lazy: has(Flags::LAZILY_ALLOCATED),
                    heap_size,
                }
            })
            .collect();
        let unified = match kind {
            AdapterKind::Discrete => false,
            AdapterKind::Integrated | AdapterKind::Software => true,
            _ => heaps.iter().all(is_local),
        };
        let largest_heap = heaps.iter().map(|heap| heap.size).max().unwrap_or(0);
        Self { types, own_heap, largest_heap, unified }
    }

    /// Whether the device works in the host's memory.
    pub(crate) fn is_unified(&self) -> bool {
        self.unified
    }

    /// The index and the size of the heap that counts as the adapter's own memory.
    pub(crate) fn own_heap(&self) -> (usize, u64) {
        self.own_heap
    }

    pub(crate) fn largest_heap(&self) -> u64 {
        self.largest_heap
    }

    /// Treats all types as needing flushes, which is allowed on those that do not.
    pub(crate) fn forget_coherence(&mut self) {
        self.types.iter_mut().for_each(|memory_type| memory_type.coherent = false);
    }

    /// Whether the host may reach `memory` that lies in `memory_type`.
    pub(crate) fn is_viewable(&self, memory: Memory, memory_type: MemoryType, staged: bool) -> bool {
        memory_type.visible && (memory != Memory::Device || self.unified && !staged)
    }

    /// Whether `memory_type` is a card's own, and the host can write all of that through a resized BAR.
    pub(crate) fn is_resized_bar(&self, memory_type: MemoryType) -> bool {
        let MemoryType { local, visible, coherent, small_bar, .. } = memory_type;
        !self.unified && local && visible && coherent && !small_bar
    }

    pub(crate) fn has_resized_bar(&self) -> bool {
        self.types.iter().any(|&memory_type| self.is_resized_bar(memory_type))
    }

    /// The types in the mask `allowed` that can hold an image, best first. The host never touches one, and a GPU
    /// may compress only the memory that the host cannot map.
    pub(crate) fn ranked_for_images(&self, allowed: u32) -> Vec<MemoryType> {
        let mut ranked = self.ranked(Memory::Device, allowed);
        ranked.sort_by_key(|t| [!t.local, t.small_bar, t.visible]);
        // Only a transient image allows a lazy type.
        self.types.iter().copied().filter(|t| t.lazy && allowed >> t.index & 1 == 1).chain(ranked).collect()
    }

    /// The types in the mask `allowed` that can serve `memory`, best first.
    pub(crate) fn ranked(&self, memory: Memory, allowed: u32) -> Vec<MemoryType> {
        let unified = self.unified;
        let mut ranked: Vec<_> =
            self.types.iter().copied().filter(|t| !t.lazy && allowed >> t.index & 1 == 1).collect();
        // Each key lists a type's faults, the worst first.
        match memory {
            Memory::Device => {
                // On a card, host memory is so much slower that running out is the more useful answer.
                ranked.retain(|t| t.local || unified);
                ranked.sort_by_key(|t| [!t.local, t.small_bar, t.visible != unified, !t.coherent, !t.cached]);
            }
            Memory::Upload => {
                ranked.retain(|t| t.visible);
                ranked.sort_by_key(|t| [t.small_bar, t.local && !unified, !t.coherent, t.cached != unified]);
            }
            _ => {
                let any_cached = ranked.iter().any(|t| t.cached);
                ranked.retain(|t| t.visible && t.cached == any_cached);
                ranked.sort_by_key(|t| [!t.coherent, t.small_bar, t.local != unified]);
            }
        }
        ranked
    }

    /// The best coherent type in the mask `allowed`, for memory that the host already has.
    pub(crate) fn for_import(&self, allowed: u32) -> Option<MemoryType> {
        let fit = self.types.iter().copied().filter(|t| allowed >> t.index & 1 == 1 && t.coherent);
        fit.min_by_key(|t| !t.cached)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;
    const KINDS: [Memory; 4] = [Memory::Device, Memory::Upload, Memory::Readback, Memory::Shared];

    /// Types are spelt with L(ocal), V(isible), O (coherent), C(ached) and P(rotected).
    fn layout(kind: AdapterKind, heaps: &[u64], types: &[(&str, u32)]) -> MemoryTypes {
        let flag = |letter| match letter {
            'L' => Flags::DEVICE_LOCAL,
            'V' => Flags::HOST_VISIBLE,
            'O' => Flags::HOST_COHERENT,
            'C' => Flags::HOST_CACHED,
            _ => Flags::PROTECTED,
        };
        let mut properties = vk::PhysicalDeviceMemoryProperties {
            memory_heap_count: heaps.len() as u32,
            memory_type_count: types.len() as u32,
            ..Default::default()
        };
        properties.memory_heaps.iter_mut().zip(heaps).for_each(|(heap, &size)| heap.size = size);
        for (index, &(letters, heap_index)) in types.iter().enumerate() {
            let property_flags = letters.chars().fold(Flags::empty(), |flags, letter| flags | flag(letter));
            properties.memory_types[index] = vk::MemoryType { property_flags, heap_index };
            if letters.contains('L') {
                properties.memory_heaps[heap_index as usize].flags = vk::MemoryHeapFlags::DEVICE_LOCAL;
            }
        }
        MemoryTypes::new(&properties, kind)
    }

    fn order(types: &MemoryTypes, memory: Memory) -> Vec<u32> {
        types.ranked(memory, !0).iter().map(|t| t.index).collect()
    }

    fn best(types: &MemoryTypes) -> [u32; 4] {
        KINDS.map(|memory| order(types, memory)[0])
    }

    fn device_is_viewable(types: &MemoryTypes, staged: bool) -> bool {
        types.ranked(Memory::Device, !0).iter().any(|&t| types.is_viewable(Memory::Device, t, staged))
    }

    #[test]
    fn a_small_bar_is_the_last_resort() {
        let offered = [("", 1), ("LVO", 2), ("L", 0), ("VO", 1), ("VOC", 1)];
        let types = layout(AdapterKind::Discrete, &[8 * GIB, 32 * GIB, GIB / 4], &offered);
        assert_eq!(order(&types, Memory::Device), [2, 1]);
        assert_eq!(order(&types, Memory::Upload), [3, 4, 1]);
        assert_eq!(order(&types, Memory::Readback), [4]);
        assert_eq!(types.own_heap(), (0, 8 * GIB));
        assert!(!device_is_viewable(&types, false) && !types.has_resized_bar());
    }

    #[test]
    fn a_resized_bar_does_not_make_a_card_unified() {
        let offered = [("LVO", 0), ("L", 0), ("VOC", 1), ("VO", 1)];
        let types = layout(AdapterKind::Discrete, &[16 * GIB, 32 * GIB], &offered);
        assert_eq!(best(&types), [1, 3, 2, 2]);
        assert!(!device_is_viewable(&types, false) && types.has_resized_bar());
    }

    #[test]
    fn unified_memory_is_viewable_unless_staged() {
        for kind in [AdapterKind::Integrated, AdapterKind::Other] {
            let types = layout(kind, &[16 * GIB], &[("LP", 0), ("L", 0), ("LVO", 0), ("LVOC", 0)]);
            assert_eq!(best(&types), [3; 4]);
            assert_eq!(order(&types, Memory::Device), [3, 2, 1]);
            assert!(device_is_viewable(&types, false));
            assert!(!device_is_viewable(&types, true));
        }
    }

    #[test]
    fn images_take_memory_that_the_host_cannot_map_where_there_is_any() {
        let images =
            |types: &MemoryTypes| Vec::from_iter(types.ranked_for_images(!0).iter().map(|t| t.index));
        // As on Intel's Xe2, which compresses only the first.
        let types = layout(AdapterKind::Integrated, &[16 * GIB], &[("L", 0), ("LVO", 0), ("LVOC", 0)]);
        assert_eq!(images(&types), [0, 2, 1]);
        let offered = [("L", 0), ("VO", 1), ("LVO", 0), ("VOC", 1)];
        assert_eq!(images(&layout(AdapterKind::Integrated, &[GIB, 16 * GIB], &offered)), [0, 2, 3, 1]);
    }

    #[test]
    fn an_apu_spills_from_its_carve_out_into_the_rest_of_the_memory() {
        let offered = [("L", 0), ("VO", 1), ("LVO", 0), ("VOC", 1)];
        let types = layout(AdapterKind::Integrated, &[GIB / 2, 16 * GIB], &offered);
        assert_eq!(order(&types, Memory::Device), [2, 0, 3, 1]);
        assert_eq!(best(&types), [2, 3, 3, 3]);
    }

    #[test]
    fn reading_prefers_a_cache_to_coherence_and_both_to_either() {
        let split = layout(AdapterKind::Integrated, &[4 * GIB], &[("LVC", 0), ("LVO", 0)]);
        assert_eq!(best(&split), [1, 1, 0, 0]);
        assert_eq!(split.for_import(0b11).map(|t| t.index), Some(1));
        assert!(split.for_import(0b01).is_none());
        let both = layout(AdapterKind::Integrated, &[4 * GIB], &[("LVC", 0), ("LVO", 0), ("LVOC", 0)]);
        assert_eq!(order(&both, Memory::Shared), [2, 0]);
        let neither = layout(AdapterKind::Integrated, &[4 * GIB], &[("L", 0), ("LVO", 0)]);
        assert_eq!(order(&neither, Memory::Readback), [1]);
    }

    #[test]
    fn only_allowed_types_are_offered() {
        let types = layout(AdapterKind::Discrete, &[GIB, GIB], &[("L", 0), ("VO", 1), ("VOC", 1)]);
        assert_eq!(types.ranked(Memory::Upload, 0b101)[0].index, 2);
        assert!(types.ranked(Memory::Device, 0b110).is_empty());
    }
}
