//! A bay at dusk, with fills, strokes, three kinds of gradient, a clip and an image.

use std::sync::Arc;

use peniko::kurbo::{Affine, BezPath, Circle, Point, Rect, Shape, Stroke, Vec2};
use peniko::{Blob, BrushRef, Color, Fill, Gradient, ImageAlphaType, ImageBrush, ImageData, ImageFormat};
use vello_encoding::{DrawBeginClip, Encoding, Transform};

/// The scene's width and height, before it is scaled.
pub const SIZE: [u32; 2] = [640, 360];
const SHORE: f64 = 236.0;
const SUN: Point = Point::new(420.0, 196.0);

struct Painter {
    encoding: Encoding,
    transform: Affine,
}

impl Painter {
    fn outline(&mut self, shape: &impl Shape) {
        self.encoding.encode_transform(Transform::from_kurbo(&self.transform));
        self.encoding.encode_fill_style(Fill::NonZero);
        self.encoding.encode_shape(shape, true);
    }

    fn fill<'a>(&mut self, shape: &impl Shape, brush: impl Into<BrushRef<'a>>) {
        self.outline(shape);
        self.encoding.encode_brush(brush, 1.0);
    }

    fn stroke<'a>(&mut self, shape: &impl Shape, width: f64, brush: impl Into<BrushRef<'a>>) {
        self.encoding.encode_transform(Transform::from_kurbo(&self.transform));
        if self.encoding.encode_stroke_style(&Stroke::new(width)) && self.encoding.encode_shape(shape, false)
        {
            self.encoding.encode_brush(brush, 1.0);
        }
    }
}

fn color(rgba: u32) -> Color {
    let [red, green, blue, alpha] = rgba.to_be_bytes();
    Color::from_rgba8(red, green, blue, alpha)
}

/// A number from 0 to 1 that looks random.
fn scatter(index: u32, salt: u32) -> f64 {
    let mixed = (index ^ salt << 12).wrapping_mul(0x9e37_79b9);
    f64::from((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 8) / f64::from(1 << 24)
}

/// A smooth line through points.
fn curve(points: impl IntoIterator<Item = Point>) -> BezPath {
    let (points, mut path) = (Vec::from_iter(points), BezPath::new());
    path.move_to(points[0]);
    points[1..].windows(2).for_each(|pair| path.quad_to(pair[0], pair[0].midpoint(pair[1])));
    path.line_to(points[points.len() - 1]);
    path
}

fn sky(painter: &mut Painter) {
    let stops = [0x141c4aff, 0x54358aff, 0xe0577aff, 0xffc266ff].map(color);
    painter.fill(
        &Rect::new(0.0, 0.0, 640.0, SHORE),
        &Gradient::new_linear((0.0, 0.0), (0.0, SHORE)).with_stops(stops),
    );
    for star in 0..90 {
        let centre = (640.0 * scatter(star, 1), 120.0 * scatter(star, 2).powi(2));
        painter.fill(&Circle::new(centre, 0.4 + scatter(star, 3)), color(0xffffffc0));
    }
    let glow = Gradient::new_radial(SUN, 130.0).with_stops([0xfff2b0d0, 0xffb06040, 0xff806000].map(color));
    painter.fill(&Circle::new(SUN, 130.0), &glow);
    painter.fill(&Circle::new(SUN, 30.0), color(0xfff6d8ff));
}

fn hills(painter: &mut Painter) {
    for (salt, height, reach, rgba) in
        [(4, 120.0, 400.0, 0x6b3a78ff), (5, 85.0, 320.0, 0x452a63ff), (6, 50.0, 230.0, 0x261c47ff)]
    {
        let peak = |step: u32| {
            let along = f64::from(step) / 8.0;
            Point::new(
                reach * along,
                SHORE - height * (1.0 - along * along) * (0.55 + 0.45 * scatter(step, salt)),
            )
        };
        let mut ridge = curve((0..=8).map(peak));
        ridge.line_to((0.0, SHORE));
        painter.fill(&ridge, color(rgba));
    }
}

fn sea(painter: &mut Painter) {
    let water = Gradient::new_linear((0.0, SHORE), (0.0, 360.0))
        .with_stops([0x8a4a86ff, 0x1a2a5cff, 0x0b1433ff].map(color));
    painter.fill(&Rect::new(0.0, SHORE, 640.0, 360.0), &water);
    for wave in 0..70 {
        let depth = (f64::from(wave) / 70.0).powf(1.5);
        let (length, middle) =
            (24.0 + 70.0 * depth, SUN.x + (scatter(wave, 7) - 0.5) * (50.0 + 240.0 * depth));
        let crest = |step: u32| {
            Point::new(
                middle + length * (f64::from(step) / 5.0 - 0.5),
                SHORE + 3.0 + 118.0 * depth + 4.0 * depth * f64::from(step % 2),
            )
        };
        painter.stroke(&curve((0..=5).map(crest)), 0.8 + 1.4 * depth, color(0xffd9a0b0));
    }
}

fn balloon(painter: &mut Painter) {
    let (centre, radius) = (Point::new(540.0, 84.0), 34.0);
    for side in [-1.0, 1.0] {
        let rope = [Vec2::new(26.0 * side, 21.0), Vec2::new(6.0 * side, 52.0)].map(|offset| centre + offset);
        painter.stroke(&curve(rope), 1.0, color(0x261c47ff));
    }
    painter.fill(
        &Rect::from_center_size(centre + Vec2::new(0.0, 56.0), (14.0, 10.0)).to_rounded_rect(2.5),
        color(0x261c47ff),
    );
    painter.outline(&Circle::new(centre, radius));
    painter.encoding.encode_begin_clip(DrawBeginClip::clip());
    let cloth = Gradient::new_sweep(centre, 0.0, std::f32::consts::TAU)
        .with_stops([0xff7a59ff, 0xffd166ff, 0x4ecdc4ff, 0xff7a59ff].map(color));
    painter.fill(&Circle::new(centre, 2.0 * radius), &cloth);

    // An image lies at the origin, so the painter moves there.
    let checks = (0..68 * 12).flat_map(|at: u32| {
        if (at % 68 / 6 + at / 68 / 6).is_multiple_of(2) { [255; 4] } else { [38, 28, 71, 255] }
    });
    let data = Blob::new(Arc::new(Vec::from_iter(checks)));
    let band = ImageData {
        data,
        format: ImageFormat::Rgba8,
        alpha_type: ImageAlphaType::Alpha,
        width: 68,
        height: 12,
    };
    painter.transform *= Affine::translate(centre.to_vec2() - Vec2::new(radius, 6.0));
    painter.fill(&Rect::new(0.0, 0.0, 68.0, 12.0), &ImageBrush::new(band));
    painter.encoding.encode_end_clip();
}

/// The scene, for a picture that is `scale` times its [`SIZE`].
pub fn bay(scale: u32) -> Encoding {
    let mut painter = Painter { encoding: Encoding::new(), transform: Affine::scale(scale.into()) };
    [sky, hills, sea, balloon].into_iter().for_each(|part| part(&mut painter));
    painter.encoding
}
