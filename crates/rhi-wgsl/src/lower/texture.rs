//! The functions of textures, with the checks that keep each access inside its texture.

use rhi_core::backend::Language;

use super::checked::Bound;
use super::memory::Value;
use super::{Frame, Lowerer};
use crate::fault::{Result, Span};
use crate::ir::{Func, Native, Reg, Role, TextureAccess, TextureFunction};
use crate::numeric::Arithmetic;
use crate::tree::{Expr, TextureCall};
use crate::types::{Scalar, Texture, TextureClass, Type};

/// The arguments of one call.
pub(super) struct Arguments {
    pub(super) texture: usize,
    pub(super) ty: Texture,
    pub(super) sampler: Option<usize>,
    operands: Vec<(Role, Reg)>,
    /// The whole call, and its texture.
    spans: [Span; 2],
}

impl Arguments {
    pub(super) fn get(&self, role: Role) -> Vec<Reg> {
        self.operands.iter().filter(|it| it.0 == role).map(|it| it.1).collect()
    }

    fn of(&mut self, role: Role) -> impl Iterator<Item = &mut Reg> {
        self.operands.iter_mut().filter(move |it| it.0 == role).map(|it| &mut it.1)
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn texture(
        &mut self,
        frame: &mut Frame<'a>,
        call: TextureCall,
        arguments: &'a [(Role, Expr)],
        whole: &Expr,
    ) -> Result<Value> {
        let mut all = self.arguments(frame, arguments, whole.span)?;
        self.sampled.extend(all.sampler.map(|sampler| (all.texture, sampler)));
        let (function, dimensions) = (call.function, all.ty.dimensions());
        let regs = match function {
            TextureFunction::Size if call.counts_layers => {
                self.query(&all, function, dimensions + 1).split_off(dimensions as usize)
            }
            TextureFunction::Size => self.extent(&mut all),
            TextureFunction::Levels | TextureFunction::Samples => self.query(&all, function, 1),
            TextureFunction::Store | TextureFunction::Atomic(_) => {
                self.store_texel(function, all);
                Vec::new()
            }
            TextureFunction::Load | TextureFunction::Sample | TextureFunction::Gather => {
                match function {
                    TextureFunction::Load => self.clamp_texel(&mut all),
                    _ => self.prepare_sampling(&mut all, call.clamps_to_edge),
                }
                if function.takes_derivative(&Vec::from_iter(all.operands.iter().map(|it| it.0))) {
                    self.take_derivative(call.needs_uniformity, whole.span)?;
                }
                self.access(function, &all, whole.ty.components().expect("it is a texel"))
            }
        };
        Ok(Value::from_scalars(&whole.ty, regs))
    }

    fn arguments(
        &mut self,
        frame: &mut Frame<'a>,
        arguments: &'a [(Role, Expr)],
        call: Span,
    ) -> Result<Arguments> {
        let (mut texture, mut sampler, mut operands, mut spans) = (0, None, Vec::new(), [call; 2]);
        for (role, argument) in arguments {
            let regs = match self.value(frame, argument)? {
                Value::Handle(handle, index) => {
                    if *role == Role::Texture {
                        (texture, spans[1]) = (handle, argument.span)
                    } else {
                        sampler = Some(handle)
                    }
                    Vec::from_iter(index)
                }
                value => value.scalars(),
            };
            operands.extend(regs.into_iter().map(|reg| (*role, reg)));
        }
        let Type::Texture(ty) = self.b.program.handles[texture].ty else {
            unreachable!("the arguments have been checked")
        };
        Ok(Arguments { texture, ty, sampler, operands, spans })
    }

    /// The first `count` results, which have the type `ty`.
    fn access(&mut self, function: TextureFunction, all: &Arguments, (ty, count): (Scalar, u32)) -> Vec<Reg> {
        if self.support.language != Language::Spirv {
            return self.pitched_access(function, all).into_iter().take(count as usize).collect();
        }
        let (roles, operands) = all.operands.iter().copied().unzip();
        let varies = function == TextureFunction::Load
            && matches!(all.ty.class, TextureClass::Storage { writes: true, .. });
        let access = TextureAccess { function, texture: all.texture, sampler: all.sampler, roles };
        let tuple = self.b.native(Scalar::Tuple, Native::Texture(Box::new(access)), operands, varies);
        self.b.parts(tuple, ty, 0..count)
    }

    /// The first `count` results of a function that takes only the texture.
    fn query(&mut self, all: &Arguments, function: TextureFunction, count: u32) -> Vec<Reg> {
        let operands = all.operands.iter().copied().filter(|it| it.0 == Role::Texture).collect();
        self.access(function, &Arguments { sampler: None, operands, ..*all }, (Scalar::U32, count))
    }

    /// Makes an index the last of `count` if it is out of range. A negative one counts as a large one.
    fn clamp_index(&mut self, index: &mut Reg, count: Reg, [access, base]: [Span; 2]) {
        self.check_bounds(&[Bound { index: *index, length: count, access, base }]);
        let (unsigned, last) = (self.b.convert(Scalar::U32, *index), self.b.call_with(Func::Sub, count, 1));
        // Nothing has no elements, and so the query for their number becomes needless.
        let is_first = self.b.known(unsigned).is_some_and(|number| number.bits == 0);
        *index = if is_first { unsigned } else { self.b.call(Func::Min, &[unsigned, last]) };
    }

    /// The size of the level that the arguments choose, which is clamped first.
    ///
    /// Mesa 22 can answer with the size of another invocation's level, so a driver is only asked about level 0.
    fn extent(&mut self, all: &mut Arguments) -> Vec<Reg> {
        let size = self.query(all, TextureFunction::Size, all.ty.dimensions());
        let Some(&mut mut level) = all.of(Role::Level).next() else { return size };
        let levels = self.query(all, TextureFunction::Levels, 1)[0];
        self.clamp_index(&mut level, levels, all.spans);
        all.of(Role::Level).for_each(|old| *old = level);
        if self.b.known(level).is_some() {
            return size;
        }
        let halved = self.b.each(Func::Shr, &[&size, &[level]]);
        self.b.each_with(Func::Max, &halved, 1.0)
    }

    fn clamp_texel(&mut self, all: &mut Arguments) {
        let (extent, spans) = (self.extent(all), all.spans);
        all.of(Role::Coordinate)
            .zip(extent)
            .for_each(|(coordinate, count)| self.clamp_index(coordinate, count, spans));
        if all.ty.has_layers() {
            let layers = self.query(all, TextureFunction::Size, 3)[2];
            all.of(Role::Layer).for_each(|layer| self.clamp_index(layer, layers, spans));
        }
        if all.ty.is_multisampled {
            let samples = self.query(all, TextureFunction::Samples, 1)[0];
            all.of(Role::Sample).for_each(|sample| self.clamp_index(sample, samples, spans));
        }
    }

    /// One that lies outside the texture does nothing.
    fn store_texel(&mut self, function: TextureFunction, mut all: Arguments) {
        let [access, base] = all.spans;
        let size =
            self.query(&all, TextureFunction::Size, all.ty.dimensions() + u32::from(all.ty.has_layers()));
        let indices = all.operands.iter_mut().filter(|it| matches!(it.0, Role::Coordinate | Role::Layer));
        let tests = Vec::from_iter(indices.zip(size).map(|((_, index), count)| {
            self.check_bounds(&[Bound { index: *index, length: count, access, base }]);
            *index = self.b.convert(Scalar::U32, *index);
            self.b.call(Func::Lt, &[*index, count])
        }));
        let is_inside = self.b.reduce(Func::And, &tests);
        self.only_if(is_inside, access, |this| drop(this.access(function, &all, (Scalar::U32, 0))));
    }

    /// A sampler takes its layer and level as floats, and clamps them itself.
    fn prepare_sampling(&mut self, all: &mut Arguments, clamps_to_edge: bool) {
        for role in [Role::Layer, Role::Level] {
            all.of(role).for_each(|reg| *reg = self.b.convert(Scalar::F32, *reg));
        }
        if clamps_to_edge {
            let size = self.query(all, TextureFunction::Size, 2);
            for (coordinate, count) in all.of(Role::Coordinate).zip(size) {
                let ([half, one], count) =
                    ([0.5, 1.0].map(|it| self.b.number(Scalar::F32, it)), self.b.convert(Scalar::F32, count));
                let low = self.b.call(Func::Div, &[half, count]);
                let high = self.b.call(Func::Sub, &[one, low]);
                *coordinate = self.b.call(Func::Clamp, &[*coordinate, low, high]);
            }
        }
    }
}
