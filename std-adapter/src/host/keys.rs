//! How a host follows a change of its world's key: from the user's own file, or from its site.

use std::time::Duration;

use dive_core::{Config, Ticket, WorldKey};

#[cfg(feature = "sites")]
use super::Host;
use super::engine::Engine;
use crate::entropy::random;
use crate::net::Wide;
use crate::reactor::Reactor;
use crate::rekeying::{GRACE, KeyWatch};
#[cfg(feature = "sites")]
use crate::site::{Line, Word};
use crate::{Error, Options};

/// Where word of a new key would come from.
pub(super) enum KeySource {
    None,
    Own(KeyWatch),
    #[cfg(feature = "sites")]
    Site(Line),
    /// It came too late, and the host can only leave.
    Missed,
    /// A member has said that there is one, and nothing will bring it.
    Retired,
}

impl KeySource {
    /// For a ticket that names a site, this waits for the site's first answer.
    #[cfg_attr(not(feature = "sites"), expect(unused_variables))]
    pub(super) fn start(
        (config, options): (&mut Config, &Options),
        (wide, reactor): (&mut Wide, &Reactor),
    ) -> Result<Self, Error> {
        #[cfg(feature = "sites")]
        if let Some(site) = config.ticket.site().filter(|_| options.relay.is_none()) {
            let conduit = wide.add_conduit(reactor, &format!("{site} over TLS"));
            let line = Line::open(site.into(), &mut config.ticket, conduit, reactor.waker())?;
            return Ok(Self::Site(line));
        }
        let is_own = config.ticket.is_by_name() && config.ticket.key().is_some();
        Ok(if is_own { Self::Own(KeyWatch::new()?) } else { Self::None })
    }
}

#[cfg(feature = "sites")]
impl Host {
    /// Why this host has no TLS connection to the site that its ticket names, while it has none.
    /// It goes on by its other ways, and keeps calling.
    pub fn site_error(&self) -> Option<Error> {
        match &self.engine.keys {
            KeySource::Site(line) => line.trouble(),
            KeySource::Missed => Some(Error::KeyChangedMeanwhile),
            _ => None,
        }
    }

    /// Calls one more proxy, after all others, through the conduit that this returns.
    pub(crate) fn call_by_conduit(&mut self, name: &str) -> crate::Conduit {
        let conduit = self.engine.network.wide_mut().add_conduit(&self.engine.reactor, name);
        self.engine.peer.set_proxies(&Vec::from_iter(self.engine.network.wide().addresses()));
        conduit
    }
}

impl Engine {
    /// Comes before any datagram is read or sent, however long the host went unpolled.
    #[inline]
    pub(super) fn follow_key(&mut self) -> Result<(), Error> {
        match &mut self.keys {
            KeySource::None if self.peer.is_key_retired() => {
                self.keys = KeySource::Retired;
                self.drop_key().and(Err(Error::KeyRetired))
            }
            KeySource::None => Ok(()),
            KeySource::Own(watch) => match watch.look(self.peer.ticket()) {
                Some((history, retired_for)) => {
                    self.peer.retire_key(self.clock.read());
                    self.change_key(&history.ticket, retired_for)
                }
                None => Ok(()),
            },
            #[cfg(feature = "sites")]
            KeySource::Site(_) => self.follow_site(),
            KeySource::Missed => Err(Error::KeyChangedMeanwhile),
            KeySource::Retired => Err(Error::KeyRetired),
        }
    }

    #[cfg(feature = "sites")]
    fn follow_site(&mut self) -> Result<(), Error> {
        while let KeySource::Site(line) = &mut self.keys {
            match line.next_word()? {
                None => break,
                Some(Word::Key { ticket, retired_for, asked }) => {
                    self.change_key(&ticket, retired_for.saturating_add(asked.elapsed()))?;
                }
                Some(Word::Changing) => self.drop_key()?,
                Some(Word::End(cause)) => {
                    line.end(cause);
                    self.drop_key()?;
                }
            }
        }
        Ok(())
    }

    /// Carries the replica over, unless it may hold what was written under a key already void.
    #[cold]
    fn change_key(&mut self, ticket: &Ticket, retired_for: Duration) -> Result<(), Error> {
        let silence = self.peer.silence(self.clock.read()).map(Duration::from);
        #[cfg(feature = "store")]
        let silence = silence.or_else(|| Some(self.store.as_ref()?.age_of_loaded()));
        if silence.is_some_and(|silence| silence.saturating_add(GRACE) < retired_for) {
            self.keys = KeySource::Missed;
            return self.drop_key().and(Err(Error::KeyChangedMeanwhile));
        }
        self.peer.change_key(ticket);
        #[cfg(feature = "store")]
        if let Some(store) = &mut self.store {
            store.change_key(ticket)?;
        }
        Ok(())
    }

    /// Under a key that nobody has, it neither hears the old world nor tells it anything.
    fn drop_key(&mut self) -> Result<(), Error> {
        let key = random()?;
        self.peer
            .change_key(&Ticket::sealed(self.peer.ticket().name(), WorldKey::from_bytes(key))?);
        Ok(())
    }
}
