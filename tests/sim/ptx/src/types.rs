//! PTX's scalar types.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Bits,
    Unsigned,
    Signed,
    Float,
    Predicate,
}

/// A value lies in the low bits of a `u64`. The bits above it are arbitrary, so readers call `extend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub(crate) kind: Kind,
    pub(crate) bits: u32,
}

impl Type {
    pub(crate) const PRED: Type = Type { kind: Kind::Predicate, bits: 1 };
    pub(crate) const U32: Type = Type { kind: Kind::Unsigned, bits: 32 };
    pub(crate) const U64: Type = Type { kind: Kind::Unsigned, bits: 64 };
    pub(crate) const F32: Type = Type { kind: Kind::Float, bits: 32 };

    /// Parses a name without its dot.
    pub(crate) fn named(name: &str) -> Option<Type> {
        let (kind, bits) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(Type::PRED),
            ("f", bits @ ("32" | "64")) => (Kind::Float, bits),
            ("b", bits) => (Kind::Bits, bits),
            ("u", bits) => (Kind::Unsigned, bits),
            ("s", bits) => (Kind::Signed, bits),
            _ => return None,
        };
        bits.parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64)).map(|bits| Type { kind, bits })
    }

    pub(crate) fn size(self) -> usize {
        self.bits as usize / 8
    }

    pub(crate) fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub(crate) fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    /// Extends a value to 64 bits, with its sign if it has one.
    #[inline(always)]
    pub(crate) fn extend(self, value: u64) -> u64 {
        let spare = 64 - self.bits;
        if self.is_signed() { ((value << spare) as i64 >> spare) as u64 } else { value << spare >> spare }
    }

    /// The number that an integer stands for.
    #[inline(always)]
    pub(crate) fn int(self, value: u64) -> i128 {
        if self.is_signed() { (self.extend(value) as i64).into() } else { self.extend(value).into() }
    }

    /// The integer of this type that is nearest to `value`.
    pub(crate) fn saturate(self, value: i128) -> u64 {
        let min = if self.is_signed() { -1 << (self.bits - 1) } else { 0 };
        value.clamp(min, min + (1 << self.bits) - 1) as u64
    }
}
