//! From what a user calls a world to its ticket.

use std::path::Path;

use dive_core::Ticket;

use crate::user_key::read_secret;
use crate::{Error, UserKey};

/// The ticket for `world`, which is a name, a ticket, or `@FILE` for a ticket in a file.
///
/// A name means this user's sealed world, for which the user key is read or made; with `open`
/// it means the open world. A ticket speaks for itself, and `open` must not contradict it.
pub fn resolve_world(world: &str, open: bool) -> Result<Ticket, Error> {
    let ticket = match world.strip_prefix('@') {
        // An error about that path would print the key.
        Some(path) if path.starts_with(Ticket::PREFIX) => return Err(Error::TicketAsFile),
        Some(path) => read_ticket(Path::new(path))?,
        None if world.trim_ascii_start().starts_with(Ticket::PREFIX) => world.parse()?,
        None => {
            // This comes first so that a bad name leaves no new user key behind.
            let unsealed = Ticket::open(world)?;
            match open {
                true => unsealed,
                false => Ticket::sealed(world, UserKey::load()?.world_key(world))?,
            }
        }
    };
    if open && ticket.key().is_some() {
        return Err(Error::TicketIsSealed(ticket.name().to_owned()));
    }
    Ok(ticket)
}

fn read_ticket(path: &Path) -> Result<Ticket, Error> {
    let text = read_secret(path).map_err(Error::file("read the ticket", path))?;
    let ticket = String::from_utf8_lossy(&text).parse();
    ticket.map_err(|cause| Error::TicketFile { path: path.to_owned(), cause })
}
