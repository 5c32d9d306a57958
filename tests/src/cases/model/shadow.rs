//! The model itself: what every byte should be, with no device in sight.

use std::ops::Range;

use crate::check::indices;

/// Bytes of one of the model's buffers.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) slot: usize,
    pub(super) range: Range<u64>,
}

#[derive(Clone)]
pub(super) enum Effect {
    Copy(Place, Place),
    Write(Vec<u8>, Place),
    /// [`TestKernel::Affine`](crate::TestKernel::Affine), with its constants.
    Affine([u32; 2], Place),
}

/// Each buffer's bytes. `None` is a poisoned byte.
#[derive(Default)]
pub(super) struct Shadow(pub(super) Vec<Vec<Option<u8>>>);

impl Place {
    pub(super) fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.slot == other.slot
            && self.range.start.max(other.range.start) < self.range.end.min(other.range.end)
    }

    pub(super) fn part(&self, offset: u64, len: u64) -> Self {
        Self { slot: self.slot, range: self.range.start + offset..self.range.start + offset + len }
    }
}

impl Effect {
    pub(super) fn uses(&self, slot: usize) -> bool {
        self.written().slot == slot || matches!(self, Self::Copy(src, _) if src.slot == slot)
    }

    fn written(&self) -> &Place {
        let (Self::Copy(_, place) | Self::Write(_, place) | Self::Affine(_, place)) = self;
        place
    }
}

impl Shadow {
    /// The bytes, unless one of them is poisoned.
    pub(super) fn read(&self, place: &Place) -> Option<Vec<u8>> {
        self.0[place.slot][indices(place.range.clone())].iter().copied().collect()
    }

    /// Applies one piece of work, and returns whether it succeeds. Work that is not `allowed` to start,
    /// or that reads poison, poisons all that it should have written.
    pub(super) fn apply(&mut self, effects: &[Effect], allowed: bool) -> bool {
        let succeeds = allowed && effects.iter().all(|effect| self.step(effect).is_some());
        if !succeeds {
            effects.iter().for_each(|effect| self.bytes(effect.written()).fill(None));
        }
        succeeds
    }

    fn step(&mut self, effect: &Effect) -> Option<()> {
        let bytes = match effect {
            Effect::Copy(src, _) => self.read(src)?,
            Effect::Write(bytes, _) => bytes.clone(),
            Effect::Affine([m, c], place) => {
                let words: Vec<u32> = bytemuck::pod_collect_to_vec(&self.read(place)?);
                words.iter().flat_map(|word| word.wrapping_mul(*m).wrapping_add(*c).to_ne_bytes()).collect()
            }
        };
        self.bytes(effect.written()).iter_mut().zip(bytes).for_each(|(old, new)| *old = Some(new));
        Some(())
    }

    fn bytes(&mut self, place: &Place) -> &mut [Option<u8>] {
        &mut self.0[place.slot][indices(place.range.clone())]
    }
}
