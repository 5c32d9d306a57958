//! The faces of a cube, which lie as Vulkan has them.

use crate::ir::{Func, Reg};
use crate::lower::builder::Builder;
use crate::numeric::Arithmetic;
use crate::types::Scalar;

/// The face that a direction points to.
#[derive(Clone, Copy)]
pub(super) struct Face {
    /// Whether the direction is longest along these axes. Otherwise that is x.
    is_z: Reg,
    is_y: Reg,
    /// 1.0 or -1.0.
    sign: Reg,
}

impl Face {
    pub(super) fn of(b: &mut Builder, direction: &[Reg]) -> Self {
        let [x, y, z] = b.each(Func::Abs, &[direction])[..] else {
            unreachable!("a direction has three components")
        };
        let longer = b.call(Func::Max, &[x, y]);
        let (is_z, is_y) = (b.call(Func::Le, &[longer, z]), b.call(Func::Le, &[x, y]));
        let [one, minus_one] = [1, -1].map(|number| b.number(Scalar::F32, number));
        let major = Self { is_z, is_y, sign: one }.pick(b, [direction[0], direction[1], direction[2]]);
        let is_negative = b.call_with(Func::Lt, major, 0);
        Self { is_z, is_y, sign: b.select(is_negative, minus_one, one) }
    }

    /// The value for the face's axis.
    fn pick(self, b: &mut Builder, [x, y, z]: [Reg; 3]) -> Reg {
        let other = b.select(self.is_y, y, x);
        b.select(self.is_z, z, other)
    }

    /// Its layer in the cube.
    pub(super) fn number(self, b: &mut Builder) -> Reg {
        let firsts = [0, 2, 4].map(|number| b.number(Scalar::U32, number));
        let (first, is_negative) = (self.pick(b, firsts), b.call_with(Func::Lt, self.sign, 0));
        let step = b.convert(Scalar::U32, is_negative);
        b.add(first, step)
    }

    /// A vector's components to the right of the face, down it, and out through it.
    pub(super) fn project(self, b: &mut Builder, vector: &[Reg]) -> [Reg; 3] {
        let (signed, down) = (b.each(Func::Mul, &[vector, &[self.sign]]), b.call(Func::Neg, &[vector[1]]));
        let back = b.call(Func::Neg, &[signed[2]]);
        [[back, vector[0], signed[0]], [down, signed[2], down], [signed[0], signed[1], signed[2]]]
            .map(|it| self.pick(b, it))
    }

    /// The reverse of [`project`](Self::project).
    fn unproject(self, b: &mut Builder, along: [Reg; 3]) -> [Reg; 3] {
        let (signed, up) = (b.each(Func::Mul, &[&along, &[self.sign]]), b.call(Func::Neg, &[along[1]]));
        let back = b.call(Func::Neg, &[signed[0]]);
        [[signed[2], along[0], signed[0]], [up, signed[2], up], [back, signed[1], signed[2]]]
            .map(|it| self.pick(b, it))
    }

    /// The face and the place of a texel that may lie one step past this face's edge. Past a corner it is one of the texels that meet
    /// there. All are whole numbers as floats, and a face has `size` texels along each side.
    pub(super) fn cross_edge(self, b: &mut Builder, place: [Reg; 2], size: Reg) -> (Self, Vec<Reg>) {
        // In half texels from the cube's centre, a face is at `size`, and the middle of its last texel at `last`.
        let (last, doubled) = (b.call_with(Func::Sub, size, 1), b.each_with(Func::Mul, &place, 2.0));
        let centred = b.each(Func::Sub, &[&doubled, &[last]]);
        let distances = b.each(Func::Abs, &[&centred]);
        let is_past = b.each(Func::Lt, &[&[size], &distances]);
        let bounds = [size, b.select(is_past[0], last, size)];
        let lower = b.each(Func::Neg, &[&bounds]);
        let (inside, crosses) =
            (b.each(Func::Clamp, &[&centred, &lower, &bounds]), b.reduce(Func::Or, &is_past));
        let out = b.select(crosses, last, size);
        let direction = self.unproject(b, [inside[0], inside[1], out]);
        let face = Self::of(b, &direction);
        let along = face.project(b, &direction);
        let doubled = b.each(Func::Add, &[&along[..2], &[last]]);
        (face, b.each_with(Func::Mul, &doubled, 0.5))
    }
}
