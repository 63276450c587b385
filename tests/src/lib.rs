//! The simulator, the namespace lab and tests that cross crates.
