//! Entering a world, running verbs there, and leaving it.

mod far;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use dive_core::{FlushStatus, GroupId};
use dive_std::{Cause, Error, Host, Status};

use crate::arguments::{Assurance, Groups, WorldArgs};
use crate::identity;
use crate::output::note;
use crate::signals::{self, SIGNAL_DELAY};
use crate::troubles::{CHECK_EVERY, Troubles};
use crate::verbs::{Cursor, Reply, Syntax, Verb};

/// How long a flush waits for an answer.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// How long it waits for a store, which may have a large value to write, or be restarting.
const STORE_TIMEOUT: Duration = Duration::from_secs(10);
/// Looking for others ends by itself much sooner, unless nothing can be sent.
const JOIN_TIMEOUT: Duration = Duration::from_secs(10);

/// A peer that has caught up.
pub(crate) struct Session {
    pub(crate) host: Host,
    pub(crate) assurance: Assurance,
    /// Whether a link led here, so that nothing is to be signed.
    pub(crate) is_anonymous: bool,
    troubles: Troubles,
    /// The visit to another site that the last reply is from.
    far: Option<Box<Session>>,
}

impl Session {
    /// Enters as a peer that others can rely on, and prints the `ready` line. Gives `None` if a
    /// signal comes first.
    pub(crate) fn stay(world: &WorldArgs, groups: Groups) -> Result<Option<Self>> {
        Self::stay_as(world.start(groups, false)?)
    }

    /// Like [`stay`](Self::stay), for a host that has just started.
    pub(crate) fn stay_as(host: Host) -> Result<Option<Self>> {
        Self::stay_after(host, |_| Ok(String::new()))
    }

    /// Like [`stay_as`](Self::stay_as), but ready only after `prepare`, which ends that line.
    pub(crate) fn stay_after(
        mut host: Host,
        prepare: impl FnOnce(&mut Host) -> Result<String>,
    ) -> Result<Option<Self>> {
        let Some(status) = catch_up(&mut host)? else {
            return Ok(None);
        };
        let ending = prepare(&mut host)?;
        let silence = host.diagnose();
        if status == Status::First && silence.cause != Cause::EmptyWorld {
            note(format_args!("dive: {silence}"));
        }
        let name = host.peer().ticket().name();
        let way = match (host.interface(), host.proxy_address()) {
            (Some(interface), _) => format!("on {}", interface.name),
            (None, Some(proxy)) => format!("via {proxy}"),
            (None, None) => "on no interface".into(),
        };
        let address = host.local_address().map(|at| format!(" at {at}")).unwrap_or_default();
        let company = match status {
            Status::First if host.world().is_empty() => "alone so far".into(),
            Status::First => format!("alone so far; entities: {}", host.world().len()),
            _ => format!("entities: {}", host.world().len()),
        };
        note(format_args!("ready in world {name:?} {way}{address}; {company}{ending}"));
        Ok(Some(Self::new(host)))
    }

    /// Enters for a moment. What is written to a world with nobody in it would be lost, so that
    /// is an error.
    pub(crate) fn visit(world: &WorldArgs, groups: Groups) -> Result<Self> {
        let mut host = world.start(groups, true)?;
        let mut status = catch_up(&mut host)?;
        if status == Some(Status::First) {
            // A peer that was started just before this one has searched for as long, and serves now.
            host.abandon();
            host = world.start(groups, true)?;
            status = catch_up(&mut host)?;
        }
        ensure!(status.is_some(), "interrupted");
        ensure!(status != Some(Status::First), host.diagnose());
        Ok(Self::new(host))
    }

    pub(crate) fn new(host: Host) -> Self {
        let (troubles, assurance) = (Troubles::new(&host), Assurance::default());
        Self { host, assurance, is_anonymous: false, troubles, far: None }
    }

    /// Runs the peer until something changes, for `timeout` at most. False means that a signal
    /// has come.
    pub(crate) fn poll(&mut self, timeout: Duration) -> Result<bool> {
        self.end_visit();
        if !signals::should_stop() {
            self.host.poll(timeout.min(CHECK_EVERY))?;
            self.report_trouble();
        }
        Ok(!signals::should_stop())
    }

