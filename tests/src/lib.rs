//! The simulator, the namespace lab and tests that cross crates.

#[cfg(target_os = "linux")]
pub mod lab;
pub mod sim;
