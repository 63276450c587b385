//! What can go wrong outside the core.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use dive_core::names::{EntryError, EntryFileError};
use dive_core::proxy::TokenError;
use dive_core::{ConfigError, GatewayError, TicketError};

use crate::{Interface, InterfaceChoice, Silence};

/// Why a host, a proxy, a relay or a key could not do what was asked. The text is complete, names the
/// cause, and never holds a key or a control character.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    /// No interface has the name or address that was asked for.
    #[error("cannot find {wanted}; those with an address are: {}", list(present))]
    InterfaceMissing { wanted: InterfaceChoice, present: Vec<String> },
    /// The interface is down, or lacks an address of the right IP version.
    #[error(
        "cannot use {wanted} for {} multicast: it must be up and have such an address{}; \
         those with an address are: {}",
        if *ipv6 { "IPv6" } else { "IPv4" },
        if *ipv6 { " other than ::1" } else { "" },
        list(present)
    )]
    InterfaceUnusable { wanted: InterfaceChoice, ipv6: bool, present: Vec<String> },
    /// The system refused the sockets or the membership.
    #[error("cannot join the world's multicast group on {interface}: {cause}")]
    Multicast { interface: Interface, cause: io::Error },
    /// The system refused memberships for light-weight groups, whose updates are therefore missed.
    /// The host still works, and keeps asking: see [`SocketCounters`](crate::SocketCounters).
    #[error("cannot join {unjoined} of the groups' multicast addresses on {interface}: {cause}")]
    Memberships { interface: Interface, unjoined: usize, cause: io::Error },
    /// No other peer was heard.
    #[error(transparent)]
    NobodyAnswered(#[from] Silence),
    /// Peers answered, but the world had not all arrived in time.
    #[error("timed out before the whole world had arrived")]
    CatchUpTimedOut,
    /// The world is larger than this peer may hold.
    #[error("the world does not fit this peer's memory budget; raise it")]
    OverBudget,
    /// No other peer is known to hold this one's writes.
    #[error("the last writes were not confirmed: {0}")]
    Unconfirmed(Silence),
    /// No store is known to have this peer's writes on disk.
    #[error(
        "no store confirmed the writes in time; the world, and each group that was written to, \
         needs a running peer with a store"
    )]
    NotStored,
    /// This host's own store could not be opened, or has failed.
    #[cfg(feature = "store")]
    #[error("cannot use the store {path:?}: {cause}")]
    Store { path: PathBuf, cause: crate::StoreError },
    /// Everyone who had the whole world left before it had arrived.
    #[error(
        "the peers that held the world left before all of it had arrived; start one of them again, \
         or wait 30 seconds to join what is left"
    )]
    Incomplete,
    /// A write was refused. No call gives this; it lets one function use `?` on writes as well.
    #[error(transparent)]
    Edit(#[from] dive_core::Error),
    /// A setting is out of range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// A world's name or ticket is malformed.
    #[error(transparent)]
    Ticket(#[from] TicketError),
    /// A file holds no ticket.
    #[error("{path:?} does not hold a ticket: {cause}")]
    TicketFile { path: PathBuf, cause: TicketError },
    /// `@` was followed by a ticket.
    #[error("@ is for a file that holds a ticket; give a ticket itself without it")]
    TicketAsFile,
    /// A world's name ended in `.ticket`, as a ticket's file does.
    #[error("{0:?} is no name for a world; put @ before a file that holds a ticket")]
    TicketFileAsName(String),
    /// An open world was asked for, with a sealed world's ticket.
    #[error("an open world was asked for, but the ticket is for the sealed world {0:?}")]
    TicketIsSealed(String),
    /// The user key's file is damaged.
    #[error(
        "the user key {0:?} is not 64 hexadecimal digits; restore it, or delete it to get a new \
         one, which will not open worlds made with the old"
    )]
    CorruptUserKey(PathBuf),
    /// The identity key's file holds no key.
    #[error(
        "the identity key {0:?} is not 64 random hexadecimal digits; restore it, or delete it to get \
         a new one, which cannot change what the old one guards"
    )]
    CorruptIdentityKey(PathBuf),
    /// There is nowhere to keep the user key.
    #[error("there is no home directory to keep the user key in; set XDG_CONFIG_HOME")]
    NoConfigDirectory,
    /// A relay's loss is not a probability.
    #[error("loss must be between 0 and 1, not {0}")]
    Loss(f32),
    /// A relay's address is not on this machine.
    #[error("a relay is always on 127.0.0.1, and {0} is not")]
    RelayAddress(SocketAddr),
    /// A proxy's address is malformed, or its name has none.
    #[error("cannot find the proxy {proxy:?}: {cause}")]
    ProxyAddress { proxy: String, cause: io::Error },
    /// A proxy cannot have the address that it was given.
    #[error("cannot listen at {address:?}: {cause}")]
    Listen { address: String, cause: io::Error },
    /// A token file is malformed.
    #[error("{path:?} is not a token file: {cause}")]
    TokenFile { path: PathBuf, cause: TokenError },
    /// A token was given where the path of a token file belongs.
    #[error("give the path of a file that holds the token, and not the token itself")]
    TokenAsFile,
    /// A name server's address is malformed, or its name has none.
    #[error("cannot find the name server {server:?}: {cause}")]
    NamesAddress { server: String, cause: io::Error },
    /// None of the name servers answered.
    #[error("no name server answered {asked}")]
    NamesSilent { asked: String },
    /// The name servers on the local network could be anybody's.
    #[error(
        "no name server on the local network has the world's token; to take the word of one \
         without it, give its HOST:PORT"
    )]
    NamesUntrusted,
    /// A name server was given no way to be asked.
    #[error("a name server without multicast needs an address to listen at")]
    NamesUnreachable,
    /// A name server's list broke off.
    #[error("a name server's list of worlds broke off, or has no end")]
    ListIncomplete,
    /// An entry for a name server is malformed.
    #[error(transparent)]
    Entry(#[from] EntryError),
    /// A name server's file is malformed.
    #[error("{path:?} is not a list of worlds: {cause}")]
    EntryFile { path: PathBuf, cause: EntryFileError },
    /// A world cannot be announced without its token.
    #[error("the ticket has no token for the world {0:?}; get a new one from `dive invite`")]
    NoToken(String),
    /// A gateway cannot be followed.
    #[error(transparent)]
    Gateway(#[from] GatewayError),
    /// A URL is malformed.
    #[error(transparent)]
    Url(#[from] dive_core::UrlError),
    /// A URL was given to a build without the `sites` feature.
    #[error("this build has no TLS, and so cannot call a site")]
    NoSites,
    /// A site could not be entered, or will not give this host the world's new key.
    #[cfg(feature = "sites")]
    #[error("{}{site}: {cause}", dive_core::Url::SCHEME)]
    Site { site: String, cause: crate::SiteError },
    /// A path leads through too many sites.
    #[error("the path leads through more than {0} sites; the links may form a cycle")]
    TooManySites(usize),
    /// A certificate or a private key cannot be used or made.
    #[error("{path:?}: {cause}")]
    Certificate { path: PathBuf, cause: String },
    /// The record of changed keys is missing or damaged.
    #[error(
        "{0:?} is missing or damaged; restore it, since without it every world would go back to \
         its first key, which members that were shut out still have"
    )]
    CorruptKeyChanges(PathBuf),
    /// The peer missed a change of key, and went on hearing others under the old one.
    #[error(
        "the world's key was changed while this peer was out of touch, so it may hold writes of \
         a member that was shut out; enter the world anew"
    )]
    KeyChangedMeanwhile,
    /// A member has said that the world's key was changed, and the ticket names no site to ask.
    #[error(
        "a member says that the world's key was changed, so this ticket is void; get a new one \
         from the world's owner"
    )]
    KeyRetired,
    /// A file could not be read or written.
    #[error("cannot {action} {path:?}: {cause}")]
    File { action: &'static str, path: PathBuf, cause: io::Error },
    /// Some other system call failed.
    #[error("cannot {action}: {cause}")]
    Io { action: &'static str, cause: io::Error },
}

impl Error {
    pub(crate) fn io(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, cause }
    }

    pub(crate) fn file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { action, path: path.to_owned(), cause }
    }
}

fn list(interfaces: &[String]) -> String {
    match interfaces {
        [] => "none".into(),
        _ => interfaces.join(", "),
    }
}
