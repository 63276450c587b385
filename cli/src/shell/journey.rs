//! The shell's way through gateways, and the worlds that it has stayed in meanwhile.

use std::mem::replace;
use std::sync::mpsc::{self, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use dive_std::{Following, Gateway, GatewayError, Ticket, Waker, invite};

use crate::output::note;
use crate::session::Session;
use crate::signals;
use crate::verbs::{Cursor, Verb};

pub(super) const FOLLOW: &str = "follow PATH [--stay] [--open] [--empty] [@FILE]";

/// A world that the shell has stayed in. A thread keeps its peer running.
struct Stay {
    cursor: Cursor,
    /// Hanging up, and then waking the peer, ends the thread.
    line: Sender<()>,
    waker: Waker,
    thread: JoinHandle<Session>,
}

impl Stay {
    fn begin(mut session: Session, cursor: Cursor) -> Self {
        let ((line, listener), waker) = (mpsc::channel(), session.host.waker());
        let thread = thread::spawn(move || {
            while listener.try_recv() == Err(TryRecvError::Empty) {
                match session.poll(Duration::MAX) {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) => {
                        note(format_args!("dive: in a world that was stayed in: {error:#}"));
                        let _ = listener.recv_timeout(Duration::from_secs(1));
                    }
                }
            }
            session
        });
        Self { cursor, line, waker, thread }
    }

    fn end(self) -> (Session, Cursor) {
        drop(self.line);
        self.waker.wake();
        (self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), self.cursor)
    }
}

#[derive(Default)]
pub(super) struct Journey {
    stays: Vec<Stay>,
    /// Those of the worlds that the shell has been in, so that a gateway can lead back to one.
    tickets: Vec<Ticket>,
}

impl Journey {
    /// Runs `follow`. If that fails, the shell is where it was.
    pub(super) fn follow(
        &mut self,
        words: &[String],
        (session, cursor): (&mut Session, &mut Cursor),
    ) -> Result<()> {
        let (mut following, mut stays, mut operands) = (Following::default(), false, Vec::new());
        for word in words {
            match word.as_str() {
                "--stay" => stays = true,
                "--open" => following.allow_open = true,
                "--empty" => following.allow_empty = true,
                operand => operands.push(operand),
            }
        }
        let is_ticket = |word: &str| word.starts_with('@') || word.starts_with(Ticket::PREFIX);
        let path = match operands[..] {
            [path] if !path.is_empty() && !path.starts_with(Ticket::PREFIX) => path,
            [path, ticket] if !path.is_empty() && is_ticket(ticket) => {
                following.ticket = Some(invite(ticket)?);
                path
            }
            _ => bail!("usage: {FOLLOW}"),
        };
        let entity = cursor.find(session.host.world(), path)?;
        let gateway = Gateway::of(entity).with_context(|| format!("cannot follow {path}"))?;

        let here = session.host.peer().ticket().clone();
        if following.ticket.is_some() || !gateway.fits(&here) {
            let known = self.tickets.iter().rfind(|&ticket| gateway.fits(ticket));
            following.ticket = following.ticket.or(known.cloned());
            let crossed = self.cross(&gateway, &following, stays, (session, cursor));
            crossed.with_context(|| format!("cannot follow {path}"))?;
            self.tickets.push(here);
        }
        let at = format!("/{}", gateway.at.as_deref().unwrap_or_default().trim_start_matches('/'));
        if cursor.run(Verb::Enter(&at), &mut session.host).is_err() {
            note(format_args!("dive: the gateway leads to {at}, which is not in view"));
        }
        Ok(())
    }

    /// Runs `back`: leaves this world for the one that was last stayed in.
    pub(super) fn back(&mut self, (session, cursor): (&mut Session, &mut Cursor)) -> Result<()> {
        ensure!(!self.stays.is_empty(), "no world was stayed in; follow --stay does that");
        session.flush().context("leaving would lose what was written here")?;
        let (earlier, place) = self.stays.pop().expect("it is not empty").end();
        *cursor = place;
        self.tickets.push(session.host.peer().ticket().clone());
        leave(replace(session, earlier));
        Ok(())
    }

    /// Leaves every world that was stayed in, and fails if any one's last writes reached nobody.
    pub(super) fn end(self) -> Result<()> {
        Vec::from_iter(self.stays.into_iter().map(|stay| stay.end().0.leave()))
            .into_iter()
            .collect()
    }

    fn cross(
        &mut self,
        gateway: &Gateway,
        following: &Following,
        stays: bool,
        (session, cursor): (&mut Session, &mut Cursor),
    ) -> Result<()> {
        use dive_std::Error::{Gateway as Refused, NobodyAnswered};
        if !stays {
            session.flush().context("leaving would lose what was written here, so use --stay")?;
        }
        let host = match session.host.follow_while(gateway, following, || !signals::should_stop()) {
            Err(error @ Refused(GatewayError::Open)) => bail!("{error}; add --open to go there"),
            Err(NobodyAnswered(silence)) => {
                bail!("{silence}; give its ticket as @FILE, or start it with --empty")
            }
            Err(_) if signals::should_stop() => bail!("interrupted"),
            entered => entered?,
        };
        let ticket = host.peer().ticket();
        let kind = if ticket.key().is_some() { "world" } else { "the open world" };
        note(format_args!("dive: now in {kind} {:?}", ticket.name()));
        let mut second = Session::new(host);
        second.assurance = session.assurance;
        crate::identity::assume_any(&mut second.host);
        second.host.messenger().set_listening(true);
        let (first, place) = (replace(session, second), std::mem::take(cursor));
        match stays {
            true => self.stays.push(Stay::begin(first, place)),
            false => leave(first),
        }
        Ok(())
    }
}

/// Its writes are safe already, and the shell is elsewhere by now.
fn leave(session: Session) {
    if let Err(error) = session.leave() {
        note(format_args!("dive: {error:#}"));
    }
}
