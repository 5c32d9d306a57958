//! Telling whether two devices are on one card.

use crate::AdapterInfo;

/// What identifies a card across backends.
#[derive(Clone, Copy)]
pub(crate) struct Card {
    pub(crate) uuid: Option<[u8; 16]>,
    address: Option<[u32; 4]>,
}

impl Card {
    pub(crate) fn of(info: &AdapterInfo) -> Self {
        Self { uuid: info.uuid, address: info.pci_address }
    }

    /// What drivers ask for before they share an opaque handle.
    pub(crate) fn has_uuid_of(&self, other: &Self) -> bool {
        self.uuid.is_some() && self.uuid == other.uuid
    }

    /// Whether the two are one card, where that is known. AMD's drivers give one card different UUIDs.
    pub(crate) fn is(&self, other: &Self) -> Option<bool> {
        let by_address = self.address.zip(other.address).map(|(a, b)| a == b);
        self.has_uuid_of(other).then_some(true).or(by_address)
    }
}
