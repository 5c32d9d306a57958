//! Telling whether two devices are on one card.

use crate::contract::{AdapterInfo, AdapterKind};

/// What identifies a card across backends.
#[derive(Clone, Copy)]
pub(crate) struct Card {
    pub(crate) uuid: Option<[u8; 16]>,
    pub(crate) driver_uuid: Option<[u8; 16]>,
    address: Option<[u32; 4]>,
    pci_id: Option<[u32; 2]>,
    /// It is no card at all, but the host's cores and memory.
    pub(crate) is_host: bool,
}

impl Card {
    pub(crate) fn of(info: &AdapterInfo) -> Self {
        Self {
            uuid: info.uuid,
            driver_uuid: info.driver_uuid,
            address: info.pci_address,
            pci_id: info.pci_id,
            is_host: matches!(info.kind, AdapterKind::Cpu | AdapterKind::Software),
        }
    }

    /// What drivers ask for before they share an opaque handle: the same card and, if both name one, the same driver.
    pub(crate) fn shares_opaque_handles(&self, other: &Self) -> bool {
        self.has_uuid_of(other) && self.may_have_driver(other.driver_uuid)
    }

    pub(crate) fn may_have_driver(&self, uuid: Option<[u8; 16]>) -> bool {
        self.driver_uuid.zip(uuid).is_none_or(|(ours, theirs)| ours == theirs)
    }

    fn has_uuid_of(&self, other: &Self) -> bool {
        self.uuid.is_some() && self.uuid == other.uuid
    }

    /// Whether the two are one card, where that is known. AMD's drivers give one card different UUIDs.
    pub(crate) fn is(&self, other: &Self) -> Option<bool> {
        let by_address = self.address.zip(other.address).map(|(a, b)| a == b);
        let other_model = self.pci_id.zip(other.pci_id).is_some_and(|(a, b)| a != b);
        match () {
            () if self.has_uuid_of(other) => Some(true),
            () if self.is_host != other.is_host => Some(false),
            () if self.is_host => None,
            () => by_address.or(other_model.then_some(false)),
        }
    }

    /// Whether freeing the memory of one could make room for the other. Every device uses the host's.
    pub(crate) fn may_share_memory(&self, other: &Self) -> bool {
        self.is_host || other.is_host || self.is(other) != Some(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(kind: AdapterKind, uuid: u8, describe: impl FnOnce(&mut AdapterInfo)) -> Card {
        let mut info = AdapterInfo { kind, uuid: Some([uuid; 16]), ..AdapterInfo::default() };
        describe(&mut info);
        Card::of(&info)
    }

    #[test]
    fn a_software_driver_is_on_no_gpus_card() {
        let software = card(AdapterKind::Software, 1, |_| ());
        for address in [None, Some([0, 1, 0, 0])] {
            let gpu = card(AdapterKind::Discrete, 2, |info| info.pci_address = address);
            assert_eq!((software.is(&gpu), gpu.is(&software)), (Some(false), Some(false)));
            assert!(software.may_share_memory(&gpu));
        }
    }

    #[test]
    fn without_an_address_only_another_model_is_known_to_be_another_card() {
        let model =
            |uuid, device| card(AdapterKind::Integrated, uuid, |info| info.pci_id = Some([1, device]));
        assert_eq!((model(1, 7).is(&model(2, 7)), model(1, 7).is(&model(2, 8))), (None, Some(false)));
    }

    #[test]
    fn two_drivers_of_one_card_share_no_opaque_handle() {
        let driver = |uuid: Option<u8>| {
            card(AdapterKind::Discrete, 1, |info| info.driver_uuid = uuid.map(|n| [n; 16]))
        };
        let shares = |other| driver(Some(1)).shares_opaque_handles(&driver(other));
        assert_eq!([Some(1), Some(2), None].map(shares), [true, false, true]);
        assert_eq!(driver(Some(1)).is(&driver(Some(2))), Some(true));
    }
}
