//! How a closure sees its buffers. Workgroups run in parallel, so none gets what another may change,
//! atomics aside.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use bytemuck::Pod;
use rhi_core::{Access, BindingLayout};

pub(crate) use self::sealed::Bytes;

/// Each workgroup gets all of the binding, as a `&[T]`.
pub fn read<T: Pod + Sync>() -> Read<T> {
    Read(PhantomData)
}

/// Each workgroup gets `len` elements of its own, as a `&mut [T]`: those from `len` times its
/// [index](crate::Group::index) on. At the binding's end it gets fewer, or none.
pub fn chunks<T: Pod + Send>(len: usize) -> Chunks<T> {
    Chunks { len, element: PhantomData }
}

/// Each workgroup gets all of the binding, as atomics that it may change.
pub fn atomics<A: Atomic>() -> Atomics<A> {
    Atomics(PhantomData)
}

/// See [`read`].
#[derive(Debug)]
pub struct Read<T>(PhantomData<fn() -> T>);

/// See [`chunks`].
#[derive(Debug)]
pub struct Chunks<T> {
    len: usize,
    element: PhantomData<fn() -> T>,
}

/// See [`atomics`].
#[derive(Debug)]
pub struct Atomics<A>(PhantomData<fn() -> A>);

/// An atomic integer of 32 or 64 bits.
pub trait Atomic: Sync + 'static + sealed::Atomic {}

/// One of [`read`], [`chunks`] and [`atomics`].
pub trait Binding: sealed::Binding {}

/// A tuple of up to eight [`Binding`]s. The closure gets a tuple of their views.
pub trait Bindings: sealed::Bindings {}

impl<T: sealed::Atomic + Sync + 'static> Atomic for T {}
impl<T: sealed::Binding> Binding for T {}
impl<T: sealed::Bindings> Bindings for T {}

pub(crate) mod sealed {
    use super::{BindingLayout, NonNull};

    /// The memory of one binding.
    #[derive(Clone, Copy, Debug)]
    pub struct Bytes {
        pub(crate) start: NonNull<u8>,
        pub(crate) len: usize,
    }

    // SAFETY: only `view` turns this into references, which it shares out safely among workgroups.
    unsafe impl Sync for Bytes {}

    pub trait Atomic {}

    pub trait Binding: Send + Sync + 'static {
        type View<'a>;

        fn layout(&self) -> BindingLayout;

        /// # Safety
        /// `bytes` meets the layout. While the view lives, they are used only through this binding's
        /// views for other workgroups, or, if it only reads, by other readers.
        unsafe fn view<'a>(&self, bytes: Bytes, group: usize) -> Self::View<'a>;
    }

    pub trait Bindings: Send + Sync + 'static {
        type Views<'a>;

        fn layouts(&self) -> Vec<BindingLayout>;

        /// # Safety
        /// As for [`Binding::view`], for each binding.
        unsafe fn views<'a>(&self, bytes: &[Bytes], group: usize) -> Self::Views<'a>;
    }
}

impl sealed::Atomic for AtomicU32 {}
impl sealed::Atomic for AtomicI32 {}
impl sealed::Atomic for AtomicU64 {}
impl sealed::Atomic for AtomicI64 {}

/// Core refuses a kernel whose elements have no size, so no view divides by zero.
fn layout_of<T>(access: Access) -> BindingLayout {
    let mut layout = BindingLayout::new(access);
    (layout.element_size, layout.alignment) = (size_of::<T>() as u64, align_of::<T>() as u64);
    layout
}

impl<T: Pod + Sync> sealed::Binding for Read<T> {
    type View<'a> = &'a [T];

    fn layout(&self) -> BindingLayout {
        layout_of::<T>(Access::Read)
    }

    unsafe fn view<'a>(&self, bytes: Bytes, _: usize) -> &'a [T] {
        // SAFETY: the bytes are aligned and nobody writes them, and any bytes are a valid `T`.
        unsafe { slice::from_raw_parts(bytes.start.cast().as_ptr(), bytes.len / size_of::<T>()) }
    }
}

impl<T: Pod + Send> sealed::Binding for Chunks<T> {
    type View<'a> = &'a mut [T];

    fn layout(&self) -> BindingLayout {
        layout_of::<T>(Access::ReadWrite)
    }

    unsafe fn view<'a>(&self, bytes: Bytes, group: usize) -> &'a mut [T] {
        let count = bytes.len / size_of::<T>();
        let first = group.saturating_mul(self.len).min(count);
        // SAFETY: the chunk lies in the aligned bytes, no other workgroup's overlaps it, and any bytes
        // are a valid `T`.
        unsafe {
            slice::from_raw_parts_mut(
                bytes.start.cast::<T>().add(first).as_ptr(),
                self.len.min(count - first),
            )
        }
    }
}

impl<A: Atomic> sealed::Binding for Atomics<A> {
    type View<'a> = &'a [A];

    fn layout(&self) -> BindingLayout {
        layout_of::<A>(Access::ReadWrite)
    }

    unsafe fn view<'a>(&self, bytes: Bytes, _: usize) -> &'a [A] {
        // SAFETY: the bytes are aligned, every use of them is atomic, and any bytes are a valid integer.
        unsafe { slice::from_raw_parts(bytes.start.cast().as_ptr(), bytes.len / size_of::<A>()) }
    }
}

impl sealed::Bindings for () {
    type Views<'a> = ();

    fn layouts(&self) -> Vec<BindingLayout> {
        Vec::new()
    }

    unsafe fn views<'a>(&self, _: &[Bytes], _: usize) -> Self::Views<'a> {}
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),+))+) => {$(
        impl<$($name: Binding),+> sealed::Bindings for ($($name,)+) {
            type Views<'a> = ($($name::View<'a>,)+);

            fn layouts(&self) -> Vec<BindingLayout> {
                vec![$(self.$index.layout()),+]
            }

            unsafe fn views<'a>(&self, bytes: &[Bytes], group: usize) -> Self::Views<'a> {
                // SAFETY: the caller vouches for each binding.
                unsafe { ($(self.$index.view(bytes[$index], group),)+) }
            }
        }
    )+};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
