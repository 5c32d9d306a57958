//! Resource sets, as the application makes them.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use crate::api::{Buffer, BufferSlice, Device, Image, ImageSlice, ImageTable, Sampler};
use crate::base::sync::{Mutex, rank};
use crate::base::{Name, Result};
use crate::contract::{BoundSet, SetLayout, Subresources};

/// What a resource set holds, by binding.
///
/// A binding takes a buffer, images, samplers or an image table. One that is an image together with its sampler, as GLSL's
/// `sampler2D` is, is given both.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ResourceSetDesc<'a> {
    label: Option<&'a str>,
    buffers: Vec<(u32, BufferSlice<'a>)>,
    images: Vec<(u32, Vec<ImageSlice<'a>>)>,
    samplers: Vec<(u32, Vec<&'a Sampler>)>,
    tables: Vec<(u32, &'a ImageTable)>,
}

impl<'a> ResourceSetDesc<'a> {
    /// A set that holds nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the set in messages.
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// Binds a uniform or storage buffer.
    pub fn buffer(mut self, binding: u32, slice: impl Into<BufferSlice<'a>>) -> Self {
        self.buffers.push((binding, slice.into()));
        self
    }

    /// Binds whole mips and layers of an image, as a sampled or a storage image. Of depth and stencil, it is
    /// the depth unless the slice chooses.
    pub fn image(self, binding: u32, slice: impl Into<ImageSlice<'a>>) -> Self {
        self.images(binding, [slice])
    }

    /// Binds an array of [images](Self::image), as long as the shader's.
    pub fn images(
        mut self,
        binding: u32,
        slices: impl IntoIterator<Item = impl Into<ImageSlice<'a>>>,
    ) -> Self {
        self.images.push((binding, slices.into_iter().map(Into::into).collect()));
        self
    }

    /// Binds an image table. The set follows the changes of its slots.
    pub fn table(mut self, binding: u32, table: &'a ImageTable) -> Self {
        self.tables.push((binding, table));
        self
    }

    /// Binds a sampler.
    pub fn sampler(self, binding: u32, sampler: &'a Sampler) -> Self {
        self.samplers(binding, [sampler])
    }

    /// Binds an array of samplers, as long as the shader's.
    pub fn samplers(mut self, binding: u32, samplers: impl IntoIterator<Item = &'a Sampler>) -> Self {
        self.samplers.push((binding, samplers.into_iter().collect()));
        self
    }
}

/// Buffers, images and samplers that are bound together. The set owns them, and clones are the same set.
///
/// It has no layout of its own: it serves any kernel or pipeline that finds in it what its code declares, and
/// may hold more. Make a set once and keep it, since only its first use with each layout is checked.
#[derive(Clone)]
pub struct ResourceSet(Arc<Contents>);

// What a draw reads comes first, beside the `Arc`'s count.
#[repr(C)]
struct Contents {
    device: Device,
    first: OnceLock<Arc<BoundSet>>,
    name: Name,
    /// For each other layout that it has met, while a kernel or a pipeline has that.
    others: Mutex<Vec<Arc<BoundSet>>, rank::Registry>,
    /// In ascending order of binding.
    entries: Vec<(u32, SetEntry)>,
}

/// All that one binding was given.
#[derive(Default)]
pub(crate) struct SetEntry {
    pub(super) buffer: Option<(Buffer, Range<u64>)>,
    pub(crate) images: Vec<(Image, Subresources)>,
    pub(crate) samplers: Vec<Sampler>,
    pub(super) table: Option<ImageTable>,
}

impl Device {
    /// Makes a resource set. Every device takes one that holds only buffers.
    pub fn new_resource_set(&self, desc: &ResourceSetDesc<'_>) -> Result<ResourceSet> {
        let name = Name::new("resource set", desc.label);
        let entries = entries(self, desc).map_err(|error| error.context(format_args!("create {name}")))?;
        let (first, others) = Default::default();
        Ok(ResourceSet(Arc::new(Contents { name, first, others, entries, device: self.clone() })))
    }
}

fn entries(device: &Device, desc: &ResourceSetDesc<'_>) -> Result<Vec<(u32, SetEntry)>> {
    device.check_alive()?;
    let mut entries: Vec<(u32, SetEntry)> = Vec::new();
    let mut fill = |binding: u32, add: &dyn Fn(&mut SetEntry) -> Result<bool>| {
        let index = entries.binary_search_by_key(&binding, |entry| entry.0).unwrap_or_else(|index| {
            entries.insert(index, (binding, SetEntry::default()));
            index
        });
        let was_free =
            add(&mut entries[index].1).map_err(|error| error.context(format_args!("binding {binding}")))?;
        ensure!(was_free, InvalidUsage, "binding {binding} is given twice");
        Ok(())
    };
    for (binding, slice) in &desc.buffers {
        fill(*binding, &|entry| {
            let range = device.check_owns(slice.buffer().device()).and_then(|()| slice.range());
            let range = range.map_err(|error| error.context(slice.buffer().name()))?;
            Ok(entry.buffer.replace((slice.buffer().clone(), range)).is_none())
        })?;
    }
    let view = |slice: &ImageSlice<'_>| {
        let part =
            device.check_textures().and(device.check_owns(slice.image().device())).and(slice.subresources());
        Ok((slice.image().clone(), part.map_err(|error| error.context(slice.image().name()))?))
    };
    for (binding, slices) in &desc.images {
        fill(*binding, &|entry| {
            let was_free = entry.buffer.is_none() && entry.images.is_empty();
            entry.images = slices.iter().map(view).collect::<Result<_>>()?;
            Ok(was_free)
        })?;
    }
    for (binding, samplers) in &desc.samplers {
        fill(*binding, &|entry| {
            let was_free = entry.buffer.is_none() && entry.samplers.is_empty();
            samplers.iter().try_for_each(|sampler| device.check_owns(sampler.device()))?;
            entry.samplers = samplers.iter().copied().cloned().collect();
            Ok(was_free)
        })?;
    }
    for &(binding, table) in &desc.tables {
        fill(binding, &|entry| {
            device.check_owns(table.device())?;
            let is_free = entry.buffer.is_none() && entry.images.is_empty() && entry.samplers.is_empty();
            Ok(entry.table.replace(table.clone()).is_none() && is_free)
        })?;
    }
    Ok(entries)
}

impl ResourceSet {
    /// The set's device.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The set's label.
    pub fn label(&self) -> Option<&str> {
        self.0.name.label()
    }

    pub(crate) fn name(&self) -> &Name {
        &self.0.name
    }

    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn entry(&self, binding: u32) -> Result<&SetEntry> {
        let index = self.0.entries.binary_search_by_key(&binding, |entry| entry.0);
        index
            .map(|index| &self.0.entries[index].1)
            .map_err(|_| error!(InvalidUsage, "{} lacks it", self.name()))
    }

    /// The buffer at `binding`.
    pub(crate) fn buffer(&self, binding: u32) -> Result<BufferSlice<'_>> {
        let (buffer, range) = (self.entry(binding)?.buffer.as_ref())
            .ok_or_else(|| error!(InvalidUsage, "it takes a buffer, and {} has none there", self.name()))?;
        Ok(buffer.slice(range.clone()))
    }

    /// The set as `layout` sees it, or the first binding that does not fit.
    #[inline]
    pub(crate) fn bind(&self, layout: &SetLayout) -> Result<Cow<'_, Arc<BoundSet>>> {
        match self.0.first.get() {
            Some(first) if first.is_for(layout) => Ok(Cow::Borrowed(first)),
            _ => self.bind_other(layout).map(Cow::Owned),
        }
    }

    #[inline(never)]
    fn bind_other(&self, layout: &SetLayout) -> Result<Arc<BoundSet>> {
        let mut others = self.0.others.lock();
        if let Some(known) = self.0.first.get().into_iter().chain(&*others).find(|bound| bound.is_for(layout))
        {
            return Ok(known.clone());
        }
        let bound = Arc::new(BoundSet::new(self, layout)?);
        let unused: Vec<_> =
            others.extract_if(.., |other| other.layout.users.load(Ordering::Relaxed) == 0).collect();
        others.extend(self.0.first.set(bound.clone()).err());
        drop((others, unused));
        Ok(bound)
    }
}

impl fmt::Debug for ResourceSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bindings: Vec<u32> = self.0.entries.iter().map(|entry| entry.0).collect();
        f.debug_struct("ResourceSet").field("name", self.name()).field("bindings", &bindings).finish()
    }
}
