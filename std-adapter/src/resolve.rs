//! From what a user calls a world to its ticket, and from a token file to whom it admits.

use std::path::Path;

use dive_core::proxy::Admission;
use dive_core::{Ticket, Url, UrlError};

use crate::bounded::{read_at_most, read_secret};
#[cfg(feature = "sites")]
use crate::site::ticket_from;
use crate::{Error, UserKey};

/// Room for some 200,000 worlds.
const MAX_TOKEN_FILE: u64 = 16 << 20;

/// The ticket for `world`, which is a name, a ticket, `@FILE` for a ticket in a file, or a URL.
///
/// A name means this user's sealed world, for which the user key is read or made. It cannot end in
/// `.ticket`.
///
/// A name also gets this user's token for proxies. A host that enters by name follows
/// [changes of the key](UserKey::change_world_key).
///
/// For a `vop://` URL it calls the site, which may take seconds. The URL's path plays no part.
pub fn invite(world: &str) -> Result<Ticket, Error> {
    resolve(world, false)
}

/// Like [`invite`], but a name means the open world, which anyone can read and write, and a sealed
/// world's ticket is refused. It does without a token if there can be no user key.
pub fn invite_open(world: &str) -> Result<Ticket, Error> {
    resolve(world, true)
}

fn resolve(world: &str, open: bool) -> Result<Ticket, Error> {
    let ticket = match world.strip_prefix('@') {
        None if Url::parse(world) != Err(UrlError::Scheme) => {
            ticket_from(Url::parse(world)?, open)?
        }
        // An error about that path would print the key.
        Some(path) if path.starts_with(Ticket::PREFIX) => return Err(Error::TicketAsFile),
        Some(path) => read_ticket(Path::new(path))?,
        None if world.trim_ascii_start().starts_with(Ticket::PREFIX) => world.parse()?,
        // Taken for a name, it would begin another world, where nobody ever comes.
        None if world.ends_with(".ticket") => return Err(Error::TicketFileAsName(world.into())),
        None => {
            // This comes first so that a bad name leaves no new user key behind.
            let unsealed = Ticket::open(world)?;
            match (UserKey::load(), open) {
                (Ok(key), true) => key.add_token(unsealed).by_name(),
                (Err(_), true) => unsealed,
                (key, false) => key?.ticket(world)?.by_name(),
            }
        }
    };
    if open && ticket.key().is_some() {
        return Err(Error::TicketIsSealed(ticket.name().to_owned()));
    }
    Ok(ticket)
}

/// Whom a proxy admits: the worlds of a token file, or without one, all of this user's.
pub fn resolve_admission(tokens: Option<&Path>) -> Result<Admission, Error> {
    let Some(path) = tokens else {
        return Ok(UserKey::load()?.tokens().parse().expect("it writes what a proxy reads"));
    };
    // An error about that path would print the secret.
    if path.to_string_lossy().starts_with("dive-token:") {
        return Err(Error::TokenAsFile);
    }
    let text = read_at_most(path, MAX_TOKEN_FILE).map_err(Error::file("read the tokens", path))?;
    let admission = String::from_utf8_lossy(&text).parse();
    admission.map_err(|cause| Error::TokenFile { path: path.to_owned(), cause })
}

#[cfg(not(feature = "sites"))]
fn ticket_from(_: Url<'_>, _: bool) -> Result<Ticket, Error> {
    Err(Error::NoSites)
}

fn read_ticket(path: &Path) -> Result<Ticket, Error> {
    let text = read_secret(path).map_err(Error::file("read the ticket", path))?;
    let ticket = String::from_utf8_lossy(&text).parse();
    ticket.map_err(|cause| Error::TicketFile { path: path.to_owned(), cause })
}
