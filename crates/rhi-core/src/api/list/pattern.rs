//! What a fill can repeat.

/// A number of 1, 2, 4 or 8 bytes, in the host's byte order.
pub trait Pattern: bytemuck::Pod + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! patterns {
    ($($number:ty)*) => {$(
        impl sealed::Sealed for $number {}
        impl Pattern for $number {}
    )*};
}

patterns!(u8 i8 u16 i16 u32 i32 f32 u64 i64 f64);
