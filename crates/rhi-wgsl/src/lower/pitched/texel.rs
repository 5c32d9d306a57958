//! Reading and writing one texel, in any format.

use std::rc::Rc;

use rhi_core::backend::pitched::{self, Decoding};

use super::{Element, fixed_texel};
use crate::constant::Constant;
use crate::ir::{Address, Func, Index, Load, Op, Reg, Stmt, TextureFunction};
use crate::lower::Lowerer;
use crate::numeric::{Arithmetic, cast};
use crate::types::{Count, Number, Scalar, Texture, Type};

/// The parts of a channel's description.
const WORD: u32 = 0;
const LEFT: u32 = 1;
const RIGHT: u32 = 2;
const SCALE: u32 = 3;

/// The type of an access to a texel of `size` bytes, or to one of its words.
fn unit(size: u32) -> Scalar {
    [Scalar::U8, Scalar::U16, Scalar::U32][size.ilog2().min(2) as usize]
}

impl Lowerer<'_> {
    fn texture_of(&self, image: Element) -> Texture {
        let Type::Texture(texture) = self.b.program.handles[image.handle].ty else {
            unreachable!("it is an image")
        };
        texture
    }

    /// One of the words that describe the image's texels.
    pub(super) fn texel_word(&mut self, image: Element, word: u32) -> Reg {
        match fixed_texel(&self.texture_of(image)) {
            Some(words) => self.b.number(Scalar::U32, words[word as usize]),
            None => self.word(image, pitched::TEXEL + word),
        }
    }

    /// A part of each channel's description.
    fn fields(&mut self, image: Element, part: u32) -> Vec<Reg> {
        (0..4).map(|channel| self.texel_word(image, pitched::FIELDS + 4 * channel + part)).collect()
    }

    /// Calls `access` with the image's memory. It gives `count` results. An element of an array is chosen by branches.
    fn in_memory(
        &mut self,
        image: Element,
        count: usize,
        access: &dyn Fn(&mut Self, usize) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let elements = self.b.program.handles[image.handle].count.unwrap_or(1);
        self.among(image, 0..elements, count, access)
    }

    fn among(
        &mut self,
        image: Element,
        elements: std::ops::Range<u32>,
        count: usize,
        access: &dyn Fn(&mut Self, usize) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let (Some(index), 2..) = (image.index, elements.len()) else {
            return access(self, self.pitched.places[image.handle].0 + elements.start as usize);
        };
        let middle = elements.start.midpoint(elements.end);
        let is_low = self.b.call_with(Func::Lt, index, middle);
        self.choose(
            is_low,
            count,
            |this| this.among(image, elements.start..middle, count, access),
            |this| this.among(image, middle..elements.end, count, access),
        )
    }

    fn texel_address(&self, memory: usize, ty: Scalar, index: Reg, offset: u32) -> Address {
        let stride = self.b.program.memories[memory].size;
        let indices = vec![Index { value: index, count: None, stride, is_inside: false }];
        Address { memory, ty, offset, indices, token: None }
    }

    fn load_unit(&mut self, memory: usize, ty: Scalar, index: Reg, offset: u32) -> Reg {
        self.b.define(Scalar::U32, Op::Load(self.texel_address(memory, ty, index, offset), Load::Plain))
    }

    /// For each channel, the word of the texel that holds it.
    fn load_words(&mut self, image: Element, number: Reg) -> Vec<Reg> {
        let (size_log2, places) = (self.texel_word(image, pitched::SIZE_LOG2), self.fields(image, WORD));
        if let Some(size) = self.b.known(size_log2).map(|it| 1u32 << it.bits) {
            let words = self.in_memory(image, size.div_ceil(4) as usize, &|this, memory| {
                (0..size)
                    .step_by(4)
                    .map(|offset| this.load_unit(memory, unit(size), number, offset))
                    .collect()
            });
            return places
                .iter()
                .map(|&place| words[self.b.known(place).map_or(0, |it| it.bits as usize)])
                .collect();
        }
        let (is_short, two) = (self.b.call_with(Func::Le, size_log2, 2), self.b.number(Scalar::U32, 2));
        self.in_memory(image, 4, &|this, memory| {
            let short = |this: &mut Self| {
                let (spare, byte) =
                    (this.b.sub(two, size_log2), this.b.call(Func::Shl, &[number, size_log2]));
                let (index, bit) =
                    (this.b.call(Func::Shr, &[number, spare]), this.b.call_with(Func::Mul, byte, 8));
                // A shift's count is taken modulo 32.
                let word = this.load_unit(memory, Scalar::U32, index, 0);
                vec![this.b.call(Func::Shr, &[word, bit]); 4]
            };
            let long = |this: &mut Self| {
                let words_log2 = this.b.sub(size_log2, two);
                let first = this.b.call(Func::Shl, &[number, words_log2]);
                let indices = this.b.each(Func::Add, &[&[first], &places]);
                indices.into_iter().map(|index| this.load_unit(memory, Scalar::U32, index, 0)).collect()
            };
            this.choose(is_short, 4, short, long)
        })
    }

    /// The four channels of a texel. Those that its format lacks hold anything.
    pub(super) fn read_texel(&mut self, image: Element, number: Reg) -> Vec<Reg> {
        let (words, left, right) =
            (self.load_words(image, number), self.fields(image, LEFT), self.fields(image, RIGHT));
        let topmost = self.b.each(Func::Shl, &[&words, &left]);
        let field = |this: &mut Self, ty: Scalar| {
            let typed = this.b.convert_each(ty, &topmost);
            this.b.each(Func::Shr, &[&typed, &right])
        };
        let (scalar, decoding) = (self.texture_of(image).scalar(), self.texel_word(image, pitched::DECODING));
        if scalar != Scalar::F32 {
            return field(self, scalar);
        }
        let scales = self.fields(image, SCALE);
        let scaled = |this: &mut Self, ty: Scalar| {
            // Each fits an `i32`, which converts more quickly.
            let numbers = field(this, ty);
            let signed = this.b.convert_each(Scalar::I32, &numbers);
            let (floats, scales) = (
                this.b.convert_each(Scalar::F32, &signed),
                this.b.each_as(Scalar::F32, Func::F32From, &[&scales]),
            );
            this.b.each(Func::Mul, &[&floats, &scales])
        };
        let decode = |this: &mut Self, how: Decoding| match how {
            Decoding::Unorm => scaled(this, Scalar::U32),
            Decoding::Srgb => {
                let bytes = field(this, Scalar::U32);
                let colors = Vec::from_iter(bytes[..3].iter().map(|&byte| this.without_srgb_curve(byte)));
                [&colors, &scaled(this, Scalar::U32)[3..]].concat()
            }
            Decoding::Snorm => {
                let values = scaled(this, Scalar::I32);
                this.b.each_with(Func::Max, &values, -1.0)
            }
            Decoding::SmallFloat => {
                let bits = field(this, Scalar::U32);
                let halves = this.b.each(Func::Shl, &[&bits, &scales]);
                this.b.each_as(Scalar::F32, Func::UnpackHalf, &[&halves])
            }
            Decoding::Plain => this.b.each_as(Scalar::F32, Func::F32From, &[&words]),
            Decoding::SharedExponent => {
                let fields = field(this, Scalar::U32);
                // The exponent's bias is 15 and a mantissa has 9 bits, where an `f32`'s bias is 127.
                let exponent = this.b.call_with(Func::Add, fields[3], 127 - 15 - 9);
                let bits = this.b.call_with(Func::Shl, exponent, 23);
                let (step, signed) = (
                    this.b.call_as(Scalar::F32, Func::F32From, &[bits]),
                    this.b.convert_each(Scalar::I32, &fields),
                );
                let mantissas = this.b.convert_each(Scalar::F32, &signed);
                this.b.each(Func::Mul, &[&mantissas, &[step]])
            }
        };
        let all = [
            Decoding::Unorm,
            Decoding::Plain,
            Decoding::SmallFloat,
            Decoding::Srgb,
            Decoding::SharedExponent,
            Decoding::Snorm,
        ];
        self.decode(decoding, &all, &decode)
    }

    /// Branches to the one of `ways` that `decoding` names.
    fn decode(
        &mut self,
        decoding: Reg,
        ways: &[Decoding],
        decode: &dyn Fn(&mut Self, Decoding) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let [first, others @ ..] = ways else { unreachable!("the last way is not passed") };
        if others.is_empty() {
            return decode(self, *first);
        }
        let is_first = self.b.call_with(Func::Eq, decoding, *first as u32);
        self.choose(is_first, 4, |this| decode(this, *first), |this| this.decode(decoding, others, decode))
    }

    fn without_srgb_curve(&mut self, byte: Reg) -> Reg {
        let linear = |byte: u8| match f64::from(byte) / 255.0 {
            dark @ ..=0.040_45 => dark / 12.92,
            light => ((light + 0.055) / 1.055).powf(2.4),
        };
        let values: Rc<[_]> =
            (0..=255).map(|byte| Constant::Number(Number::from_float(Scalar::F32, linear(byte)))).collect();
        let memory =
            self.table(&Constant::Parts(values), &Type::array(Type::Scalar(Scalar::F32), Count::Fixed(256)));
        let indices = vec![Index { value: byte, count: Some(256), stride: 4, is_inside: false }];
        self.b.define(
            Scalar::F32,
            Op::Load(Address { memory, ty: Scalar::F32, offset: 0, indices, token: None }, Load::Plain),
        )
    }

    /// Gives the channels that the format lacks their values: 1 for alpha, and 0 for the others.
    pub(super) fn complete(&mut self, image: Element, channels: &[Reg]) -> Vec<Reg> {
        (0..).zip(channels).map(|(channel, &value)| self.or_absent(image, channel, value)).collect()
    }

    pub(super) fn or_absent(&mut self, image: Element, channel: u32, value: Reg) -> Reg {
        let (count, absent) =
            (self.texel_word(image, pitched::CHANNELS), self.b.number(self.b.ty(value), channel / 3));
        let is_absent = self.b.call_with(Func::Le, count, channel);
        self.b.select(is_absent, absent, value)
    }

    /// Stores to a storage texture, or changes it atomically.
    pub(super) fn write_texel(
        &mut self,
        function: TextureFunction,
        image: Element,
        number: Reg,
        values: &[Reg],
    ) {
        if let TextureFunction::Atomic(atomic) = function {
            self.in_memory(image, 0, &|this, memory| {
                let ty = this.b.ty(values[0]);
                this.b.define(
                    ty,
                    Op::Atomic(atomic, this.texel_address(memory, ty, number, 0), values.to_vec()),
                );
                Vec::new()
            });
            return;
        }
        let texel = fixed_texel(&self.texture_of(image)).expect("only a storage texture is written");
        let [size_log2, channels, decoding] =
            [pitched::SIZE_LOG2, pitched::CHANNELS, pitched::DECODING].map(|it| texel[it as usize]);
        let mut words = vec![Vec::new(); (1usize << size_log2).div_ceil(4)];
        let fields = texel[pitched::FIELDS as usize..].as_chunks().0;
        for (&value, &[word, left, right, scale]) in values.iter().zip(fields).take(channels as usize) {
            let bits = self.encode(value, decoding, 32 - right, scale);
            let field = self.b.call_with(Func::And, bits, u32::MAX >> right);
            words[word as usize].push(self.b.call_with(Func::Shl, field, right - left));
        }
        let words = Vec::from_iter(words.iter().map(|fields| self.b.reduce(Func::Or, fields)));
        self.in_memory(image, 0, &|this, memory| {
            for (offset, &word) in (0..).step_by(4).zip(&words) {
                this.b.push(Stmt::Store(
                    this.texel_address(memory, unit(1 << size_log2), number, offset),
                    word,
                ));
            }
            Vec::new()
        });
    }

    /// A word whose lowest `bits` are the nearest value that a channel can hold.
    fn encode(&mut self, value: Reg, decoding: u32, bits: u32, scale: u32) -> Reg {
        let (ty, b) = (self.b.ty(value), &mut self.b);
        let is_signed = ty == Scalar::I32 || decoding == Decoding::Snorm as u32;
        let most = f64::from(u32::MAX >> (32 - bits) >> u32::from(is_signed));
        let number = match ty {
            Scalar::F32 if bits == 32 => b.call_as(Scalar::U32, Func::Bits, &[value]),
            Scalar::F32 if decoding == Decoding::SmallFloat as u32 => {
                let value =
                    if bits < 16 { b.clamp(&[value], 0.0, f64::from(half::f16::MAX))[0] } else { value };
                let half = b.call_as(Scalar::U32, Func::HalfBits, &[value]);
                b.call_with(Func::Shr, half, scale)
            }
            Scalar::F32 => {
                let inside = b.clamp(&[value], if is_signed { -1.0 } else { 0.0 }, 1.0)[0];
                let steps = b.call_with(Func::Mul, inside, most);
                let nearest = b.call(Func::Round, &[steps]);
                cast(b, nearest, Scalar::I32)
            }
            _ => b.clamp(&[value], if is_signed { -most - 1.0 } else { 0.0 }, most)[0],
        };
        b.convert(Scalar::U32, number)
    }
}
