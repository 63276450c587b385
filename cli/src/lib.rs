//! The dive command.