    /// Like [`run`](Self::run), but at another site if the verb's path leads there.
    pub(crate) fn run_anywhere(
        &mut self,
        (syntax, operands): (&Syntax, &[String]),
        verb: Verb<'_>,
        cursor: &mut Cursor,
    ) -> Result<Reply<'_>> {
        self.end_visit();
        let Some((far, operands)) = far::visit(self, (syntax, operands), cursor)? else {
            return self.run(verb, cursor);
        };
        let (far, verb) = (self.far.insert(far.into()), Verb::new(syntax, &operands)?);
        let place = format!("in world {:?}", far.host.peer().ticket().name());
        if !verb.writes() {
            return far.run(verb, &mut Cursor::default()).context(place);
        }
        let written = far.run(verb, &mut Cursor::default()).map(drop);
        written.and_then(|()| far.flush()).map(|()| Reply::Done).context(place)
    }

    /// What it wrote has been flushed.
    fn end_visit(&mut self) {
        self.far.take().into_iter().for_each(|far| far.host.abandon());
    }

    /// Runs a verb, and waits for whatever it promises.
    pub(crate) fn run(&mut self, verb: Verb<'_>, cursor: &mut Cursor) -> Result<Reply<'_>> {
        match verb {
            _ if self.is_anonymous => {}
            Verb::Guard { .. } => identity::assume(&mut self.host)?,
            // Where no key can be kept, a message goes unsigned.
            Verb::Post { .. } | Verb::Answer(_) => drop(identity::assume(&mut self.host)),
            _ => {}
        }
        if !verb.waits() {
            return cursor.run(verb, &mut self.host);
        }
        cursor.run(verb.clone(), &mut self.host)?;
        ensure!(catch_up(&mut self.host)?.is_some(), "interrupted");
        match verb {
            Verb::Sync { stored } if stored || self.assurance.stored => {
                self.host.flush_to_store(STORE_TIMEOUT)?
            }
            // Being alone is no error.
            Verb::Sync { .. } => drop(self.host.sync(FLUSH_TIMEOUT)?),
            Verb::Join(name) | Verb::Group { name, .. } => {
                let status = self.host.peer().group_status(GroupId::named(name));
                ensure!(status != Some(Status::Incomplete), Error::Incomplete);
            }
            _ => {}
        }
        Ok(Reply::Done)
    }

    /// Fails if this peer has writes that reach nobody, or no store if that was asked for.
    pub(crate) fn flush(&mut self) -> Result<()> {
        match self.assurance.stored {
            true => Ok(self.host.flush_to_store(STORE_TIMEOUT)?),
            false => Ok(self.host.flush(FLUSH_TIMEOUT)?),
        }
    }

    /// Flushes and leaves. It fails if the last writes reached nobody.
    pub(crate) fn leave(mut self) -> Result<()> {
        self.troubles.report_capture(&self.host);
        if self.assurance.stored {
            self.host.flush_to_store(STORE_TIMEOUT)?;
        }
        if self.host.leave_within(FLUSH_TIMEOUT)? == FlushStatus::Stranded {
            note("dive: nobody took over what this peer held for others, so that may end with it");
        }
        Ok(())
    }

    pub(crate) fn report_trouble(&mut self) {
        self.troubles.report(&self.host);
    }
}

/// Waits for every group in view, however large. Gives `None` if a signal comes first.
pub(crate) fn catch_up(host: &mut Host) -> Result<Option<Status>> {
    let start = Instant::now();
    while !signals::should_stop() {
        match host.catch_up(SIGNAL_DELAY) {
            Err(Error::CatchUpTimedOut) => {}
            Err(
                failure @ (Error::Store { .. }
                | Error::Site { .. }
                | Error::KeyChangedMeanwhile
                | Error::KeyRetired),
            ) => return Err(failure.into()),
            Err(_) if host.status() == Status::Joining && start.elapsed() < JOIN_TIMEOUT => {}
            outcome => return Ok(Some(outcome?)),
        }
    }
    Ok(None)
}
