//! Dead reckoning: the quadratic extrapolation of VOS, for position, rotation and scale.
//!
//! A writer gives every sample to an [`Estimator`], and sends one with its [`Motion`] only when
//! what readers predict has left the [`Tolerance`]. A reader may keep a [`History`] of what came.

mod estimator;
mod forecast;
#[cfg(feature = "alloc")]
mod history;
mod quadratic;
mod transform;

pub(crate) use estimator::Estimator;
#[cfg(feature = "alloc")]
pub(crate) use history::History;
pub(crate) use quadratic::{HORIZON, Motion};
pub use transform::{Tolerance, Transform};
