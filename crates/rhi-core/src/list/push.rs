//! Pushing wide values.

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
