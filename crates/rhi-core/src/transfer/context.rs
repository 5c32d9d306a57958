//! What a device keeps for each thread, so that threads do not meet on a lock.
//!
//! A context is a driver's queue, with its command pools, and staging memory. Past the device's limit, threads
//! share contexts. Each still has a stream of its own, so one's parked work never holds up another's.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use crate::base::sync::{Mutex, local, rank};
use crate::base::{Result, is_forked, is_ours};
use crate::contract::QueueRequest;
use crate::engine::{Scheduler, StreamQueue, Timeline};
use crate::transfer::{ChunkCache, OpenDevice, StagingBudget, UploadBatcher};

/// The device's side, which owns the contexts.
pub(crate) struct Contexts {
    /// The first is for CrossRHI's own threads, and for those that are exiting.
    all: Mutex<Vec<Arc<Context>>, rank::ContextList>,
    limit: usize,
}

pub(crate) struct Context {
    pub(crate) batcher: Arc<UploadBatcher>,
    pub(crate) chunks: Arc<ChunkCache>,
    users: Mutex<Users, rank::ContextUsers>,
}

#[derive(Default)]
struct Users {
    threads: usize,
    streams: Vec<Arc<Timeline>>,
}

/// The thread's side, which owns nothing.
struct ThreadEntry {
    device: u64,
    context: Weak<Context>,
    stream: Weak<Timeline>,
}

local! {
    static ENTRIES: RefCell<Vec<ThreadEntry>> = const { RefCell::new(Vec::new()) };
}

impl Context {
    fn new(scheduler: &Arc<Scheduler>, staging: &Arc<StagingBudget>) -> Arc<Self> {
        let chunks = ChunkCache::new(staging);
        scheduler.caches.add(&chunks);
        Arc::new(Self { batcher: UploadBatcher::new(scheduler), chunks, users: Mutex::default() })
    }
}

impl Contexts {
    pub(crate) fn new(scheduler: &Arc<Scheduler>, staging: &Arc<StagingBudget>, limit: usize) -> Self {
        Self { all: Mutex::new(vec![Context::new(scheduler, staging)]), limit }
    }

    pub(crate) fn all(&self) -> Vec<Arc<Context>> {
        self.all.lock().clone()
    }

    pub(crate) fn in_use(&self) -> usize {
        self.all.lock().iter().filter(|context| context.users.lock().threads > 0).count()
    }

    /// Flushes every thread's batch of uploads.
    pub(crate) fn flush(&self) {
        self.all().iter().for_each(|context| context.batcher.flush());
    }

    /// Gives one more thread a vacant context, or else a new one, or else the one with the fewest threads.
    fn admit(&self, device: &OpenDevice) -> Arc<Context> {
        let mut all = self.all.lock();
        let loads = all[1..].iter().map(|context| (context.users.lock().threads, context));
        let context = match loads.min_by_key(|(threads, _)| *threads) {
            Some((threads, context)) if threads == 0 || all.len() > self.limit => context.clone(),
            _ => all.push_mut(Context::new(&device.scheduler, &device.staging)).clone(),
        };
        context.users.lock().threads += 1;
        context
    }
}

impl OpenDevice {
    /// `None` if the thread is exiting, and its locals are gone.
    fn with_entry<R>(&self, body: impl FnOnce(&mut ThreadEntry) -> Option<R>) -> Option<R> {
        let find = |entries: &RefCell<Vec<ThreadEntry>>| {
            let mut entries = entries.borrow_mut();
            if let Some(entry) = entries.iter_mut().find(|entry| entry.device == self.scheduler.id) {
                return body(entry);
            }
            entries.retain(|entry| entry.context.strong_count() > 0);
            let context = Arc::downgrade(&self.contexts.admit(self));
            body(entries.push_mut(ThreadEntry { device: self.scheduler.id, context, stream: Weak::new() }))
        };
        ENTRIES.try_with(find).ok().flatten()
    }

    /// The calling thread's context, for its transfers.
    pub(crate) fn context(&self) -> Arc<Context> {
        let own = if is_ours() { None } else { self.with_entry(|entry| entry.context.upgrade()) };
        own.unwrap_or_else(|| self.contexts.all.lock()[0].clone())
    }

    pub(crate) fn thread_stream(&self) -> Result<Arc<Timeline>> {
        if let Some(timeline) = self.with_entry(|entry| entry.stream.upgrade()) {
            return Ok(timeline);
        }
        let request = QueueRequest::new(None);
        let open = || StreamQueue::open(&self.scheduler, &request);
        let Some(context) = self.with_entry(|entry| entry.context.upgrade()) else {
            return Ok(Timeline::new(open()?, None));
        };
        // Made outside the lock, since a driver that fails here may end the device, and so run wakers.
        let shared = |users: &Users| users.streams.first().map(|stream| stream.queue.clone());
        let known = shared(&context.users.lock());
        let queue = known.map_or_else(open, Ok)?;
        let mut users = context.users.lock();
        let timeline = Timeline::new(shared(&users).unwrap_or_else(|| queue.clone()), None);
        users.streams.push(timeline.clone());
        drop(users);
        self.with_entry(|entry| {
            entry.stream = Arc::downgrade(&timeline);
            Some(())
        });
        Ok(timeline)
    }
}

impl Drop for ThreadEntry {
    /// The queue goes with its last stream. The staging memory stays for the next thread, or for any that is short.
    fn drop(&mut self) {
        if !is_forked()
            && let Some(context) = self.context.upgrade()
        {
            let stream = self.stream.upgrade();
            let mut users = context.users.lock();
            users.threads -= 1;
            users.streams.retain(|stream| Arc::as_ptr(stream) != self.stream.as_ptr());
            drop(users);
            drop(stream);
        }
    }
}
