//! Other devices' views of a storage. Each dies with the storage or with its device, if it is not freed before.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::import_cache::ImportCache;
use crate::base::sync::{Mutex, rank};
use crate::base::{ErrorKind, FreeQueue, Result, in_driver};
use crate::contract::{HostView, NativeAllocation};
use crate::engine::{Demand, Scheduler, Storage, Trimmable};

type Import = Result<Arc<dyn NativeAllocation>>;

/// The storage's side, by the importer's id.
#[derive(Default)]
pub(super) struct Imports(Mutex<Vec<(u64, ImportState)>, rank::Imports>);

enum ImportState {
    Wanted(Demand),
    /// What the driver answered, be it a refusal.
    Tried(Import),
}

impl ImportState {
    fn is_imported(&self) -> bool {
        matches!(self, Self::Tried(Ok(_)))
    }
}

impl Imports {
    pub(super) fn any(&self) -> bool {
        self.0.lock().iter().any(|(_, state)| state.is_imported())
    }

    /// As [`any`](Self::any), with no lock, so that a storage can be dropped under any.
    pub(super) fn any_mut(&mut self) -> bool {
        self.0.get_mut().iter().any(|(_, state)| state.is_imported())
    }
}

/// The device's side.
pub(crate) struct Importer {
    /// The device's.
    id: u64,
    /// Those that have an entry for this device, by their ids.
    storages: Mutex<FxHashMap<u64, Weak<Storage>>, rank::Registry>,
    cache: Mutex<ImportCache, rank::Registry>,
    count: AtomicU64,
    frees: Arc<FreeQueue>,
    /// The queues that free those storages, and this device's imports with them.
    owners: Mutex<Vec<Weak<FreeQueue>>, rank::Registry>,
}

impl Importer {
    pub(crate) fn new(device: &Scheduler) -> Arc<Self> {
        let (storages, cache, count, owners) = Default::default();
        let importer =
            Arc::new(Self { id: device.id, storages, cache, count, frees: device.frees().clone(), owners });
        device.caches.add(&importer);
        importer
    }

    /// Waits for the frees of the devices whose memory this one has imported.
    pub(crate) fn flush_owners(&self) {
        let owners: Vec<_> = self.owners.lock().iter().filter_map(Weak::upgrade).collect();
        owners.iter().for_each(|queue| queue.flush());
    }

    /// How many imports the driver has been asked for.
    pub(crate) fn count(&self) -> u64 {
        self.count.load(Ordering::Relaxed)
    }

    /// Calls `import`, which asks the driver.
    pub(crate) fn counting<T>(&self, import: impl FnOnce() -> T) -> T {
        self.count.fetch_add(1, Ordering::Relaxed);
        import()
    }

    /// What came of importing `storage`, if that has been tried.
    pub(crate) fn tried(&self, storage: &Storage) -> Option<Result<()>> {
        storage.imports.0.lock().iter().find_map(|(id, state)| match state {
            ImportState::Tried(import) if *id == self.id => Some(import.clone().map(drop)),
            _ => None,
        })
    }

    /// Has the driver asked again the next time, if it has refused `storage`.
    pub(crate) fn forget_refusal(&self, storage: &Storage) {
        storage.imports.0.lock().retain(|(id, state)| *id != self.id || state.is_imported());
    }

    /// How many bytes `device` would import to reach `storage` at `view`, or why it cannot.
    pub(crate) fn fit(device: &Scheduler, storage: &Storage, view: &HostView) -> Result<u64> {
        let terms = device
            .profile
            .host_import
            .ok_or_else(|| error!(Unsupported, "the device imports no host memory"))?;
        terms.fit(view, storage.size)
    }

