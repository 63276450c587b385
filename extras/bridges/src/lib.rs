//! Other programs' datagrams, into a world and out of it: OSC, VMC and opentrack.
//!
//! An [`Inlet`] writes datagrams under one entity, and an [`Outlet`] makes them of what is under
//! one. `docs/recordings.md` says which address stands for what.

#![forbid(unsafe_code)]

mod change;
mod inlet;
mod opentrack;
mod osc;
mod outlet;
mod vmc;

pub use change::Refusal;
pub use inlet::{Inlet, Source};
pub use outlet::{Dialect, Outlet};
