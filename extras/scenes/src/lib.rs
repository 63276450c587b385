//! Scene files in and out of a world: world files, dumps, glTF 2.0, OBJ, 3DS and VRML97.
//!
//! Reading a [`Scene`] does all the I/O and all the checking, and touches no world. Loading it then
//! gives a world its initial state, which loses to any edit. `docs/scenes.md` has the formats and
//! `docs/types.md` the vocabulary.
//!
//! ```
//! use dive_core::*;
//! use dive_scenes::{Format, Scene};
//!
//! # let config = Config::new(Ticket::open("lobby")?);
//! # let mut peer = Peer::new(config, Seed::from_device(b"here", 1)?, Instant::ZERO)?;
//! let text = r#"
//!     ["/room/ball"]
//!     type = "a3dl:object3D.sphere"
//!     position = [0, 1.5, 0]
//! "#;
//! let scene = Scene::parse("room.toml", text.into())?;
//! scene.load(&mut peer.edit(Instant::ZERO), "/")?;
//! assert_eq!(peer.world().find("/room/ball").unwrap().position().y, 1.5);
//!
//! let glb = dive_scenes::encode(peer.world(), EntityId::ROOT, Format::Glb)?;
//! assert!(glb.bytes.starts_with(b"glTF"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod array;
mod error;
mod export;
mod gltf;
// The command shares this form of values. It may change with any version.
#[doc(hidden)]
pub mod json;
mod model;
mod reading;
mod scene;
mod source;
// This is for the command, and may change with any version.
#[doc(hidden)]
pub mod vocabulary;
mod world_file;

pub use error::{Error, ErrorKind};
pub use export::{Encoded, Format, encode, export};
pub use scene::{Limits, Scene};
