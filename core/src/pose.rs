//! Where things are, and how exactly that is sent.

use glam::{DVec3, Quat};

use crate::wire::{PositionFormat, RotationFormat};

/// A position and a rotation relative to an entity's parent, in glTF's space: metres,
/// right-handed, Y up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pose {
    /// In metres.
    pub position: DVec3,
    /// A quaternion, `x y z w`. It is kept as written, so it need not have unit length.
    pub rotation: Quat,
}

impl Pose {
    /// At the parent's origin, not turned: the pose of an entity that was never moved.
    pub const IDENTITY: Self = Self::new(DVec3::ZERO, Quat::IDENTITY);

    /// Puts a pose together from its parts.
    pub const fn new(position: DVec3, rotation: Quat) -> Self {
        Self { position, rotation }
    }
}

/// How much a writer lets its poses be rounded, to save bytes. The writer holds the rounded value
/// too, so everyone still reads the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Precision {
    pub(crate) grid: Option<PositionFormat>,
    pub(crate) packing: Option<RotationFormat>,
}

impl Precision {
    /// No rounding.
    pub const EXACT: Self = Self { grid: None, packing: None };

    /// 0.1 mm and 0.01°, which is finer than trackers measure and halves the bytes.
    pub const TRACKER: Self =
        Self { grid: Some(PositionFormat::grid(4)), packing: Some(RotationFormat::PACKED_48) };

    /// The coarsest formats that keep each coordinate within `metres` and a rotation within
    /// `degrees`; zero means exact. `None` if either is negative or not finite.
    pub fn new(metres: f64, degrees: f64) -> Option<Self> {
        let usable = |limit: f64| limit.is_finite() && limit >= 0.0;
        (usable(metres) && usable(degrees)).then(|| Self {
            grid: PositionFormat::coarsest_within(metres),
            packing: RotationFormat::coarsest_within(degrees),
        })
    }
}
