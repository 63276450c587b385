//! Shared 3D worlds with no server, on real sockets.
//!
//! A [`Host`] is one peer of a world. It finds the others by UDP multicast, holds a replica, and
//! moves datagrams whenever it is polled. This crate also passes on the types of [`dive_core`],
//! so that an application needs no other.
//!
//! ```no_run
//! use std::time::Duration;
//! use dive_std::DVec3;
//!
//! let mut host = dive_std::join("lobby")?;
//! let ball = host.edit().ensure_path("/room/ball")?;
//! for step in 0..100 {
//!     host.edit().set_position(ball, DVec3::new(0.0, f64::from(step) / 100.0, 0.0))?;
//!     host.poll(Duration::from_millis(10))?;
//!     while let Some(event) = host.next_event() {
//!         println!("{event:?}");
//!     }
//! }
//! host.leave()?;
//! # Ok::<(), dive_std::Error>(())
//! ```
//!
//! For other settings, give [`Host::join_with`] a [`Config`] with the ticket from [`invite`].
//!
//! Where there is no multicast, [`Options::via`] names a proxy, which a [`ProxyHost`] runs.
//!
//! With the `store` feature, `Host::start_with_store` keeps the world on disk.
//!
//! With the `sites` feature, [`invite`] also takes a `vop://` URL, `Host::visit` follows a
//! link to one, and a `Site` serves them.
//!
//! An application with an event loop of its own waits on the host's descriptor (`AsFd`, on Unix)
//! until [`Host::deadline`], and then polls with a zero timeout.

mod alarm;
mod bounded;
mod checkup;
mod clock;
mod entropy;
mod error;
mod feed;
mod following;
mod host;
mod identity;
mod key_changes;
mod names;
mod net;
mod options;
mod outlet;
mod private;
mod proxy_host;
mod reactor;
mod rekeying;
mod relay;
mod resolve;
mod silence;
#[cfg(feature = "sites")]
mod site;
mod site_name;
#[cfg(feature = "store")]
mod store;
mod trouble;
mod user_key;
mod vigil;

pub use checkup::{Checkup, Finding};
pub use dive_core;
pub use dive_core::names::{Entry, NameStatus};
pub use dive_core::proxy::{Admission, ProxyConfig};
pub use dive_core::{
    Animated, AnimationError, Aspect, Aura, Blockage, Bounds, Channel, Config, ConfigError,
    Counters, DVec3, Definition, DefinitionError, Delivery, DropReason, Editor, Entity, EntityId,
    Error as EditError, Event, EventKinds, EventSource, FlushStatus, Frame, Gateway, GatewayError,
    Grab, Grid, GroupId, Identity, IdentityKey, Incarnation, Interpolation, Keyframes, Link,
    LinkId, LinkState, ListenerId, Listeners, Loaded, Location, Looping, Mailroom, MasterToken,
    Medium, Message, MessageId, Messenger, NameError, PathError, Peer, Playback, Playhead, Pose,
    Precision, Progress, PropertyKey, ProxyStatus, Quat, Received, Refusal, RtpHeader, Rule, Scope,
    Shape, Status, StreamCounters, StreamFormat, StreamPacket, Streams, Target, Ticket,
    TicketError, Tolerance, Traffic, Transform, Url, UrlError, Value, Vec3, Violation, World,
    WorldKey, WorldTime, check_name, check_type, type_lineage,
};
pub use error::Error;
pub use following::Following;
pub use host::{Host, join};
pub use identity::{load_identity, load_identity_from};
pub use key_changes::Subject;
pub use names::{Announcement, NameHost, find_world, list_worlds, load_entries};
pub use net::{Interface, SocketCounters, from_core as socket_address};
pub use options::{InterfaceChoice, Options};
pub use proxy_host::ProxyHost;
pub use reactor::{Polled, Waker};
pub use relay::Relay;
pub use resolve::{invite, invite_open, resolve_admission};
pub use silence::Silence;
#[cfg(feature = "sites")]
pub use site::{CertificateFault, Site, SiteConfig, SiteError, SiteNotice, trust_site};
#[cfg(feature = "authority")]
pub use site::{Holder, certify};
#[cfg(feature = "store")]
pub use store::{StoreError, adopt_store};
pub use trouble::Cause;
pub use user_key::UserKey;

// These are for the command and the extras, and may change with any version.
#[doc(hidden)]
pub use self::{
    feed::Feed,
    identity::has_identity,
    net::{Conduit, Entrance},
    outlet::Outlet,
    site_name::site_name,
};
