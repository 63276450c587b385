//! The simulator, the namespace lab, an emulated board, and tests that cross crates.

#[cfg(target_os = "linux")]
pub mod board;
#[cfg(target_os = "linux")]
pub mod lab;
pub mod sim;
