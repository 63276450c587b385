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
#![cfg_attr(not(feature = "peer"), allow(dead_code, reason = "only peers need some conventions"))]

#[cfg(feature = "peer")]
extern crate alloc;
// Wherever there is an operating system, it supplies the allocator and catches panics.
#[cfg(not(target_os = "none"))]
extern crate std;

mod boundary;
mod failure;
#[cfg(feature = "peer")]
mod level;

pub mod result;

pub mod version;

pub mod datagram;

#[cfg(feature = "peer")]
pub mod config;

#[cfg(feature = "peer")]
pub mod peer;

#[cfg(feature = "peer")]
pub mod status;

#[cfg(feature = "std")]
pub mod host;

#[cfg(feature = "std")]
pub mod sockets;

#[cfg(feature = "std")]
pub mod checkup;

#[cfg(feature = "peer")]
pub mod machine;

#[cfg(feature = "peer")]
pub mod ticket;

#[cfg(feature = "std")]
pub mod user_key;

#[cfg(feature = "peer")]
pub mod id;

#[cfg(feature = "peer")]
pub mod tree;

pub mod space;

#[cfg(feature = "peer")]
pub mod pose;

#[cfg(feature = "peer")]
pub mod motion;

#[cfg(feature = "peer")]
pub mod animation;

#[cfg(feature = "peer")]
pub mod transform;

#[cfg(feature = "peer")]
pub mod link;

#[cfg(feature = "peer")]
pub mod value;

#[cfg(feature = "peer")]
pub mod property;

#[cfg(feature = "peer")]
pub mod types;

#[cfg(feature = "peer")]
pub mod transaction;

#[cfg(feature = "peer")]
pub mod group;

#[cfg(feature = "peer")]
pub mod aura;

#[cfg(feature = "peer")]
pub mod presence;

#[cfg(feature = "peer")]
pub mod grab;

#[cfg(feature = "peer")]
pub mod duty;

#[cfg(feature = "peer")]
pub mod guarding;

#[cfg(feature = "peer")]
pub mod message;

#[cfg(feature = "peer")]
pub mod stream;

#[cfg(feature = "peer")]
pub mod store;

#[cfg(feature = "peer")]
pub mod event;

#[cfg(feature = "peer")]
pub mod listener;

#[cfg(feature = "scenes")]
pub mod scene;

pub mod drops;

#[cfg(feature = "peer")]
pub mod counters;

#[cfg(feature = "std")]
pub mod relay;

#[cfg(feature = "peer")]
pub mod via;

#[cfg(feature = "peer")]
pub mod proxy;

#[cfg(feature = "std")]
pub mod proxy_host;

#[cfg(feature = "std")]
pub mod names;

#[cfg(feature = "std")]
pub mod gateway;

#[cfg(feature = "std")]
pub mod site;

#[cfg(feature = "std")]
pub mod recordings;

pub mod tracker;

pub mod tracker_entity;

pub mod uplink;

pub mod mailbox;

pub mod serial;

#[cfg(target_os = "none")]
pub mod port;
