//! The protocol core of libdive: shared 3D worlds with no server.
//!
//! It has no sockets, no clock and no randomness of its own, and the same calls always give the
//! same bytes. On a host, the `dive-std` crate supplies the rest.
//!
//! A [`Peer`] needs the `alloc` feature. A [`Tracker`] needs no heap, and for sealed worlds the
//! `sealing` feature. Both are on by default. `alloc` brings `guarding`, which a tracker leaves out.
//!
//! # The loop
//!
//! Give a [`Peer`] each datagram that arrives, send what it transmits, and call again by its
//! deadline. Here two peers talk through memory, in simulated time:
//!
//! ```
//! use dive_core::*;
//!
//! let ticket = Ticket::sealed("lobby", WorldKey::from_bytes(*b"sixteen randoms!"))?;
//! let mut now = Instant::ZERO;
//! let start = |device: &[u8]| Ok::<_, Box<dyn std::error::Error>>(
//!     Peer::new(Config::new(ticket.clone()), Seed::from_device(device, 1)?, now)?
//! );
//! let mut peers = [start(b"left")?, start(b"right")?];
//!
//! let mut editor = peers[0].edit(now);
//! let ball = editor.ensure_path("/room/ball")?;
//! editor.set_position(ball, DVec3::new(0.0, 1.5, 0.0))?;
//!
//! let mut buffer = [0; MAX_DATAGRAM];
//! while now < Instant::ZERO + Duration::from_secs(2) {
//!     for me in 0..2 {
//!         while let Some(Transmit { len, .. }) = peers[me].transmit(now, &mut buffer) {
//!             peers[1 - me].receive(now, Address([me as u8; 24]), &mut buffer[..len]);
//!         }
//!     }
//!     now = peers[0].deadline().min(peers[1].deadline());
//! }
//!
//! assert!(matches!(peers[1].next_event(), Some(Event::Added(_))));
//! assert_eq!(peers[1].world().find("/room/ball").unwrap().position().y, 1.5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]
// The lower layers are written once, for peers and trackers alike, and a tracker uses a part.
#![cfg_attr(not(feature = "alloc"), allow(dead_code, unused_imports))]

#[cfg(feature = "alloc")]
extern crate alloc;

// Each layer uses only those above it in this list.
// This one is for libdive's own crates and tests, and may change with any version.
#[doc(hidden)]
pub mod wire;

#[cfg(feature = "alloc")]
mod animation;
mod bone;
mod endpoint;
#[cfg(feature = "alloc")]
pub mod meter;
#[cfg(feature = "alloc")]
mod transport;
#[cfg(feature = "alloc")]
mod world;

#[cfg(feature = "alloc")]
mod replication;

#[cfg(feature = "alloc")]
mod peer;
#[cfg(feature = "alloc")]
pub mod proxy;
pub mod serial;
mod tracker;

#[cfg(feature = "alloc")]
mod gateway;
#[cfg(feature = "alloc")]
mod listening;
#[cfg(feature = "alloc")]
pub mod names;
#[cfg(feature = "alloc")]
mod types;

// The words that every layer uses.
mod bounds;
mod checksum;
mod counters;
mod error;
mod id;
mod identity;
#[cfg(feature = "alloc")]
mod link;
#[cfg(feature = "alloc")]
mod monotonic;
mod motion;
mod name;
mod pose;
mod seed;
mod stamp;
mod ticket;
mod time;
mod token;
#[cfg(feature = "alloc")]
mod url;
#[cfg(feature = "alloc")]
mod value;

pub use bone::ProxyStatus;
pub use bounds::Bounds;
pub use counters::{Counters, DropReason, Traffic};
pub use endpoint::Transmit;
pub use error::Error;
pub use glam::{DVec3, Quat, Vec3};
pub use id::{Address, Destination, EntityId, GroupId, Incarnation, MessageId, ParseIdError};
#[cfg(feature = "guarding")]
pub use identity::IdentityKey;
pub use identity::{Identity, ParseIdentityError};
pub use motion::{Tolerance, Transform};
pub use name::{MAX_NAME, NameError, check_name, check_type};
pub use pose::{Pose, Precision};
pub use seed::{EmptySeed, Seed};
#[doc(hidden)]
pub use stamp::Stamp;
pub use ticket::{Channel, Ticket, TicketError, WorldKey};
pub use time::{Duration, Instant, WorldTime};
pub use token::{MasterToken, Token};
pub use tracker::{
    EntityHandle, Mailbox, PropertyHandle, Scalar, Tracker, TrackerError, TrackerMessage,
    TrackerStatus, Uplink,
};
pub use wire::{MAX_DATAGRAM, Refusal, TRACKER_DATAGRAM};

#[cfg(feature = "alloc")]
pub use self::{
    animation::{
        Animated, AnimationError, Interpolation, Keyframes, Looping, Playback, Playhead, Progress,
    },
    error::ConfigError,
    gateway::{Gateway, GatewayError},
    link::{Aspect, LinkId, ParseLinkIdError, Target},
    listening::{EventKinds, EventSource, ListenerId, Listeners, Scope},
    peer::{
        Aura, Blockage, Config, Delivery, Draft, DraftLink, DraftTarget, Editor, Grid, Loaded,
        Mailroom, Message, Messenger, Neighbour, Peer, Received, RestoreError, Restorer,
        StreamCounters, StreamFormat, StreamPacket, Streams, Subscription,
    },
    replication::{Batch, FlushStatus, Status},
    types::{Definition, DefinitionError, Rule, Shape, Violation, type_lineage},
    url::{Url, UrlError},
    value::Value,
    wire::{Medium, RtpHeader},
    world::{Entity, Event, Frame, Grab, Link, LinkState, Location, PathError, PropertyKey, World},
};
// The C library makes its listeners of these.
#[cfg(feature = "alloc")]
#[doc(hidden)]
pub use listening::{Audience, Round};
