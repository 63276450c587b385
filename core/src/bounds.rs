//! The space that a group's contents take up.

use glam::DVec3;

/// A box along the axes of the entity that carries a group, in that entity's frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    /// The lowest corner.
    pub min: DVec3,
    /// The highest corner.
    pub max: DVec3,
}

impl Bounds {
    /// The box between two corners, given in any order.
    pub fn new(a: DVec3, b: DVec3) -> Self {
        Self { min: a.min(b), max: a.max(b) }
    }

    /// The point in the box that is nearest to `point`.
    pub fn nearest_to(&self, point: DVec3) -> DVec3 {
        point.max(self.min).min(self.max)
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.min.is_finite() && self.max.is_finite()
    }
}
