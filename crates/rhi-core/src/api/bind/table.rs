//! Image tables, for bindless shaders.

use std::fmt;
use std::sync::Arc;

use super::bound::check_image;
use crate::api::{Device, Image, ImageDesc, ImageSlice};
use crate::base::sync::{Mutex, rank};
use crate::base::{Error, Name, Result};
use crate::contract::{AsResource, Format, ResourceKind, Scalar, TableImage, ViewKind, ViewLayout};
use crate::engine::TableTracker;

/// How to make an image table.
#[derive(Clone, Debug)]
#[must_use]
pub struct ImageTableDesc<'a> {
    slots: u32,
    view: ViewLayout,
    label: Option<&'a str>,
}

impl<'a> ImageTableDesc<'a> {
    /// A table of this many slots, each a `texture_2d<f32>`.
    pub fn new(slots: u32) -> Self {
        Self { slots, view: ViewLayout::new(ViewKind::D2, Scalar::Float), label: None }
    }

    /// Sets the dimensions that shaders see each image in.
    pub fn kind(mut self, kind: ViewKind) -> Self {
        self.view.kind = kind;
        self
    }

    /// Sets the kind of number that shaders read.
    pub fn scalar(mut self, scalar: Scalar) -> Self {
        self.view.scalar = scalar;
        self
    }

    /// Makes it a table of depth textures.
    pub fn depth(mut self) -> Self {
        self.view.depth = true;
        self
    }

    /// Names the table in messages.
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// The smallest image that a slot can show.
    fn empty_image(&self) -> ImageDesc<'static> {
        let format = match self.view.scalar {
            _ if self.view.depth => Format::Depth16Unorm,
            Scalar::Float => Format::Rgba8Unorm,
            Scalar::Uint => Format::Rgba8Uint,
            Scalar::Sint => Format::Rgba8Sint,
        };
        let desc = match self.view.kind {
            ViewKind::D1 | ViewKind::D1Array => ImageDesc::d1(format, 1),
            ViewKind::D2 | ViewKind::D2Array => ImageDesc::d2(format, [1; 2]),
            ViewKind::D3 => ImageDesc::d3(format, [1; 3]),
            ViewKind::Cube | ViewKind::CubeArray => ImageDesc::cube(format, 1),
        };
        desc.label("an empty slot")
    }
}

/// An array of sampled images whose slots change one at a time, for bindless shaders. Clones are the same table.
///
/// WGSL declares it as a `binding_array` with no length, at the last binding of its group, and a
/// [resource set](crate::ResourceSetDesc::table) binds it. An empty slot, or an index past the last, reads as zeros.
///
/// A submission sees the slots as they are when it is submitted. It is ordered as if it read every image in them, at a cost
/// that follows the number of images that have changed, and not the table's size. So it is refused if a command that
/// binds the table also writes one of those images.
///
/// ```
/// # use crossrhi::{Format, ImageDesc, ImageTableDesc, ResourceSetDesc};
/// # let Ok(device) = crossrhi::open("vulkan") else { return Ok(()) };
/// # if !device.info().features.image_tables { return Ok(()) }
/// let textures = device.new_image_table(&ImageTableDesc::new(1000))?;
/// let materials = device.new_resource_set(&ResourceSetDesc::new().table(0, &textures))?;
///
/// let bricks = device.new_image(&ImageDesc::d2(Format::Rgba8Srgb, [256, 256]))?;
/// textures.set(7, &bricks)?; // `materials` has it from the next submission on.
/// # Ok::<(), crossrhi::Error>(())
/// ```
#[derive(Clone)]
pub struct ImageTable(Arc<Handle>);

struct Handle {
    tracker: Arc<TableTracker>,
    view: ViewLayout,
    slots: u32,
    /// The application's handles for the images, by slot.
    images: Mutex<Vec<Option<Image>>, rank::TableSlots>,
    empty: Image,
}

