//! The descriptor sets of a resource set that has an image table.
//!
//! Vulkan forbids changing a descriptor that unfinished work may use. So there is a copy of the set for each version of the
//! table that is in flight, and an idle copy is brought up to date by writing only the slots that have changed.

use std::sync::{Arc, Weak};

use ash::vk;
use parking_lot::Mutex;
use rhi_core::backend::{BoundSet, NativeAllocation, TableContents};
use rhi_core::{Memory, Result, error};

use super::set::{Pool, SetLayout, Writer};
use crate::memory::{Allocation, Allocator};

/// More copies than this are kept only while work uses them.
const MAX_KEPT: usize = 4;
const LENGTH_BYTES: u64 = size_of::<u32>() as u64;

pub(super) struct TableSets {
    copies: Mutex<Vec<SetCopy>>,
    /// The number of slots, for code that checks its indices.
    length: Allocation,
    layout: Arc<SetLayout>,
}

struct SetCopy {
    raw: vk::DescriptorSet,
    /// That of the slots which it shows. `None` if it must be written whole.
    version: Option<u64>,
    /// Each lives as long as the work that has bound the copy.
    users: Vec<Weak<TableContents>>,
    _pool: Pool,
}

impl TableSets {
    pub(super) fn new(
        layout: &Arc<SetLayout>,
        contents: &TableContents,
        allocator: &Allocator,
    ) -> Result<Self> {
        let length = allocator.allocate(LENGTH_BYTES, Memory::Upload, LENGTH_BYTES)?;
        let view = length.host_view().ok_or_else(|| error!(Driver, "host-visible memory has no mapping"))?;
        // SAFETY: the memory is new, and is one aligned word.
        unsafe { view.start.cast().write(contents.slots()) };
        view.atom.map(|_| length.flush(0..LENGTH_BYTES)).transpose()?;
        Ok(Self { copies: Mutex::default(), length, layout: layout.clone() })
    }

    /// A descriptor set of `bound` that shows `contents`, and stays so while those live.
    ///
    /// # Safety
    /// `bound` meets the layout, and `contents` are its table's.
    pub(super) unsafe fn showing(
        &self,
        bound: &BoundSet,
        contents: &Arc<TableContents>,
    ) -> Result<vk::DescriptorSet> {
        let (mut copies, wanted) = (self.copies.lock(), Some(contents.version()));
        copies.iter_mut().for_each(|copy| copy.users.retain(|user| user.strong_count() > 0));
        // The counts are read in no order, and a copy is rewritten only after all that its last user did.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        copies.sort_unstable_by_key(|copy| std::cmp::Reverse(copy.version));
        let kept = MAX_KEPT.min(copies.len());
        copies.extract_if(kept.., |copy| copy.users.is_empty()).for_each(drop);
        let suits =
            |copy: &SetCopy| copy.version == wanted || (copy.version < wanted && copy.users.is_empty());
        let copy = match copies.iter().position(suits) {
            Some(index) => &mut copies[index],
            None => {
                let (_pool, sets) = self.layout.allocate(1, Some(contents.slots() + 1))?;
                copies.push_mut(SetCopy { raw: sets[0], version: None, users: Vec::new(), _pool })
            }
        };
        if copy.version != wanted {
            // SAFETY: the caller vouches for the descriptors, and no work uses the copy.
            unsafe { self.update(copy.raw, copy.version.take(), bound, contents) }?;
            copy.version = wanted;
        }
        if copy.users.last().is_none_or(|last| last.as_ptr() != Arc::as_ptr(contents)) {
            copy.users.push(Arc::downgrade(contents));
        }
        Ok(copy.raw)
    }

    /// # Safety
    /// As for [`showing`](Self::showing). No work uses `set`, which shows the version `since`.
    unsafe fn update(
        &self,
        set: vk::DescriptorSet,
        since: Option<u64>,
        bound: &BoundSet,
        contents: &TableContents,
    ) -> Result<()> {
        let (writer, [.., table]) = (Writer { device: self.layout.device(), set }, bound.layout()) else {
            return Ok(());
        };
        // SAFETY: the caller's promise is the writer's condition.
        unsafe {
            if since.is_none() {
                writer.fixed(bound)?;
            }
            if since.is_none() && table.is_checked_table {
                writer.buffer(
                    table.location.binding,
                    vk::DescriptorType::UNIFORM_BUFFER,
                    &self.length,
                    0..LENGTH_BYTES,
                );
            }
            contents.changes(since, |slot, image, part| writer.image(table, slot, Some((image, part)), None))
        }
    }
}
