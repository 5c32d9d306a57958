//! Every lock of core, in the order in which a thread may take them.
//!
//! A thread that holds a lock may only take locks that come later in the list. Debug builds check that, and that the
//! application's code runs under no lock but [`QueueSubmit`].

/// A lock's place in the order.
pub(crate) trait Rank {
    const INDEX: u32;
}

macro_rules! ranks {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        enum Index { $($name),+ }

        pub(super) const NAMES: &[&str] = &[$(stringify!($name)),+];

        $(
            $(#[$doc])*
            pub(crate) struct $name;

            impl Rank for $name {
                const INDEX: u32 = Index::$name as u32;
            }
        )+
    };
}

ranks! {
    /// The values that a shared timeline will be given. Held while its side queue is given a signal.
    TimelineSignals,
    /// Held while a driver is given work. A native command runs under it, and may make any call that does not block.
    QueueSubmit,
    /// A device's list of contexts.
    ContextList,
    /// The threads and streams of one context.
    ContextUsers,
    /// A context's open batch of small uploads.
    UploadBatch,
    /// A stream's unfinished work. Held while the next work takes its place in the order.
    Stream,
    /// The handles in an image table's slots. Held while a slot changes.
    TableSlots,
    /// The imports of one piece of memory. Held while the driver makes one.
    Imports,
    /// The unfinished work on a piece of memory. Work takes several, in the order of their ids.
    Tracker,
    /// The slots and the readers of an image table. Work takes several, in the order of their addresses.
    ImageTable,
    /// What frees a piece of memory.
    Owner,
    /// The poisoned bytes of a piece of memory.
    Poison,
    /// A stream's completion queue.
    Completions,
    /// A context's staging chunks.
    StagingChunks,
    /// Wakes the threads that wait for staging memory.
    StagingBudget,
    /// A device's transfer threads and their jobs.
    Workers,
    /// A device's dropped buffers that work still uses.
    DroppedBuffers,
    /// A device's cache of freed memory.
    HeapCache,
    /// A device's list of queues.
    QueueList,
    /// The work in flight on a queue.
    QueueState,
    /// Any other list or table. No lock is taken under it but the two below.
    Registry,
    /// A fence's waiters and parked work.
    Fence,
    /// A lock under which no other is taken.
    Leaf,
}
