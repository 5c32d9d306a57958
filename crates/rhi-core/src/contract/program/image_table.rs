//! The slots of an image table, as one submission sees them.

use std::any::Any;
use std::sync::{Arc, OnceLock};
use std::{fmt, mem};

use crate::base::Result;
use crate::contract::{BoundSet, NativeAllocation, Program, ResourceRef, Slot, Subresources};

/// The bits of a slot's number that each level of the tree takes.
const LEVEL_BITS: u32 = 5;
const WIDTH: usize = 1 << LEVEL_BITS;

/// The engine's tracker of a table.
pub(crate) type TableRef = Arc<dyn Any + Send + Sync>;

/// What a slot shows.
pub(crate) type TableImage = Arc<(ResourceRef, Subresources)>;

/// A program's use of one table.
#[derive(Clone)]
pub(crate) struct TableUse {
    pub(crate) table: TableRef,
    /// What must not be in the table: the commands that bind it write these, or find them discarded.
    pub(crate) written: Vec<Slot>,
    /// Set when the program, which is then a copy for one submission, takes its place in the order.
    pub(crate) contents: OnceLock<Arc<TableContents>>,
}

/// The slots of an [`ImageTable`](crate::ImageTable) at one time. It keeps their images alive.
///
/// It is a persistent tree, so a copy costs nothing, and a change copies one path.
#[derive(Clone)]
pub struct TableContents {
    slots: u32,
    /// How many levels of branches lie above the leaves.
    height: u32,
    root: Arc<Node>,
    empty: TableImage,
}

#[derive(Clone)]
struct Node {
    /// That of the last change below it.
    version: u64,
    children: Children,
}

#[derive(Clone)]
enum Children {
    Nodes(Vec<Arc<Node>>),
    /// Each with the version of its last change.
    Slots(Vec<(u64, Option<TableImage>)>),
}

type Visit<'a> = dyn FnMut(u32, &dyn NativeAllocation, &Subresources) -> Result<()> + 'a;

impl TableContents {
    pub(crate) fn new(slots: u32, empty: TableImage) -> Self {
        let (height, leaf) = (slots.max(1).ilog2() / LEVEL_BITS, Children::Slots(vec![(0, None); WIDTH]));
        let node = |children: Children| Arc::new(Node { version: 0, children });
        let root = (0..height).fold(node(leaf), |below, _| node(Children::Nodes(vec![below; WIDTH])));
        Self { slots, height, root, empty }
    }

    /// The number of slots.
    pub fn slots(&self) -> u32 {
        self.slots
    }

    /// How many changes the table has had.
    pub fn version(&self) -> u64 {
        self.root.version
    }

    /// Calls `visit` with each slot that has changed `since` an earlier version, and what it shows. With `None` that is every
    /// slot, and one more that is always empty. An empty slot shows an image of zeros.
    pub fn changes(
        &self,
        since: Option<u64>,
        mut visit: impl FnMut(u32, &dyn NativeAllocation, &Subresources) -> Result<()>,
    ) -> Result<()> {
        self.visit(&self.root, 0, self.height, since, &mut visit)
    }

    fn visit(
        &self,
        node: &Node,
        first: u32,
        height: u32,
        since: Option<u64>,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let mut numbers = (first..=self.slots).step_by(1 << (height * LEVEL_BITS));
        match &node.children {
            _ if Some(node.version) <= since => Ok(()),
            Children::Nodes(nodes) => nodes
                .iter()
                .zip(numbers)
                .try_for_each(|(node, first)| self.visit(node, first, height - 1, since, visit)),
            Children::Slots(slots) => {
                let mut changed =
                    slots.iter().zip(&mut numbers).filter(|((version, _), _)| Some(*version) > since);
                changed.try_for_each(|((_, image), number)| {
                    let (image, part) = &**image.as_ref().unwrap_or(&self.empty);
                    visit(number, image.native(), part)
                })
            }
        }
    }

    /// Returns what the slot, which the table has, showed before.
    pub(crate) fn set(&mut self, slot: u32, image: Option<TableImage>) -> Option<TableImage> {
        let (version, mut node, mut height) = (self.version() + 1, &mut self.root, self.height);
        loop {
            let (own, index) = (Arc::make_mut(node), (slot >> (height * LEVEL_BITS)) as usize % WIDTH);
            own.version = version;
            match &mut own.children {
                Children::Nodes(nodes) => (node, height) = (&mut nodes[index], height - 1),
                Children::Slots(slots) => return mem::replace(&mut slots[index], (version, image)).1,
            }
        }
    }
}

impl Program {
    /// Whether a command binds an image table. Such a program is submitted once.
    pub fn has_tables(&self) -> bool {
        !self.tables.is_empty()
    }

    /// The slots of the table in one of the program's sets, if that has one. They are dropped when the work has ended.
    #[inline]
    pub fn table_of(&self, set: &BoundSet) -> Option<&Arc<TableContents>> {
        let table = set.image_table.as_ref()?;
        self.tables.iter().find(|used| Arc::ptr_eq(&used.table, table))?.contents.get()
    }

    /// Notes that the next command binds `table`, and writes the resources in the slots `written`.
    pub(super) fn bind_table(&mut self, table: &TableRef, written: impl Iterator<Item = Slot>) {
        let index =
            self.tables.iter().position(|used| Arc::ptr_eq(&used.table, table)).unwrap_or_else(|| {
                self.tables.push(TableUse {
                    table: table.clone(),
                    written: Vec::new(),
                    contents: OnceLock::new(),
                });
                self.tables.len() - 1
            });
        self.tables[index].written.extend(written.chain(self.discards.iter().map(|span| span.slot)));
        // Any earlier command may have written one of its images.
        self.barrier_due |= !self.commands.is_empty();
    }
}

impl fmt::Debug for TableContents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableContents").field("slots", &self.slots).field("version", &self.version()).finish()
    }
}
