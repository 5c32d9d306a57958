//! What is shown: a turning cube, as triangles for the device and as a ray cast for the host to check them by.

use anyhow::{Result, ensure};

pub(crate) const BACKGROUND: [f32; 4] = [0.02, 0.02, 0.04, 1.0];

/// An axis, the end of it that the face lies at, and its colour.
const FACES: [(usize, f32, [f32; 3]); 6] = [
    (0, 1.0, [0.8, 0.1, 0.1]),
    (0, -1.0, [0.1, 0.6, 0.6]),
    (1, 1.0, [0.2, 0.7, 0.1]),
    (1, -1.0, [0.6, 0.1, 0.6]),
    (2, 1.0, [0.1, 0.2, 0.8]),
    (2, -1.0, [0.8, 0.7, 0.1]),
];

/// The position and colour of each corner of each triangle.
pub(crate) fn vertices() -> Vec<[[f32; 3]; 2]> {
    let square = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0]];
    let face = |(axis, end, color)| {
        square.map(|[u, v]| {
            let mut at = [end, u, v];
            at.rotate_right(axis);
            [at, color]
        })
    };
    FACES.into_iter().flat_map(face).collect()
}

/// The shaders' constants.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct View {
    yaw: f32,
    pitch: f32,
    distance: f32,
    zoom: f32,
    aspect: f32,
}

impl View {
    pub(crate) fn new(seconds: f32, [width, height]: [u32; 2]) -> Self {
        let aspect = width as f32 / height as f32;
        Self { yaw: 0.6 + seconds, pitch: 0.5 + 0.3 * seconds, distance: 5.0, zoom: 2.4, aspect }
    }

    /// Compares each of `pixels`, which are linear, with what a ray through its centre hits.
    pub(crate) fn check(&self, pixels: &[[f32; 4]], [width, height]: [u32; 2]) -> Result<()> {
        let centre = |at: u32, length: u32| (2 * at + 1) as f32 / length as f32 - 1.0;
        let expected =
            (0..width * height).map(|at| self.cast(centre(at % width, width), -centre(at / width, height)));
        let differ = |a: &[f32; 4], b: &[f32; 4]| a.iter().zip(b).any(|(a, b)| (a - b).abs() > 0.02);
        let wrong = expected.zip(pixels).filter(|(a, b)| differ(a, b)).count();
        // A rasteriser rounds the corners' positions, which moves an edge across a few centres.
        ensure!(wrong <= pixels.len() / 1000, "{wrong} of {width} x {height} pixels differ from a ray cast");
        Ok(())
    }

    /// The colour at a point of clip space.
    fn cast(&self, x: f32, y: f32) -> [f32; 4] {
        let eye = self.turn_back([0.0, 0.0, self.distance]);
        let ray = self.turn_back([x * self.aspect, y, -self.zoom]);
        let hit = FACES.into_iter().find(|&(axis, end, _)| {
            let far = (end - eye[axis]) / ray[axis];
            eye[axis] * end > 1.0 && (0..3).all(|i| i == axis || (eye[i] + far * ray[i]).abs() <= 1.0)
        });
        hit.map_or(BACKGROUND, |(.., [r, g, b])| [r, g, b, 1.0])
    }

    /// From the eye's axes to the cube's.
    fn turn_back(&self, [x, y, z]: [f32; 3]) -> [f32; 3] {
        let turn = |a: f32, b: f32, (sin, cos): (f32, f32)| (a * cos + b * sin, b * cos - a * sin);
        let (y, z) = turn(y, z, self.pitch.sin_cos());
        let (x, z) = turn(x, z, self.yaw.sin_cos());
        [x, y, z]
    }
}
