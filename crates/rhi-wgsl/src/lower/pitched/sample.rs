//! Samplers: the level of detail, address modes, filters, comparisons and gathers, as Vulkan defines them.
//!
//! One loop goes over the mips and one inside it over the *taps*, the texels that are weighed, so the code reads a texel in one place.

use rhi_core::backend::pitched::{self, Decoding};
use rhi_core::{AddressMode, Filter};

use super::Element;
use super::cube::Face;
use crate::ir::{Func, Reg, Role, TextureFunction};
use crate::lower::Lowerer;
use crate::lower::builder::Builder;
use crate::lower::texture::Arguments;
use crate::numeric::{Arithmetic, cast};
use crate::types::Scalar;

/// The tap that each component of a gather comes from. Bit 0 of a tap's number is its step along x, and bit 1 along y.
const GATHERED: [u32; 4] = [2, 3, 1, 0];

/// What is the same for each mip of one call.
struct Lookup<'a> {
    all: &'a Arguments,
    image: Element,
    sampler: Element,
    gathers: bool,
    /// From 0 to 1 across the image or the face.
    coordinates: Vec<Reg>,
    face: Option<Face>,
    /// The layer, or the first one of the cube.
    layer: Option<Reg>,
    is_linear: Reg,
}

/// The two texels around a point, along one axis.
struct Axis {
    /// As floats. They are inside the image, unless it is a cube.
    texels: [Reg; 2],
    is_border: [Reg; 2],
    weights: [Reg; 2],
}

/// A whole number as an index below `count`. Both are floats.
fn index_below(b: &mut Builder, number: Reg, count: Reg) -> Reg {
    let (raised, last) = (b.call_with(Func::Max, number, 0), b.call_with(Func::Sub, count, 1));
    let inside = b.call(Func::Min, &[raised, last]);
    let index = cast(b, inside, Scalar::I32);
    b.convert(Scalar::U32, index)
}

