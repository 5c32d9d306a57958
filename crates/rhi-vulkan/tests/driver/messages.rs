//! Collects the warnings and errors that the layer and the backend log.

use std::fmt::Debug;

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

static SEEN: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Collector;

impl<S: Subscriber> Layer<S> for Collector {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (level, target) = (event.metadata().level(), event.metadata().target());
        if *level <= Level::WARN {
            event.record(&mut |_: &Field, text: &dyn Debug| {
                SEEN.lock().push(format!("{level} {target}: {text:?}"))
            });
        }
    }
}

pub(crate) fn install() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Collector)).unwrap();
}

/// Forgets the warnings about failed work, in a test that makes work fail.
pub(crate) fn excuse_failed_work() {
    SEEN.lock().retain(|message| !message.contains("rhi_core::engine::order::poison"));
}

/// Forgets layer 1.3.239's timeout on its own lock, in a test whose host signals what a queue waits for.
/// Layer 1.4.341's timeouts have another name, and are kept.
pub(crate) fn excuse_a_stalled_layer() {
    SEEN.lock().retain(|message| !message.contains("validation: UNASSIGNED-VkSemaphore-state-timeout:"));
}

/// Forgets layer 1.3.239's report that an imported image's layout is undefined, which it is not.
pub(crate) fn excuse_lost_layouts() {
    let words = ["UNASSIGNED-CoreValidation-DrawState", "is VK_IMAGE_LAYOUT_UNDEFINED"];
    SEEN.lock().retain(|message| !words.iter().all(|word| message.contains(word)));
}

/// All that has been logged since the last call.
pub(crate) fn take() -> Vec<String> {
    std::mem::take(&mut SEEN.lock())
}
