//! Textures as arithmetic on [pitched memory](rhi_core::backend::pitched), for every target but SPIR-V.
//!
//! A storage texture's format is part of its type, so its code is made for that format alone. The code for any other texture
//! reads the format, and a sampler's settings, from the table.

mod cube;
mod sample;
mod texel;

use rhi_core::backend::pitched::{self, IMAGE_WORDS, SAMPLER_WORDS};
use rhi_core::{Aspect, BindingLocation};

use super::Lowerer;
use super::texture::Arguments;
use crate::fault::{Result, require};
use crate::ir::{Address, Func, Index, Load, Memory, Op, Reg, Role, Space, TextureFunction};
use crate::limits;
use crate::numeric::Arithmetic;
use crate::types::{Scalar, Texture, TextureClass, Type};

/// Where the kernel finds its handles.
#[derive(Default)]
pub(super) struct Pitched {
    /// For each handle, the memory of its first image, and its first word in the table.
    places: Vec<(usize, u32)>,
    words: u32,
    table: usize,
}

/// One image or sampler.
#[derive(Clone, Copy)]
struct Element {
    handle: usize,
    /// If the handle is an array, an index that is in range.
    index: Option<Reg>,
}

/// For a storage texture, the words that describe its texels.
fn fixed_texel(texture: &Texture) -> Option<[u32; 19]> {
    let TextureClass::Storage { format, .. } = texture.class else { return None };
    Some(pitched::texel_words(format.format, Aspect::Color))
}

impl Lowerer<'_> {
    /// Adds a buffer that core binds in the order of the memories. Its runtime array, if any, fills it.
    pub(super) fn add_buffer(&mut self, writable: bool, size: u32, is_runtime: bool) -> usize {
        let (memories, runtime) = (&mut self.b.program.memories, is_runtime.then_some((0, size)));
        let location = BindingLocation { set: 0, binding: 0 };
        let space = Space::Buffer { location, is_uniform: false, writable, alignment: 4, runtime };
        memories.push(Memory { space, size, ty: Type::Void });
        memories.len() - 1
    }

    /// Gives the latest handle its memories, and its place in the table.
    pub(super) fn place_handle(&mut self, ty: &Type, count: u32) -> Result<()> {
        let (first, limit) = (self.b.program.memories.len(), limits::PITCHED_IMAGES);
        require!(
            first as u64 + u64::from(count) <= limit,
            InvalidUsage,
            self.span,
            "the kernel's buffers and images exceed the limit ({limit})"
        );
        self.pitched.places.push((first, self.pitched.words));
        let Type::Texture(texture) = ty else {
            self.pitched.words += count * SAMPLER_WORDS;
            return Ok(());
        };
        self.pitched.words += count * IMAGE_WORDS;
        let stride = fixed_texel(texture).map_or(4, |words| 1 << words[pitched::SIZE_LOG2 as usize]);
        for _ in 0..count {
            self.add_buffer(
                matches!(texture.class, TextureClass::Storage { writes: true, .. }),
                stride,
                true,
            );
        }
        Ok(())
    }

    /// Comes after the last handle.
    pub(super) fn place_table(&mut self) {
        if self.pitched.words > 0 {
            self.pitched.table = self.add_buffer(false, 4 * self.pitched.words, false);
        }
    }

    /// A word of an element's description. `step` adds to its place, and is below the number beside it.
    fn described(&mut self, ty: Scalar, of: Element, word: u32, step: Option<(Reg, u32)>) -> Reg {
        let handle = &self.b.program.handles[of.handle];
        let stride = 4 * if matches!(handle.ty, Type::Texture(_)) { IMAGE_WORDS } else { SAMPLER_WORDS };
        let element = of.index.map(|value| Index { value, count: handle.count, stride, is_inside: false });
        let step =
            step.map(|(value, count)| Index { value, count: Some(count), stride: 4, is_inside: false });
        let (offset, indices) =
            (4 * (self.pitched.places[of.handle].1 + word), element.into_iter().chain(step).collect());
        self.b.define(
            ty,
            Op::Load(Address { memory: self.pitched.table, ty, offset, indices, token: None }, Load::Plain),
        )
    }

    fn word(&mut self, of: Element, word: u32) -> Reg {
        self.described(Scalar::U32, of, word, None)
    }

    /// The results of a function whose indices are in range.
    pub(super) fn pitched_access(&mut self, function: TextureFunction, all: &Arguments) -> Vec<Reg> {
        let image = Element { handle: all.texture, index: all.get(Role::Texture).pop() };
        match function {
            TextureFunction::Size => {
                let mut size = Vec::from_iter((0..3).map(|axis| self.word(image, pitched::EXTENT + axis)));
                size[2] = self.b.call_with(Func::Div, size[2], if all.ty.is_cube() { 6 } else { 1 });
                size
            }
            TextureFunction::Levels => vec![self.word(image, pitched::MIPS)],
            TextureFunction::Samples => vec![self.b.number(Scalar::U32, 1)],
            TextureFunction::Sample | TextureFunction::Gather => self.sample(function, image, all),
            TextureFunction::Load | TextureFunction::Store | TextureFunction::Atomic(_) => {
                let level = all.get(Role::Level).pop().unwrap_or_else(|| self.b.number(Scalar::U32, 0));
                let (extent, start) = self.mip(image, level);
                let place = [all.get(Role::Coordinate), all.get(Role::Layer)].concat();
                let number = self.texel_number(start, &place, &extent);
                if function != TextureFunction::Load {
                    self.write_texel(function, image, number, &all.get(Role::Value));
                    return Vec::new();
                }
                let channels = self.read_texel(image, number);
                self.complete(image, &channels)
            }
        }
    }

    /// The size of a mip, as if the image were 3D, and the number of its first texel.
    fn mip(&mut self, image: Element, level: Reg) -> (Vec<Reg>, Reg) {
        let mut extent = Vec::from_iter((0..3).map(|axis| self.word(image, pitched::EXTENT + axis)));
        if self.b.known(level).is_none_or(|level| level.bits > 0) {
            let halved = self.b.each(Func::Shr, &[&extent, &[level]]);
            extent = self.b.each_with(Func::Max, &halved, 1.0);
        }
        (extent, self.described(Scalar::U32, image, pitched::STARTS, Some((level, pitched::MAX_MIPS))))
    }

    fn texel_number(&mut self, start: Reg, place: &[Reg], extent: &[Reg]) -> Reg {
        let number = self.linear(place, extent);
        self.b.add(start, number)
    }
}
