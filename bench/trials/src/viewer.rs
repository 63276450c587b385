//! What the harness asks of `bench-viewer`, and what its page answers.

use serde::{Deserialize, Serialize};

/// How many times a second every entity is moved.
pub const RATE: u32 = 60;

#[derive(Debug, Serialize, Deserialize)]
pub struct Trial {
    pub entities: usize,
    /// Spheres, or else entities with no geometry, which show as axes and bones.
    pub shapes: bool,
}

/// Times are those of the page's thread on a processor, for each frame.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Frames {
    /// The page's own code and the core's, less drawing.
    pub script_milliseconds: f64,
    /// With what the browser does on that thread, such as taking messages from its network process.
    pub thread_milliseconds: f64,
    pub moved_in_a_frame: f64,
    pub frames_a_second: f64,
    pub received_bytes_a_second: f64,
}
