//! The order of work on image tables, at a cost that does not grow with their size.
//!
//! A submission that binds a table reads every image in it, and declares only the *unsettled* ones: those that have been
//! written or put there since a submission last found them idle and sound. In turn, a write to an image in a table marks
//! it unsettled, and comes after the table's unfinished readers.

use std::any::Any;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::base::sync::{Mutex, MutexGuard, rank};
use crate::base::{Name, Region, Result, Use};
use crate::contract::{Draft, Program, ResourceRef, TableContents, TableImage, TableUse};
use crate::engine::{Fence, Fences, Resource, Storage, Tracker};

/// The engine's side of an image table.
pub(crate) struct TableTracker {
    pub(crate) name: Name,
    state: Mutex<State, rank::ImageTable>,
}

struct State {
    contents: TableContents,
    /// By id, each image and the number of slots that have it.
    members: FxHashMap<u64, (ResourceRef, u32)>,
    unsettled: FxHashSet<u64>,
    /// The work that binds the table, and may be unfinished.
    readers: Fences,
}

impl TableTracker {
    /// A table whose `slots` all show the `empty` image.
    pub(crate) fn new(name: Name, slots: u32, empty: TableImage) -> Arc<Self> {
        let (resource, (members, unsettled, readers)) = (empty.0.clone(), Default::default());
        let state = State { contents: TableContents::new(slots, empty), members, unsettled, readers };
        let table = Arc::new(Self { name, state: Mutex::new(state) });
        table.add_member(&resource, |_| ());
        table
    }

    fn of(used: &TableUse) -> &Self {
        (&*used.table as &dyn Any).downcast_ref().expect("no other type is a program's table")
    }

    /// Changes a slot that the table has, for all work that is submitted from now on.
    pub(crate) fn set(self: &Arc<Self>, slot: u32, image: Option<TableImage>) {
        let old = match image {
            Some(image) => self.add_member(&image.0.clone(), |contents| contents.set(slot, Some(image))),
            None => self.state.lock().contents.set(slot, None),
        };
        old.iter().for_each(|old| self.remove_member(&old.0));
    }

    fn add_member<T>(
        self: &Arc<Self>,
        image: &ResourceRef,
        change: impl FnOnce(&mut TableContents) -> T,
    ) -> T {
        let mut tracker = Resource::of(image).storage.tracker.lock();
        let State { contents, members, unsettled, .. } = &mut *self.state.lock();
        let (_, count) = members.entry(image.id).or_insert_with(|| {
            let tables = &mut tracker.image.get_or_insert_default().tables;
            tables.retain(|table| table.strong_count() > 0);
            tables.push(Arc::downgrade(self));
            unsettled.insert(image.id);
            (image.clone(), 0)
        });
        *count += 1;
        change(contents)
    }

    /// The caller's share outlives the locks, so none of them is held when the image is freed.
    fn remove_member(&self, image: &ResourceRef) {
        let storage = &Resource::of(image).storage;
        let (mut tracker, mut state) = (storage.tracker.lock(), self.state.lock());
        let Some((_, count)) = state.members.get_mut(&image.id) else { return };
        *count -= 1;
        if *count == 0 {
            state.members.remove(&image.id);
            state.unsettled.remove(&image.id);
            tracker
                .image
                .iter_mut()
                .for_each(|image| image.tables.retain(|table| !std::ptr::eq(table.as_ptr(), self)));
            tracker.record_readers(&state.readers, storage.size);
        }
    }
}

impl Tracker {
    /// Prepares for a write to the image in `storage`, which this tracks.
    #[inline(never)]
    pub(super) fn follow_table_readers(&mut self, storage: &Storage, keep: &mut Vec<Arc<TableTracker>>) {
        let first = keep.len();
        keep.extend(self.image.iter().flat_map(|image| &image.tables).filter_map(|table| table.upgrade()));
        for table in &keep[first..] {
            let mut state = table.state.lock();
            state.unsettled.insert(storage.id);
            self.record_readers(&state.readers, storage.size);
        }
    }
}

/// A copy of `program`, for one submission, that also reads the unsettled images of its tables.
pub(super) fn declare_unsettled(program: &Program) -> Arc<Program> {
    let mut copy = Draft::default();
    *copy = program.clone();
    for used in &program.tables {
        let state = TableTracker::of(used).state.lock();
        for (image, _) in state.unsettled.iter().filter_map(|id| state.members.get(id)) {
            copy.declare_unindexed(image, &Region::linear(0..Resource::of(image).storage.size), Use::Read);
        }
    }
    // A command before the pass may read such a target through a table.
    let Program { first_loads, table, .. } = &mut *copy;
    first_loads.retain(|(span, _)| {
        let id = table.entry(span.slot).resource.id;
        !program.tables.iter().any(|used| TableTracker::of(used).state.lock().members.contains_key(&id))
    });
    copy.finish()
}

/// The tables of a program that is taking its place in the order, all locked.
pub(super) struct LockedTables<'a>(SmallVec<[(&'a TableUse, MutexGuard<'a, State>); 1]>);

impl<'a> LockedTables<'a> {
    /// `None` if an image has become unsettled since the program was [declared](declare_unsettled). The caller holds
    /// the tracker of each of the program's resources.
    pub(super) fn new(program: &'a Program) -> Result<Option<Self>> {
        let mut uses: SmallVec<[&TableUse; 1]> = program.tables.iter().collect();
        uses.sort_unstable_by_key(|used| Arc::as_ptr(&used.table).addr());
        let locked = Self(uses.into_iter().map(|used| (used, TableTracker::of(used).state.lock())).collect());
        for (used, state) in &locked.0 {
            let mut written = used.written.iter().map(|&slot| &program.table.entry(slot).resource);
            if let Some(image) = written.find(|image| state.members.contains_key(&image.id)) {
                return Err(error!(
                    InvalidUsage,
                    "{} is in {}, so a command that binds that cannot write it, or follow a pass of the list that discards it",
                    image.name(),
                    TableTracker::of(used).name
                ));
            }
            if !state.unsettled.iter().all(|&id| reads_all(program, id)) {
                return Ok(None);
            }
        }
        Ok(Some(locked))
    }

    pub(super) fn is_unsettled(&self, id: u64) -> bool {
        self.0.iter().any(|(_, state)| state.unsettled.contains(&id))
    }

    pub(super) fn settle(&mut self, id: u64) {
        self.0.iter_mut().for_each(|(_, state)| _ = state.unsettled.remove(&id));
    }

    /// Gives the program the slots as they are now, and has later writes to their images follow `fence`.
    pub(super) fn commit(self, fence: &Fence) {
        for (used, mut state) in self.0 {
            used.contents.get_or_init(|| Arc::new(state.contents.clone()));
            state.readers.retain(|earlier| !earlier.has_ended() && !fence.covers(earlier));
            state.readers.push(fence.clone());
        }
    }
}

fn reads_all(program: &Program, id: u64) -> bool {
    let entry = program.table.find(id).map(|slot| program.table.entry(slot));
    entry.is_some_and(|entry| entry.footprint.reads.covers(&(0..Resource::of(&entry.resource).storage.size)))
}
