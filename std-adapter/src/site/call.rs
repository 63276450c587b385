//! A client's call to a site, up to being admitted.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use dive_core::{Ticket, Url};
use rustls::ClientConnection;
use rustls::pki_types::ServerName;

use super::certificates::{client_config, is_trusted};
use super::message::{Message, Proof};
use super::stream::{End, Stream};
use super::{HANDSHAKE_TIME, SiteError};
use crate::Error;
use crate::following::saved_ticket;
use crate::net::callable;
use crate::reactor::Reactor;
use crate::site_name::site_of;

/// For looking up the name, and then for connecting to its addresses.
const CONNECT_TIME: Duration = Duration::from_secs(3);

/// A connection that a site has admitted.
pub(super) struct Admitted {
    pub(super) stream: Stream,
    /// The world's ticket, if it was by certificate.
    given: Option<Ticket>,
    /// For how long the one shown has been void, if the site has proved that it once had it.
    retired_for: Option<Duration>,
    /// A moment before the site answered.
    pub(super) asked: Instant,
}

impl Admitted {
    /// Brings the ticket that was shown up to date, and says for how long it had been void. A site
    /// that never had its key serves another world, and must not be given this one's replica.
    pub(super) fn renew(&self, shown: &mut Ticket) -> Result<Option<Duration>, SiteError> {
        match (&self.given, self.retired_for) {
            (None, _) => Ok(None),
            (Some(given), _) if given.key() == shown.key() => Ok(None),
            (Some(given), Some(age)) if shown.take_secrets(given) => Ok(Some(age)),
            _ => Err(SiteError::WrongTicket),
        }
    }
}

/// The ticket for a URL's world: from its site, or a saved one that names the site and is accepted.
pub(crate) fn ticket_from(url: Url<'_>, allow_open: bool) -> Result<Ticket, Error> {
    let (site, world) = (site_of(url), url.world());
    let saved = saved_for(url)?;
    let mut reactor = Reactor::new().map_err(Error::io("make a poller"))?;
    let given = call(&site, (&world, saved.as_ref()), &mut reactor)?.given;
    match given.or(saved) {
        Some(ticket) if ticket.key().is_some() || allow_open => Ok(ticket.with_site(&site)?),
        _ => Err(Error::Site { site, cause: SiteError::OpenWorld }),
    }
}

/// Refuses a link's site unless the user keeps something for it. Any member can write a link, to
/// any address that this machine reaches, and a real site would admit nobody else.
pub(super) fn check_chosen(url: Url<'_>) -> Result<(), Error> {
    let site = site_of(url);
    match is_trusted(&site) || saved_for(url)?.is_some() {
        true => Ok(()),
        false => Err(Error::Site { site, cause: SiteError::Unchosen }),
    }
}

fn saved_for(url: Url<'_>) -> Result<Option<Ticket>, Error> {
    let (site, world) = (site_of(url), url.world());
    saved_ticket(|ticket| {
        ticket.name() == world
            && ticket.site().is_some_and(|named| named.eq_ignore_ascii_case(&site))
    })
}

/// Shows `site` whatever certificate the user has for it, and a proof of `ticket`.
pub(super) fn call(
    site: &str,
    (world, ticket): (&str, Option<&Ticket>),
    reactor: &mut Reactor,
) -> Result<Admitted, Error> {
    let failed = |cause| Error::Site { site: site.into(), cause };
    let socket = connect(site).map_err(|error| failed(error.into()))?;
    let config = client_config(site)?;
    let host = site.rsplit_once(':').map_or(site, |(host, _)| host).trim_matches(['[', ']']);
    let greet = || {
        let name = ServerName::try_from(host.to_owned());
        let name = name.map_err(|_| SiteError::Unreachable("no certificate can name it".into()))?;
        let tls = ClientConnection::new(config.into(), name).map_err(SiteError::protocol)?;
        socket.set_nonblocking(true)?;
        let stream = Stream::new(mio::net::TcpStream::from_std(socket), tls.into(), (reactor, 0))?;
        ask(stream, (world, ticket), reactor)
    };
    greet().map_err(failed)
}

fn ask(
    mut stream: Stream,
    (world, ticket): (&str, Option<&Ticket>),
    reactor: &mut Reactor,
) -> Result<Admitted, SiteError> {
    let (until, mut asked) = (Instant::now() + HANDSHAKE_TIME, None);
    loop {
        let more = stream.fill();
        // Nothing is shown until the site's certificate has been verified.
        if asked.is_none() && more.is_ok() && !stream.tls.is_handshaking() {
            let proof = ticket.map_or(Ok(Proof::default()), |it| stream.prove(End::Client, it))?;
            asked = Some(Instant::now());
            stream.send(&Message::Hello { proof, world: world.into() })?;
        }
        let flushed = stream.flush();
        match (stream.next()?, asked, ticket) {
            (None, ..) => {}
            (Some(Message::Refusal(why)), ..) => return Err(why),
            (Some(Message::Welcome { proof }), Some(asked), Some(ticket))
                if proof == stream.prove(End::Site, ticket)? =>
            {
                return Ok(Admitted { stream, given: None, retired_for: None, asked });
            }
            (Some(Message::Ticket { proof, retired_for, ticket }), Some(asked), shown)
                if ticket.name() == world =>
            {
                let is_proved = shown.is_some_and(|it| stream.prove(End::Site, it) == Ok(proof));
                let retired_for = is_proved.then_some(retired_for);
                return Ok(Admitted { stream, given: Some(*ticket), retired_for, asked });
            }
            _ => return Err(SiteError::protocol("its answer does not fit the question")),
        }
        let (more, now) = (more?, Instant::now());
        flushed?;
        if now >= until {
            return Err(io::Error::from(ErrorKind::TimedOut).into());
        }
        reactor.wait(now, Some(if more { now } else { until }))?;
    }
}

fn connect(site: &str) -> io::Result<TcpStream> {
    let addresses = match site.parse::<SocketAddr>() {
        Ok(_) => callable(site)?,
        // The system's resolver has no time-out that a caller can choose.
        Err(_) => {
            let ((sender, found), name) = (mpsc::channel(), site.to_owned());
            let thread = thread::Builder::new().name("dive-look-up".into());
            thread.spawn(move || sender.send(callable(&name)))?;
            let late = |_| io::Error::other("looking up its name takes too long");
            found.recv_timeout(CONNECT_TIME).map_err(late)??
        }
    };
    let each = CONNECT_TIME / addresses.len() as u32;
    let first = TcpStream::connect_timeout(&addresses[0], each);
    addresses[1..].iter().fold(first, |so_far, to| {
        so_far.or_else(|error| TcpStream::connect_timeout(to, each).map_err(|_| error))
    })
}
