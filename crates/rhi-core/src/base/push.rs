//! Two ways of pushing to a vector.

use smallvec::SmallVec;

pub(crate) trait PushWith<T> {
    /// Builds the value in its place. `push` would build it on the stack first, in case growing panics, and
    /// reading it back from there stalls for as long as the rest of recording a command takes.
    fn push_with(&mut self, value: impl FnOnce() -> T);
}

impl<T> PushWith<T> for Vec<T> {
    #[inline(always)]
    fn push_with(&mut self, value: impl FnOnce() -> T) {
        self.reserve(1);
        self.spare_capacity_mut()[0].write(value());
        // SAFETY: the element after the last has just been written.
        unsafe { self.set_len(self.len() + 1) };
    }
}

/// Pushes to a list whose items go out of date. Whenever the list is full, only those that are `current` are kept,
/// and as much room is made again, so a push takes constant time on average.
pub(crate) fn push_pruning<A: smallvec::Array>(
    list: &mut SmallVec<A>,
    item: A::Item,
    current: impl FnMut(&mut A::Item) -> bool,
) {
    if list.len() == list.capacity() {
        list.retain(current);
        list.reserve(list.len());
    }
    list.push(item);
}
