//! A few shapes, in one vertex buffer and one index buffer.

use std::f32::consts::{PI, TAU};
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use crossrhi::{Format, VertexLayout};
use glam::{Vec2, Vec3, vec2, vec3};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Vertex {
    place: Vec3,
    normal: Vec3,
    uv: Vec2,
}

impl Vertex {
    pub(crate) fn layout() -> VertexLayout {
        let layout = VertexLayout::per_vertex(size_of::<Self>() as u32).attribute(0, Format::Rgb32Float, 0);
        layout.attribute(1, Format::Rgb32Float, 12).attribute(2, Format::Rg32Float, 24)
    }
}

/// Each shape lies within 1 of its centre on every axis, and is named by its range of indices.
#[derive(Default)]
pub(crate) struct Meshes {
    pub(crate) vertices: Vec<Vertex>,
    pub(crate) indices: Vec<u32>,
}

impl Meshes {
    /// Adds a grid of quads. `surface` gives the place and the normal at each point of the unit square.
    fn add(
        &mut self,
        [across, down]: [u32; 2],
        repeats: Vec2,
        surface: impl Fn(Vec2) -> [Vec3; 2],
    ) -> Range<u32> {
        let (base, first) = (self.vertices.len() as u32, self.indices.len() as u32);
        for (x, y) in (0..=down).flat_map(|y| (0..=across).map(move |x| (x, y))) {
            let at = vec2(x as f32 / across as f32, y as f32 / down as f32);
            let [place, normal] = surface(at);
            self.vertices.push(Vertex { place, normal, uv: at * repeats });
            if x < across && y < down {
                let (corner, row) = (base + y * (across + 1) + x, across + 1);
                self.indices.extend([0, 1, row, row, 1, row + 1].map(|offset| corner + offset));
            }
        }
        first..self.indices.len() as u32
    }

    pub(crate) fn floor(&mut self) -> Range<u32> {
        self.add([1, 1], Vec2::splat(100.0), |at| [vec3(2.0 * at.y - 1.0, 0.0, 2.0 * at.x - 1.0), Vec3::Y])
    }

    pub(crate) fn cube(&mut self) -> Range<u32> {
        let first = self.indices.len() as u32;
        for normal in Vec3::AXES.into_iter().flat_map(|axis| [axis, -axis]) {
            let right = vec3(normal.y, normal.z, normal.x);
            let corner =
                |at: Vec2| normal + right * (2.0 * at.x - 1.0) + normal.cross(right) * (2.0 * at.y - 1.0);
            self.add([1, 1], Vec2::ONE, |at| [corner(at), normal]);
        }
        first..self.indices.len() as u32
    }

    pub(crate) fn sphere(&mut self) -> Range<u32> {
        self.add([24, 12], vec2(3.0, 1.5), |at| [around(at.x, PI * (0.5 - at.y)); 2])
    }

    /// It stands on its edge.
    pub(crate) fn ring(&mut self) -> Range<u32> {
        self.add([24, 10], vec2(3.0, 1.0), |at| {
            let normal = around(at.x, -TAU * at.y);
            [0.72 * around(at.x, 0.0) + 0.28 * normal, normal].map(|it| vec3(it.x, -it.z, it.y))
        })
    }
}

/// The direction that is this many `turns` around the vertical, and this angle above the horizon.
fn around(turns: f32, height: f32) -> Vec3 {
    let flat = Vec2::from_angle(TAU * turns) * height.cos();
    vec3(flat.x, height.sin(), flat.y)
}