impl Lowerer<'_> {
    pub(super) fn sample(&mut self, function: TextureFunction, image: Element, all: &Arguments) -> Vec<Reg> {
        let handle = all.sampler.expect("the arguments have been checked");
        let sampler = Element { handle, index: all.get(Role::Sampler).pop() };
        let (mut coordinates, mut gradients) =
            (all.get(Role::Coordinate), [Role::GradientX, Role::GradientY].map(|it| all.get(it)));
        let face = all.ty.is_cube().then(|| self.onto_face(&mut coordinates, &mut gradients));
        let layer = all.get(Role::Layer).pop().map(|layer| {
            let count = self.pitched_access(TextureFunction::Size, all)[2];
            let count = self.b.convert(Scalar::F32, count);
            let index = index_below(&mut self.b, layer, count);
            self.b.call_with(Func::Mul, index, if face.is_some() { 6 } else { 1 })
        });
        let (gathers, is_linear) = (function == TextureFunction::Gather, self.b.number(Scalar::Bool, 1));
        let mut lookup = Lookup { all, image, sampler, gathers, coordinates, face, layer, is_linear };
        let zeros = vec![self.b.number(all.ty.scalar(), 0); 4];
        if gathers {
            let [level, weight] =
                [(Scalar::U32, 0), (Scalar::F32, 1)].map(|(ty, number)| self.b.number(ty, number));
            return self.add_mip(&lookup, level, weight, zeros);
        }

        let lod = self.level_of_detail(&lookup, &gradients);
        let [magnifies, minifies, blends] = [0, 1, 2].map(|index| {
            let filter = self.word(sampler, pitched::FILTERS + index);
            self.b.call_with(Func::Eq, filter, Filter::Linear as u32)
        });
        let (is_magnified, mips) = (self.b.call_with(Func::Le, lod, 0), self.word(image, pitched::MIPS));
        lookup.is_linear = self.b.select(is_magnified, magnifies, minifies);

        let b = &mut self.b;
        let (mips, lowered) = (b.convert(Scalar::F32, mips), b.call_with(Func::Sub, lod, 0.5));
        let (last, nearest) = (b.call_with(Func::Sub, mips, 1), b.call(Func::Ceil, &[lowered]));
        let level = b.select(blends, lod, nearest);
        let level = b.call(Func::Min, &[level, last]);
        let (first, share) = (index_below(b, level, mips), b.call(Func::Fract, &[level]));
        let has_second = b.call_with(Func::Ne, share, 0);
        let ([one, two], whole) =
            ([1, 2].map(|number| b.number(Scalar::U32, number)), b.number(Scalar::F32, 1));
        let (count, rest) = (b.select(has_second, two, one), b.sub(whole, share));
        let sums = self.fold(count, zeros, |this, step, sums| {
            let (level, is_first) = (this.b.add(first, step), this.b.call_with(Func::Eq, step, 0));
            let weight = this.b.select(is_first, rest, share);
            this.add_mip(&lookup, level, weight, sums)
        });
        self.complete(image, &sums)
    }

    /// Turns a direction and its gradients into those of a point on a face.
    fn onto_face(&mut self, coordinates: &mut Vec<Reg>, gradients: &mut [Vec<Reg>; 2]) -> Face {
        let b = &mut self.b;
        let face = Face::of(b, coordinates);
        let [right, down, out] = face.project(b, coordinates);
        let (slopes, width) = (b.each(Func::Div, &[&[right, down], &[out]]), b.call_with(Func::Mul, out, 2));
        for gradient in gradients.iter_mut().filter(|gradient| !gradient.is_empty()) {
            let along = face.project(b, gradient);
            let radial = b.each(Func::Mul, &[&slopes, &along[2..]]);
            let across = b.each(Func::Sub, &[&along[..2], &radial]);
            *gradient = b.each(Func::Div, &[&across, &[width]]);
        }
        let halved = b.each_with(Func::Mul, &slopes, 0.5);
        *coordinates = b.each_with(Func::Add, &halved, 0.5);
        face
    }

    /// It is within the sampler's range, and so not negative.
    fn level_of_detail(&mut self, lookup: &Lookup<'_>, gradients: &[Vec<Reg>; 2]) -> Reg {
        let given = lookup.all.get(Role::Level).pop().unwrap_or_else(|| {
            let size = self.pitched_access(TextureFunction::Size, lookup.all);
            let size = self.b.convert_each(Scalar::F32, &size[..lookup.coordinates.len()]);
            let lengths = gradients.each_ref().map(|gradient| {
                let texels = self.b.each(Func::Mul, &[gradient, &size]);
                let squares = self.b.each(Func::Mul, &[&texels, &texels]);
                self.b.reduce(Func::Add, &squares)
            });
            let longer = self.b.call(Func::Max, &lengths);
            let doubled = self.b.call(Func::Log2, &[longer]);
            self.b.call_with(Func::Mul, doubled, 0.5)
        });
        let [least, greatest, bias] =
            [0, 1, 2].map(|index| self.described(Scalar::F32, lookup.sampler, pitched::LOD + index, None));
        let biased = self.b.add(given, bias);
        self.b.call(Func::Clamp, &[biased, least, greatest])
    }

    /// Adds the taps of one mip to `sums`. Together they have this `weight`.
    fn add_mip(&mut self, lookup: &Lookup<'_>, level: Reg, weight: Reg, sums: Vec<Reg>) -> Vec<Reg> {
        let ((extent, start), dimensions) = (self.mip(lookup.image, level), lookup.coordinates.len());
        let sizes = self.b.convert_each(Scalar::F32, &extent[..dimensions]);
        let axes = Vec::from_iter((0..dimensions).map(|axis| self.axis(lookup, axis, sizes[axis])));
        let [one, all] = [1, 1 << dimensions].map(|number| self.b.number(Scalar::U32, number));
        let taps = self.b.select(lookup.is_linear, all, one);
        self.fold(taps, sums, |this, tap, sums| {
            let (b, mut weight, mut place, mut borders) = (&mut this.b, weight, Vec::new(), Vec::new());
            for (axis, Axis { texels, is_border, weights }) in axes.iter().enumerate() {
                let bit = b.call_with(Func::And, tap, 1 << axis);
                let is_first = b.call_with(Func::Eq, bit, 0);
                let [texel, border, share] =
                    [texels, is_border, weights].map(|two| b.select(is_first, two[0], two[1]));
                place.push(texel);
                borders.push(border);
                weight = b.mul(weight, share);
            }
            let (mut layer, is_border) = (lookup.layer, b.reduce(Func::Or, &borders));
            if let Some(mut face) = lookup.face {
                (face, place) = face.cross_edge(b, [place[0], place[1]], sizes[0]);
                let number = face.number(b);
                layer = Some(layer.map_or(number, |first| b.add(first, number)));
            }
            let place = place.iter().zip(&sizes).map(|(&texel, &size)| index_below(b, texel, size));
            let place = Vec::from_iter(place.chain(layer));
            let number = this.texel_number(start, &place, &extent);
            let values = this.tap(lookup, number, is_border);
            if lookup.gathers {
                let is_own = GATHERED.map(|own| this.b.call_with(Func::Eq, tap, own));
                return this.b.each(Func::Select, &[&sums, &values, &is_own]);
            }
            let weighed = this.b.each(Func::Mul, &[&values, &[weight]]);
            this.b.each(Func::Add, &[&sums, &weighed])
        })
    }

    fn axis(&mut self, lookup: &Lookup<'_>, axis: usize, size: Reg) -> Axis {
        let (mode, b) = (self.word(lookup.sampler, pitched::ADDRESS + axis as u32), &mut self.b);
        let [zero, half, one] = [0.0, 0.5, 1.0].map(|number| b.number(Scalar::F32, number));
        let (scaled, centre) =
            (b.mul(lookup.coordinates[axis], size), b.select(lookup.is_linear, half, zero));
        let point = b.sub(scaled, centre);
        let mut first = b.call(Func::Floor, &[point]);
        let past = b.sub(point, first);
        let share = b.select(lookup.is_linear, past, zero);
        if let Some(&offset) = lookup.all.get(Role::Offset).get(axis) {
            let offset = b.convert(Scalar::F32, offset);
            first = b.add(first, offset);
        }
        let (texels, weights) = ([first, b.add(first, one)], [b.sub(one, share), share]);
        if lookup.face.is_some() {
            // Without a filter, a point on the far edge stays on its face.
            let last = b.sub(size, one);
            let texels = [b.call(Func::Min, &[first, last]), texels[1]];
            return Axis { texels, is_border: [b.number(Scalar::Bool, 0); 2], weights };
        }

        let [repeats, mirrors, has_border] = [AddressMode::Repeat, AddressMode::Mirror, AddressMode::Border]
            .map(|it| b.call_with(Func::Eq, mode, it as u32));
        let (wraps, doubled) = (b.call(Func::Or, &[repeats, mirrors]), b.add(size, size));
        let (period, turn) = (b.select(mirrors, doubled, size), b.sub(doubled, one));
        let is_border = texels.map(|texel| {
            let tests = [b.call_with(Func::Lt, texel, 0), b.call(Func::Le, &[size, texel])];
            let is_outside = b.call(Func::Or, &tests);
            b.call(Func::And, &[has_border, is_outside])
        });
        let texels = texels.map(|texel| {
            // The half keeps an inexact quotient from falling below a whole number.
            let middle = b.add(texel, half);
            let periods = b.call(Func::Div, &[middle, period]);
            let whole = b.call(Func::Floor, &[periods]);
            let passed = b.mul(whole, period);
            let within = b.sub(texel, passed);
            let reflected = b.sub(turn, within);
            let wrapped = b.call(Func::Min, &[within, reflected]);
            b.select(wraps, wrapped, texel)
        });
        Axis { texels, is_border, weights }
    }

    /// A texel's channels. For a comparison or a gather, it is the one value that they take.
    fn tap(&mut self, lookup: &Lookup<'_>, number: Reg, is_border: Reg) -> Vec<Reg> {
        let (&Lookup { image, sampler, all, .. }, channels) = (lookup, self.read_texel(lookup.image, number));
        let border = [0, 0, 0, 1].map(|index| self.word(sampler, pitched::BORDER + index));
        let border = self.b.convert_each(all.ty.scalar(), &border);
        let channels = self.b.each(Func::Select, &[&channels, &border, &[is_border]]);
        if let Some(reference) = all.get(Role::Reference).pop() {
            return vec![self.compare(lookup, reference, channels[0])];
        }
        if !lookup.gathers {
            return channels;
        }
        let component =
            all.get(Role::Component).pop().and_then(|reg| self.b.known(reg)).map_or(0, |it| it.bits as u32);
        vec![self.or_absent(image, component, channels[component as usize])]
    }

    /// 1.0 if the sampler's test passes, and else 0.0.
    fn compare(&mut self, lookup: &Lookup<'_>, reference: Reg, depth: Reg) -> Reg {
        let (test, decoding) =
            (self.word(lookup.sampler, pitched::COMPARE), self.texel_word(lookup.image, pitched::DECODING));
        let b = &mut self.b;
        let (is_unorm, clamped) =
            (b.call_with(Func::Eq, decoding, Decoding::Unorm as u32), b.clamp(&[reference], 0.0, 1.0)[0]);
        let reference = b.select(is_unorm, clamped, reference);
        let [less, equal, greater] = [1, 2, 4].map(|bit| b.number(Scalar::U32, bit));
        let [is_less, is_equal] = [Func::Lt, Func::Eq].map(|func| b.call(func, &[reference, depth]));
        let other = b.select(is_equal, equal, greater);
        let outcome = b.select(is_less, less, other);
        let accepted = b.call(Func::And, &[test, outcome]);
        let passes = b.call_with(Func::Ne, accepted, 0);
        b.convert(Scalar::F32, passes)
    }
}
