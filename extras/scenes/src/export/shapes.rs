//! The simple shapes as triangles, each centred on its origin.

use std::f32::consts::{PI, TAU};

use dive_core::{Value, Vec3};

use super::fields::{Fields, LARGEST, SMALLEST, floats};
use crate::json::number;
use crate::vocabulary::{BOX, CONE, CYLINDER, SPHERE};

/// How many times a round shape is cut around its axis.
const SEGMENTS: u32 = 32;

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Sphere { radius: f32 },
    Box { size: Vec3 },
    Cone { radius: f32, height: f32 },
    Cylinder { radius: f32, height: f32 },
}

#[derive(Default)]
pub(super) struct Surface {
    pub(super) vertices: Vec<f32>,
    pub(super) normals: Vec<f32>,
    pub(super) uvs: Vec<f32>,
    pub(super) indices: Vec<u32>,
}

/// A circle around Y: its radius and height, and the outward and upward parts of its normal.
type Ring = ([f32; 2], [f32; 2]);

impl Shape {
    pub(super) fn of(fields: Fields<'_>) -> Option<Self> {
        let radius = || fields.positive("radius").unwrap_or(0.5) as f32;
        let height = || fields.positive("height").unwrap_or(1.0) as f32;
        let size = |value: Value| {
            let sides = number(&value).map(|side| vec![side; 3]).or_else(|| floats(&value, 3))?;
            let is_solid = sides.iter().all(|side| (SMALLEST..=LARGEST).contains(side));
            is_solid.then(|| Vec3::from_array([0, 1, 2].map(|axis| sides[axis] as f32)))
        };
        Some(
            match [SPHERE, BOX, CONE, CYLINDER].into_iter().find(|kind| fields.entity.is_a(kind))? {
                SPHERE => Self::Sphere { radius: radius() },
                CONE => Self::Cone { radius: radius(), height: height() },
                CYLINDER => Self::Cylinder { radius: radius(), height: height() },
                _ => Self::Box { size: fields.get("size", "a size", size).unwrap_or(Vec3::ONE) },
            },
        )
    }

    pub(super) fn surface(self) -> Surface {
        let mut surface = Surface::default();
        let base = |radius, y| [([radius, y], [0.0, -1.0]), ([0.0, y], [0.0, -1.0])];
        match self {
            Self::Sphere { radius } => {
                let rings = (0..=SEGMENTS / 2).map(|ring| {
                    let (out, up) = (PI * (2 * ring) as f32 / SEGMENTS as f32).sin_cos();
                    ([radius * out.max(0.0), radius * up], [out, up])
                });
                surface.turn(&rings.collect::<Vec<_>>());
            }
            Self::Cone { radius, height } => {
                let (up, out) = radius.atan2(height).sin_cos();
                surface.turn(&[
                    ([0.0, height / 2.0], [out, up]),
                    ([radius, -height / 2.0], [out, up]),
                ]);
                surface.turn(&base(radius, -height / 2.0));
            }
            Self::Cylinder { radius, height } => {
                let y = height / 2.0;
                surface.turn(&[([0.0, y], [0.0, 1.0]), ([radius, y], [0.0, 1.0])]);
                surface.turn(&[([radius, y], [1.0, 0.0]), ([radius, -y], [1.0, 0.0])]);
                surface.turn(&base(radius, -y));
            }
            Self::Box { size } => {
                for normal in Vec3::AXES.into_iter().flat_map(|axis| [axis, -axis]) {
                    let up = if normal.y == 0.0 { Vec3::Y } else { Vec3::Z * -normal.y };
                    surface.sheet([1, 1], |[u, v], _| {
                        let corner =
                            normal + up.cross(normal) * (2.0 * u - 1.0) + up * (1.0 - 2.0 * v);
                        (corner * (size / 2.0), normal)
                    });
                }
            }
        }
        surface
    }
}

impl Surface {
    /// Adds what an outline sweeps out around Y. The outline goes from the top down.
    fn turn(&mut self, rings: &[Ring]) {
        self.sheet([SEGMENTS, rings.len() as u32 - 1], |[u, _], row| {
            let ((x, z), ([radius, y], [out, up])) = ((TAU * (u - 0.5)).sin_cos(), rings[row]);
            (Vec3::new(x * radius, y, z * radius), Vec3::new(x * out, up, z * out))
        });
    }

    /// Adds a grid of quads that runs rightwards and downwards as seen from outside, as images do.
    fn sheet(
        &mut self,
        [columns, rows]: [u32; 2],
        point: impl Fn([f32; 2], usize) -> (Vec3, Vec3),
    ) {
        for (row, column) in (0..=rows).flat_map(|row| (0..=columns).map(move |at| (row, at))) {
            let uv = [column as f32 / columns as f32, row as f32 / rows as f32];
            let ((vertex, normal), here) = (point(uv, row as usize), self.uvs.len() as u32 / 2);
            self.vertices.extend(vertex.to_array());
            self.normals.extend(normal.to_array());
            self.uvs.extend(uv);
            if row < rows && column < columns {
                let below = here + columns + 1;
                self.indices.extend([here, below, here + 1, here + 1, below, below + 1]);
            }
        }
    }
}
