//! What the harness and the nodes of a trial on the network say to each other, as lines of JSON.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Order;

/// A node's first argument. The node answers `null` once others can connect to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub library: Library,
    pub workload: Workload,
    /// This node's number. Host 0 starts first, and writes.
    pub host: u32,
    pub hosts: u32,
    /// The address of host 0.
    pub first: Ipv4Addr,
    pub lossy: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Library {
    /// With a `max_rate` in place of the default, if one is given.
    Libdive { max_rate: Option<u64> },
    /// A shared object that implements `link.h`, which explains the settings.
    Shim { path: PathBuf, repairs: bool, offload: bool, megabits: f64 },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Workload {
    /// Host 0 moves 10,000 entities as fast as the library takes them.
    Stream(Order),
    /// Host 0 moves an entity, host 1 copies the pose to another, and host 0 then moves again.
    Rally,
}

/// The steps of a trial, in order. Each is given to every node, which answers when it is done.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Step {
    Connect,
    Start,
    /// Gives a [`Lap`], and begins the next.
    Lap,
    /// The writer writes its last frame. Any other node fails unless it comes to hold that.
    Finish,
}

/// What a node has seen since the lap before.
#[derive(Debug, Serialize, Deserialize)]
pub struct Lap {
    pub seconds: f64,
    /// Updates applied at this node.
    pub applied: u64,
    /// Round trips in microseconds, shortest first.
    pub round_trips: Vec<f32>,
    /// The library's own counters, for a person to read.
    pub remarks: String,
}
