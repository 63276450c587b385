//! What the harness asks of `bench-wide`, and what that answers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A world of some shape and size, put through its workloads.
#[derive(Debug, Serialize, Deserialize)]
pub struct Trial {
    pub interface: Interface,
    pub shape: Shape,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Interface {
    Rust,
    C,
    Command,
}

/// Each says what its size counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Shape {
    /// Entities that only move.
    Few,
    /// Entities, in a tree of fan-out 10.
    Tree,
    /// Senders, with one entity each.
    Senders,
    /// Copies of the skeleton in this file.
    Skeletons(PathBuf),
    /// The depth of each chain.
    Chains,
    /// Children of one parent.
    Fan,
    /// Bytes of one value.
    Value,
}

/// What one workload cost.
#[derive(Debug, Serialize, Deserialize)]
pub struct Cost {
    pub workload: String,
    /// Processor time for each item, or for each byte.
    pub nanoseconds: f64,
    pub per_byte: bool,
}
