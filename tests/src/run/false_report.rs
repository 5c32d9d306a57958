//! Excusing what a validation layer reports wrongly, for as long as a case does the thing that misleads it.

use parking_lot::Mutex;

/// A known fault of the layer. `docs/vulkan-drivers.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FalseReport {
    /// It takes a kernel to use all of each binding, and so the copy kernel to write the bytes between the rows.
    WholeBindings,
    /// It misplaces the blocks of a compressed image.
    MisplacedBlocks,
    /// It takes the atomic stores of two draws for a race.
    RacingAtomics,
    /// With `synchronization2` on, version 1.3.239 takes an imported image's layout to stay undefined.
    LostLayouts,
    /// Its best-practices checks advise against what validation itself needs, such as its own extensions.
    Advice,
}

/// The layer knows an exported descriptor by its number, even once that is closed. The driver is always given a duplicate,
/// so the layer can only ever compare an import with some earlier export.
const STALE_DESCRIPTOR: &str = "VUID-VkMemoryAllocateInfo-allocationSize-01742";

/// A worker runs one case at a time, and messages come on any thread.
static EXCUSED: Mutex<Vec<FalseReport>> = Mutex::new(Vec::new());

/// The report fails no case while this lives.
#[must_use]
pub(crate) struct Excuse(FalseReport);

impl FalseReport {
    pub(crate) fn excuse(self) -> Excuse {
        EXCUSED.lock().push(self);
        Excuse(self)
    }

    fn is(self, message: &str) -> bool {
        let has = |words: &[&str]| words.iter().all(|word| message.contains(word));
        match self {
            Self::WholeBindings => has(&["SYNC-HAZARD-WRITE-AFTER-WRITE", "vkCmdDispatch"]),
            Self::Advice => has(&["BestPractices"]),
            Self::MisplacedBlocks => has(&["SYNC-HAZARD-", "vkCmdCopy", "Image"]),
            Self::LostLayouts => {
                has(&["UNASSIGNED-CoreValidation-DrawState", "is VK_IMAGE_LAYOUT_UNDEFINED"])
            }
            Self::RacingAtomics => {
                has(&["SYNC-HAZARD-WRITE-AFTER-WRITE", "vkCmdDraw", "SHADER_STORAGE_WRITE"])
            }
        }
    }
}

impl Drop for Excuse {
    fn drop(&mut self) {
        EXCUSED.lock().retain(|report| *report != self.0);
    }
}

pub(super) fn is_excused(message: &str) -> bool {
    message.contains(STALE_DESCRIPTOR) || EXCUSED.lock().iter().any(|report| report.is(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excuse_covers_its_own_report_while_it_lives() {
        let [write, read] =
            ["WRITE", "READ"].map(|access| format!("SYNC-HAZARD-{access}-AFTER-WRITE: vkCmdDispatch()"));
        assert!(!is_excused(&write));
        let excuse = FalseReport::WholeBindings.excuse();
        assert!(is_excused(&write) && !is_excused(&read));
        drop(excuse);
        assert!(!is_excused(&write));
    }
}
