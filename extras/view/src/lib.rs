//! Serves the browser viewer, and carries its datagrams.
//!
//! Each page is a peer of its own. Its WebSocket leads to a proxy: the one that a [`Host`] beside
//! it uses, or else one that is started on that host's island. The host also holds what pages write
//! after they have closed.
//!
//! ```no_run
//! use std::time::Duration;
//! use dive_std::{Host, Options, invite};
//! use dive_view::{Files, Viewer, with_token};
//!
//! let options = Options::default();
//! let mut viewer = Viewer::listen("127.0.0.1:0", Files::installed()?)?;
//! let mut host = Host::join(with_token(invite("lobby")?)?, options.clone())?;
//! viewer.open(&host, &options)?;
//! println!("{}", viewer.url());
//! loop {
//!     host.poll(Duration::from_secs(1))?;
//!     viewer.attend(&mut host)?;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod atlas;
mod berth;
mod error;
mod files;
mod guard;
mod http;
mod server;
mod tunnel;
mod worker;

use std::net::SocketAddr;

use dive_std::{Host, MasterToken, Options, Ticket};

use crate::berth::Keeper;
pub use crate::error::Error;
pub use crate::files::Files;
use crate::server::Server;

/// A web server for the viewer. It runs on threads of its own until dropped.
pub struct Viewer {
    server: Server,
    keeper: Option<Keeper>,
}

impl Viewer {
    /// Listens at `address`, a `HOST:PORT`, with a new secret. Pages wait until it is
    /// [opened](Self::open).
    pub fn listen(address: &str, files: Files) -> Result<Self, Error> {
        Ok(Self { server: Server::start(address, files)?, keeper: None })
    }

    /// Lets pages into the world of `host`, which was started with `options` and with a ticket from
    /// [`with_token`].
    pub fn open(&mut self, host: &Host, options: &Options) -> Result<(), Error> {
        let keeper = Keeper::new(host, options)?;
        self.server.atlas().open(keeper.berth(), options);
        self.keeper = Some(keeper);
        Ok(())
    }

    /// Follows the host to another proxy, and takes it through the gateways that users have chosen,
    /// which may block for seconds. Call it after each poll. It wakes the host when that is due.
    ///
    /// Once the host has a new key, this cuts off that world's pages and gives [`Error::KeyChanged`].
    pub fn attend(&mut self, host: &mut Host) -> Result<(), Error> {
        self.attend_while(host, || true)
    }

    /// Like [`attend`](Self::attend), but gives up a gateway as soon as `goes_on` says no.
    pub fn attend_while(
        &mut self,
        host: &mut Host,
        goes_on: impl FnMut() -> bool,
    ) -> Result<(), Error> {
        self.keeper.as_mut().map_or(Ok(()), |keeper| keeper.attend(host, goes_on))
    }

    /// The page's address. Whoever has it and can reach the server gets the world's key.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Where it listens, with the port that the system chose if it was given 0.
    pub fn local_address(&self) -> SocketAddr {
        self.server.address()
    }
}

/// The ticket, with a random token if it has none. A proxy serves an island only for peers that
/// show one.
pub fn with_token(ticket: Ticket) -> Result<Ticket, Error> {
    Ok(match ticket.token() {
        Some(_) => ticket,
        None => ticket.with_token_of(MasterToken::from_bytes(random()?)),
    })
}

fn random() -> Result<[u8; 16], Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| Error::io("get random bytes")(cause.into()))?;
    Ok(bytes)
}
