//! Following a gateway into another world.

use std::io::ErrorKind;
use std::panic::resume_unwind;
use std::thread;
use std::time::{Duration, Instant};

use dive_core::{Gateway, GatewayError, Status, Ticket};

use crate::bounded::read_at_most;
use crate::host::JOIN_STALL;
use crate::{Error, Host, UserKey, invite, invite_open};

/// The file of saved tickets, beside the user key.
const SAVED: &str = "tickets";
const MAX_SAVED: u64 = 4 << 20;
/// How long one of the two hosts runs before the other has its turn.
const TURN: Duration = Duration::from_millis(2);

/// What the user brings to a gateway, and agrees to. By default that is nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Following {
    /// The ticket to enter with, whatever the gateway says of sealing. Without one it is the last
    /// that [fits](Gateway::fits) in the file `tickets` in [`UserKey::directory`], or else the
    /// user's own for that name.
    pub ticket: Option<Ticket>,
    /// Whether the gateway may lead into an open world.
    pub allow_open: bool,
    /// Whether to start the world if nobody answers there, which may be for a wrong key.
    pub allow_empty: bool,
}

impl Following {
    /// The ticket for where `gateway` leads, for a peer that is in the world of `current`.
    pub fn ticket_for(&self, gateway: &Gateway, current: &Ticket) -> Result<Ticket, Error> {
        let ticket = match &self.ticket {
            Some(supplied) => supplied.clone(),
            // It leads within this world, whose token is not for proxies of the gateway's choosing.
            None if gateway.fits(current) => return Ok(current.clone()),
            None if gateway.is_open && !self.allow_open => return Err(GatewayError::Open.into()),
            None => match saved_ticket(|ticket| gateway.fits(ticket))? {
                Some(saved) => saved,
                None if gateway.is_open => invite_open(gateway.world())?,
                None => invite(gateway.world())?,
            },
        };
        Ok(gateway.route(ticket)?)
    }
}

impl Host {
    /// Enters the world that `gateway` leads to, as a second host with this one's settings, and
    /// waits until that has caught up. This host keeps running meanwhile, and is in its world
    /// afterwards whatever happens. To go for good, [`leave`](Self::leave) it.
    pub fn follow(&mut self, gateway: &Gateway, following: &Following) -> Result<Host, Error> {
        self.follow_while(gateway, following, || true)
    }

    /// Like [`follow`](Self::follow), but gives up once `goes_on` says no.
    pub fn follow_while(
        &mut self,
        gateway: &Gateway,
        following: &Following,
        mut goes_on: impl FnMut() -> bool,
    ) -> Result<Host, Error> {
        let (mut config, mut options) = self.settings().clone();
        config.ticket = following.ticket_for(gateway, self.peer().ticket())?;
        // A capture of its own would replace this host's.
        options.pcap = None;
        if !options.via.is_empty() {
            // Such a host has no multicast, and uses no ticket's proxies.
            options.via.retain(|ours| config.ticket.proxies().all(|theirs| theirs != ours));
            options.via.splice(..0, config.ticket.proxies().map(String::from));
        }
        let mut second = self.run_beside(|| Host::start(config, options), &mut goes_on)??;
        second.capture_with(self)?;
        let began = Instant::now();
        let failure = loop {
            match second.catch_up(TURN * 4) {
                Ok(Status::First) if !following.allow_empty => break second.diagnose().into(),
                Ok(_) => return Ok(second),
                Err(Error::CatchUpTimedOut) => {}
                Err(_) if second.status() == Status::Joining && began.elapsed() < JOIN_STALL => {}
                Err(error) => break error,
            }
            if let Err(error) = self.take_turn(&mut goes_on) {
                break error;
            }
        };
        second.abandon();
        Err(failure)
    }

    /// Keeps this host running during `work`, which may block for longer than a peer can be silent.
    pub(crate) fn run_beside<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
        mut goes_on: impl FnMut() -> bool,
    ) -> Result<T, Error> {
        let working = thread::Builder::new().spawn(work).map_err(Error::io("start a thread"))?;
        while !working.is_finished() {
            self.take_turn(&mut goes_on)?;
        }
        Ok(working.join().unwrap_or_else(|panic| resume_unwind(panic)))
    }

    fn take_turn(&mut self, mut goes_on: impl FnMut() -> bool) -> Result<(), Error> {
        self.run_until(TURN, |_| false)?;
        goes_on().then_some(()).ok_or(Error::CatchUpTimedOut)
    }
}

/// The last that `fits`, since a ticket from after a change of key is added later.
pub(crate) fn saved_ticket(fits: impl Fn(&Ticket) -> bool) -> Result<Option<Ticket>, Error> {
    let Ok(path) = UserKey::directory().map(|directory| directory.join(SAVED)) else {
        return Ok(None);
    };
    let text = match read_at_most(&path, MAX_SAVED) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.map_err(Error::file("read the saved tickets", &path))?,
    };
    let text = String::from_utf8_lossy(&text);
    let lines = text.split(['\n', '\r', '\u{feff}']).map(str::trim);
    let tickets = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::parse);
    let tickets: Result<Vec<Ticket>, _> = tickets.collect();
    let tickets = tickets.map_err(|cause| Error::TicketFile { path, cause })?;
    Ok(tickets.into_iter().rfind(fits))
}
