//! Catching what a validation layer says.

use std::fmt::{self, Write};
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// A backend's validation messages come on the `tracing` target `CRATE::validation`.
const TARGET_SUFFIX: &str = "::validation";
/// One mistake in a loop makes thousands of messages.
const SHOWN: usize = 3;

/// The validation messages of this process, from any thread.
#[derive(Clone)]
pub(super) struct Messages {
    texts: Arc<Mutex<Vec<String>>>,
    is_excused: fn(&str) -> bool,
}

impl Messages {
    pub(super) fn install(is_excused: fn(&str) -> bool) -> Result<Self, String> {
        let messages = Self { texts: Arc::default(), is_excused };
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(messages.clone()))
            .map_err(|error| format!("the suite needs to be the process's tracing subscriber: {error}"))?;
        Ok(messages)
    }

    /// The messages since the last call, if there were any.
    pub(super) fn take(&self) -> Option<String> {
        let messages = mem::take(&mut *self.texts.lock());
        let first = &messages[..messages.len().min(SHOWN)];
        (!first.is_empty())
            .then(|| format!("{} validation message(s):\n{}", messages.len(), first.join("\n")))
    }
}

impl<S: Subscriber> Layer<S> for Messages {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let metadata = event.metadata();
        let mut text = format!("{} {}:", metadata.level(), metadata.target());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            // Writing to a string cannot fail.
            let _ = match field.name() {
                "message" => write!(text, " {value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        if super::logging() {
            eprintln!("{text}");
        }
        if metadata.target().ends_with(TARGET_SUFFIX) && !(self.is_excused)(&text) {
            self.texts.lock().push(text);
        }
    }
}
