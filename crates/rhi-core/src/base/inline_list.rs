//! A short list of borrows, for the builders that applications hold.

use std::ops::Deref;

/// Up to `N` items take no allocation. Unlike a `SmallVec` it has no destructor of its own, which would keep what the
/// items borrow until the end of the builder's scope.
#[derive(Clone, Debug, Default)]
pub(crate) enum InlineList<T, const N: usize> {
    #[default]
    Empty,
    Inline([T; N], usize),
    Heap(Vec<T>),
}

impl<T: Copy, const N: usize> InlineList<T, N> {
    #[inline]
    pub(crate) fn push(&mut self, item: T) {
        match self {
            Self::Empty => *self = Self::Inline([item; N], 1),
            Self::Inline(items, len) if *len < N => (items[*len], *len) = (item, *len + 1),
            Self::Inline(items, _) => *self = Self::Heap([&items[..], &[item]].concat()),
            Self::Heap(items) => items.push(item),
        }
    }
}

impl<T: Copy, const N: usize> FromIterator<T> for InlineList<T, N> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::Empty;
        items.into_iter().for_each(|item| list.push(item));
        list
    }
}

impl<T, const N: usize> Deref for InlineList<T, N> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Empty => &[],
            Self::Inline(items, len) => &items[..*len],
            Self::Heap(items) => items,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Buffer, Dispatch, Image, Kernel, RenderPassDesc};

    #[test]
    fn it_keeps_every_item_in_order() {
        for len in 0..6 {
            assert!((0..len).collect::<InlineList<u8, 2>>().iter().copied().eq(0..len));
        }
    }

    /// This compiles only while a builder's borrows end with its last use.
    const _: fn(Kernel, Buffer, Image) = |kernel, buffer, image| {
        let (_dispatch, _pass) =
            (Dispatch::new(&kernel, [1; 3]).buffer(&buffer), RenderPassDesc::new().color(&image));
        drop((kernel, buffer, image));
    };
}
