//! The C library for shared 3D worlds with no server.
//!
//! Each module below is one chapter of `include/dive.h`, in this order, and its documentation is
//! the header's. `preamble.h` states the rules that every function's caller must keep.

#![no_std]
#![allow(non_camel_case_types, reason = "items have their C names")]
#![allow(
    unsafe_op_in_unsafe_fn,
    clippy::missing_safety_doc,
    reason = "every function has the same contract, which the header states once"
)]

extern crate alloc;
// Wherever there is an operating system, it supplies the allocator and catches panics.
#[cfg(not(target_os = "none"))]
extern crate std;

mod boundary;
mod failure;

pub mod result;

pub mod config;

pub mod peer;

#[cfg(feature = "std")]
pub mod host;

pub mod machine;

pub mod ticket;

pub mod id;

pub mod tree;

pub mod pose;

pub mod motion;

pub mod types;

pub mod value;

pub mod property;

pub mod transaction;

pub mod group;

pub mod aura;

pub mod presence;

pub mod event;

pub mod counters;