impl Device {
    /// Makes an image table whose slots are all empty. It needs [`Features::image_tables`](crate::Features).
    pub fn new_image_table(&self, desc: &ImageTableDesc<'_>) -> Result<ImageTable> {
        let ImageTableDesc { slots, view, label } = *desc;
        let (name, max) = (Name::new("image table", label), self.info().limits.max_table_slots);
        let create = || {
            ensure!(
                self.info().features.image_tables,
                Unsupported,
                "{} lacks the feature image_tables",
                self.selector()
            );
            ensure!(slots <= max, InvalidUsage, "{slots} slots exceed the limit max_table_slots ({max})");
            let empty = self.new_image(&desc.empty_image())?;
            let tracker = TableTracker::new(name.clone(), slots, check_slot(empty.slice(), &view)?);
            let images = Mutex::new(vec![None; slots as usize]);
            Ok(ImageTable(Arc::new(Handle { tracker, view, slots, images, empty })))
        };
        create().map_err(|error: Error| error.context(format_args!("create {name}")))
    }
}

fn check_slot(slice: ImageSlice<'_>, view: &ViewLayout) -> Result<TableImage> {
    let (image, part) = (slice.image(), slice.subresources()?);
    ensure!(!image.is_frame(), InvalidUsage, "it is a frame, which would expire in the table");
    check_image(image, &part, view, &ResourceKind::Image(*view))?;
    ensure!(
        view.scalar != Scalar::Float || view.depth || image.support_as(part.format).filter,
        Unsupported,
        "any sampler may read a table, and the device cannot filter {:?}; bind the image by itself",
        part.format
    );
    Ok(Arc::new((image.bytes().resource().to_ref(), part)))
}

impl ImageTable {
    /// Puts whole mips and layers of an image in `slot`. The table owns the image until the slot changes again.
    pub fn set<'a>(&self, slot: u32, image: impl Into<ImageSlice<'a>>) -> Result<()> {
        let slice = image.into();
        let checked =
            self.device().check_owns(slice.image().device()).and_then(|()| check_slot(slice, &self.0.view));
        self.change(
            slot,
            checked
                .map(|shown| Some((slice.image(), shown)))
                .map_err(|error| error.context(slice.image().name())),
        )
    }

    /// Empties `slot`.
    pub fn clear(&self, slot: u32) -> Result<()> {
        self.change(slot, Ok(None))
    }

    fn change(&self, slot: u32, new: Result<Option<(&Image, TableImage)>>) -> Result<()> {
        let change = || {
            self.device().check_alive()?;
            let ((image, shown), slots) = (new?.unzip(), self.slots());
            ensure!(slot < slots, InvalidUsage, "it has {slots} slots");
            let mut images = self.0.images.lock();
            self.0.tracker.set(slot, shown);
            // The old image goes after the lock.
            Ok(std::mem::replace(&mut images[slot as usize], image.cloned()))
        };
        change()
            .map(drop)
            .map_err(|error: Error| error.context(format_args!("set slot {slot} of {}", self.name())))
    }

    /// The number of slots.
    pub fn slots(&self) -> u32 {
        self.0.slots
    }

    /// The table's device.
    pub fn device(&self) -> &Device {
        self.0.empty.device()
    }

    /// The table's label.
    pub fn label(&self) -> Option<&str> {
        self.name().label()
    }

    pub(super) fn name(&self) -> &Name {
        &self.0.tracker.name
    }

    /// The table's tracker, if its slots are what a binding of `kind` takes.
    pub(super) fn tracker_for(&self, kind: &ResourceKind) -> Result<Arc<TableTracker>> {
        let (view, name) = (self.0.view, self.name());
        ensure!(
            *kind == ResourceKind::Image(view),
            InvalidUsage,
            "it takes {kind:?}, and {name} holds {view:?}"
        );
        Ok(self.0.tracker.clone())
    }
}

impl fmt::Debug for ImageTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImageTable").field("name", self.name()).field("slots", &self.slots()).finish()
    }
}
