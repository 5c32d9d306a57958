//! What is drawn, and where it is seen from.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use glam::camera::rh::proj::directx::{orthographic, perspective};
use glam::camera::rh::view::look_at_mat4;
use glam::{Mat4, Vec2, Vec3, Vec4, vec3};

use crate::materials;
use crate::meshes::Meshes;

/// The objects stand in a square of this many on a side.
const ROWS: u32 = 40;

/// As in `world.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Object {
    center: Vec3,
    size: f32,
    turn: f32,
    material: u32,
    first_index: u32,
    indices: u32,
}

/// As in `world.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct View {
    clip_from_world: Mat4,
    sun_from_world: Mat4,
    eye: Vec4,
    /// Its last component is how much shadows darken.
    to_sun: Vec4,
}

pub(crate) fn objects(meshes: &mut Meshes) -> Vec<Object> {
    let object = |mesh: &Range<u32>, center: Vec3, size: f32, turn: f32, material: u32| Object {
        center,
        size,
        turn,
        material,
        first_index: mesh.start,
        indices: mesh.end - mesh.start,
    };
    let (floor, shapes) = (meshes.floor(), [meshes.cube(), meshes.sphere(), meshes.ring()]);
    let scattered = (0..ROWS * ROWS).map(|index| {
        // Multiples of irrational numbers look random, and are the same everywhere.
        let [a, b, c, d] =
            [2.0f64, 3.0, 5.0, 7.0].map(|square| (f64::from(index * index) * square.sqrt()).fract() as f32);
        let [x, z] = [(index % ROWS, a), (index / ROWS, b)]
            .map(|(row, shift)| 3.6 * (row as f32 + 0.35 * shift - ROWS as f32 / 2.0));
        let size = 0.45 + 0.5 * c;
        object(
            &shapes[(3.0 * d) as usize % 3],
            vec3(x, size, z),
            size,
            6.0 * a,
            1 + index * 7 % (materials::COUNT - 1),
        )
    });
    scattered.chain([object(&floor, Vec3::ZERO, 180.0, 0.0, 0)]).collect()
}

/// The sun's view and the camera's, which circles the middle.
pub(crate) fn views(seconds: f32, aspect: f32, shadows: bool) -> [View; 2] {
    let (flat, to_sun) = (Vec2::from_angle(0.4 + seconds / 12.0), vec3(-0.25, 0.55, 0.8).normalize());
    let (eye, ahead) = (vec3(11.0 * flat.x, 5.5, 11.0 * flat.y), -vec3(flat.x, 0.0, flat.y));
    let sun_from_world = orthographic(-42.0, 42.0, -30.0, 30.0, -50.0, 50.0)
        * look_at_mat4(20.0 * ahead, 20.0 * ahead - to_sun, Vec3::Y);
    let camera = perspective(0.8, aspect, 0.5, 90.0) * look_at_mat4(eye, Vec3::Y * 2.2, Vec3::Y);
    [sun_from_world, camera].map(|clip_from_world| View {
        clip_from_world,
        sun_from_world,
        eye: eye.extend(1.0),
        to_sun: to_sun.extend(shadows.into()),
    })
}
