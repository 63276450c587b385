//! Behaviours: the Tcl in an entity's `script` property runs at one willing peer, and that in its
//! `local_script` at each. Every script has a safe interpreter in a Tcl 8.6 process of its own, with
//! limits that only Linux can set.
//!
//! ```no_run
//! use dive_scripts::{Scripts, Settings};
//!
//! let mut scripts = Scripts::new(Settings::default())?;
//! let mut host = dive_std::join("lobby")?;
//! loop {
//!     while let Some(event) = host.next_event() {
//!         scripts.on_event(&event);
//!     }
//!     while let Some(received) = host.messenger().next_message() {
//!         scripts.on_message(received);
//!     }
//!     let wait = scripts.turn(&mut host);
//!     while let Some(notice) = scripts.next_notice() {
//!         eprintln!("{:?}", notice.to_string());
//!     }
//!     host.poll(wait)?;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod actor;
mod commands;
mod confinement;
mod footprint;
mod groups;
mod handlers;
mod interpreter;
mod line;
mod notice;
mod pace;
mod rights;
mod script;
mod scripts;
mod values;

pub use interpreter::Error;
pub use notice::{Notice, NoticeKind, Part};
pub use scripts::{Scripts, Settings};