    /// `device`'s view of `storage`, which `import` makes unless that has been tried before.
    pub(crate) fn import(
        &self,
        device: &Scheduler,
        storage: &Arc<Storage>,
        import: impl FnOnce() -> Result<Box<dyn NativeAllocation>>,
    ) -> Import {
        let mut imports = storage.imports.0.lock();
        if let Some((_, ImportState::Tried(import))) = imports.iter().find(|(id, _)| *id == self.id) {
            return import.clone();
        }
        let import: Import = self.counting(|| in_driver(import)).map(Arc::from);
        imports.retain(|(id, _)| *id != self.id);
        // A lack of memory may pass, so it is not held against the buffer.
        if !import.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory) {
            imports.push((self.id, ImportState::Tried(import.clone())));
        }
        self.list(storage);
        drop(imports);
        let (mut owners, owner) = (self.owners.lock(), Arc::downgrade(&storage.frees));
        owners.retain(|known| known.strong_count() > 0 && !known.ptr_eq(&owner));
        owners.push(owner);
        drop(owners);
        device.status.observe(import)
    }

    pub(crate) fn demand(&self, storage: &Storage) -> Demand {
        match storage.imports.0.lock().iter().find(|(id, _)| *id == self.id) {
            Some((_, ImportState::Wanted(demand))) => *demand,
            _ => Demand::default(),
        }
    }

    /// Notes a copy of `storage` that an import would have made quicker by `savings` seconds.
    pub(crate) fn add_demand(&self, storage: &Arc<Storage>, savings: f64) {
        let last_copy = self.cache.lock().tick();
        let mut imports = storage.imports.0.lock();
        match imports.iter_mut().find(|(id, _)| *id == self.id) {
            Some((_, ImportState::Wanted(demand))) => {
                *demand = Demand { savings: demand.savings + savings, last_copy }
            }
            Some((_, ImportState::Tried(_))) => {}
            None => {
                imports.push((self.id, ImportState::Wanted(Demand { savings, last_copy })));
                self.list(storage);
            }
        }
    }

    /// As [`ImportCache::room`].
    pub(crate) fn cache_room(&self, last_copy: u64) -> usize {
        self.cache.lock().room(last_copy)
    }

    /// Notes a copy that uses the import of `storage`. If the copy has made that, it joins the cache.
    pub(crate) fn note_copy(&self, storage: &Arc<Storage>, is_new: bool) {
        let evicted = self.cache.lock().note_use(storage, is_new);
        evicted.and_then(|it| it.upgrade()).into_iter().for_each(|storage| self.free_if(storage, |_| true));
    }

    /// Takes the import of `storage` out of the cache, since the application has asked for it.
    pub(crate) fn keep(&self, storage: &Storage) {
        self.cache.lock().remove(storage);
    }

    fn list(&self, storage: &Arc<Storage>) {
        let mut storages = self.storages.lock();
        if storages.len() == storages.capacity() {
            storages.retain(|_, storage| storage.strong_count() > 0);
            let len = storages.len();
            storages.reserve(len);
        }
        storages.insert(storage.id, Arc::downgrade(storage));
    }

    fn listed(&self) -> Vec<Arc<Storage>> {
        self.storages.lock().values().filter_map(Weak::upgrade).collect()
    }

    /// Lets go of this device's entry in `storage`, if that is `unwanted`. Work that uses the import keeps it until it ends.
    fn free_if(&self, storage: Arc<Storage>, unwanted: impl Fn(&ImportState) -> bool) {
        let mut imports = storage.imports.0.lock();
        let Some(entry) = imports.extract_if(.., |(id, state)| *id == self.id && unwanted(state)).next()
        else {
            return;
        };
        self.storages.lock().remove(&storage.id);
        self.keep(&storage);
        drop(imports);
        self.frees.free((entry, storage), 0);
    }
}

impl Trimmable for Importer {
    fn trim(&self) {
        let is_idle =
            |state: &ImportState| matches!(state, ImportState::Tried(Ok(it)) if Arc::strong_count(it) == 1);
        self.listed().into_iter().for_each(|storage| self.free_if(storage, is_idle));
    }
}

impl Drop for Importer {
    fn drop(&mut self) {
        self.listed().into_iter().for_each(|storage| self.free_if(storage, |_| true));
    }
}
