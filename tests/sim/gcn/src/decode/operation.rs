//! Lets the opcode tables be typed closures: a closure's types say how wide its operands are, how a
//! constant reads as one, and whether there is a flag going in or out.

use half::f16;

use crate::wave::{LANES, Lanes};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    /// `SCC`, or a lane's bit of a mask.
    Flag,
    Unsigned(u32),
    Signed(u32),
    Float(u32),
}

impl Type {
    pub(super) fn bits(self) -> u32 {
        match self {
            Type::Flag => 1,
            Type::Unsigned(bits) | Type::Signed(bits) | Type::Float(bits) => bits,
        }
    }

    pub(super) fn is_wide(self) -> bool {
        self.bits() == 64
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Type::Float(_))
    }
}

pub(super) trait Input: Copy {
    const TYPE: Type;

    fn from_low_bits(bits: u64) -> Self;
}

/// A number, a flag, or both.
pub(super) trait Output {
    const NUMBER: Option<Type>;
    const FLAG: bool;

    /// The number's bits, with zeros above them, and the flag.
    fn split(self) -> (u64, bool);
}

macro_rules! numbers {
    ($($type:ty: $kind:ident, $raw:ty;)*) => {$(
        impl Input for $type {
            const TYPE: Type = Type::$kind(<$raw>::BITS);

            #[inline(always)]
            fn from_low_bits(bits: u64) -> Self {
                Self::from_ne_bytes((bits as $raw).to_ne_bytes())
            }
        }

        impl Output for $type {
            const NUMBER: Option<Type> = Some(Self::TYPE);
            const FLAG: bool = false;

            #[inline(always)]
            fn split(self) -> (u64, bool) {
                (<$raw>::from_ne_bytes(self.to_ne_bytes()).into(), false)
            }
        }
    )*};
}

numbers! {
    u16: Unsigned, u16; u32: Unsigned, u32; u64: Unsigned, u64;
    i16: Signed, u16; i32: Signed, u32; i64: Signed, u64;
    f16: Float, u16; f32: Float, u32; f64: Float, u64;
}

impl Input for bool {
    const TYPE: Type = Type::Flag;

    fn from_low_bits(bits: u64) -> bool {
        bits & 1 != 0
    }
}

impl Output for bool {
    const NUMBER: Option<Type> = None;
    const FLAG: bool = true;

    fn split(self) -> (u64, bool) {
        (0, self)
    }
}

impl<T: Output> Output for (T, bool) {
    const NUMBER: Option<Type> = T::NUMBER;
    const FLAG: bool = true;

    fn split(self) -> (u64, bool) {
        (self.0.split().0, self.1)
    }
}

/// A closure that takes `Inputs`. It must not panic, since it also gets the poison in inactive lanes.
pub(super) trait Function<Inputs>: 'static {
    const INPUTS: &[Type];
    type Output: Output;

    fn apply(&self, inputs: [u64; 4]) -> (u64, bool);
}

macro_rules! function {
    ($($input:ident $index:tt),*) => {
        impl<$($input: Input,)* R: Output, F: Fn($($input),*) -> R + 'static> Function<($($input,)*)> for F {
            const INPUTS: &[Type] = &[$($input::TYPE),*];
            type Output = R;

            #[inline(always)]
            fn apply(&self, inputs: [u64; 4]) -> (u64, bool) {
                self($($input::from_low_bits(inputs[$index])),*).split()
            }
        }
    };
}

function!(A 0);
function!(A 0, B 1);
function!(A 0, B 1, C 2);
function!(A 0, B 1, C 2, D 3);

pub(super) struct Operation<F: ?Sized> {
    pub(super) inputs: &'static [Type],
    pub(super) number: Option<Type>,
    pub(super) flag: bool,
    pub(super) run: Box<F>,
}

impl<R: ?Sized> Operation<R> {
    fn new<I, F: Function<I>>(run: Box<R>) -> Self {
        Operation { inputs: F::INPUTS, number: F::Output::NUMBER, flag: F::Output::FLAG, run }
    }
}

pub(super) type ScalarOp = Operation<dyn Fn([u64; 4]) -> (u64, bool)>;

/// Computes every lane, and returns their flags as a mask.
pub(super) type VectorOp = Operation<dyn Fn(&[Lanes; 4], &mut Lanes) -> u64>;

pub(super) fn scalar<I, F: Function<I>>(function: F) -> ScalarOp {
    ScalarOp::new::<I, F>(Box::new(move |inputs| function.apply(inputs)))
}

pub(super) fn vector<I, F: Function<I>>(function: F) -> VectorOp {
    VectorOp::new::<I, F>(Box::new(move |[a, b, c, d], output| {
        let mut flags = 0;
        for lane in 0..LANES {
            let (number, flag) = function.apply([a[lane], b[lane], c[lane], d[lane]]);
            output[lane] = number;
            flags |= u64::from(flag) << lane;
        }
        flags
    }))
}

/// Looks an opcode up in rows of `OPCODE mnemonic closure;`. The mnemonics are for the reader.
macro_rules! table {
    ($make:ident, $opcode:expr; $($code:literal $mnemonic:ident $function:expr;)*) => {
        match $opcode {
            $($code => Some($make($function)),)*
            _ => None,
        }
    };
}

pub(super) use table;
