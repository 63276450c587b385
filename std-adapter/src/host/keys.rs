//! How a host follows a change of its world's key: from the user's own file, or from its site.

use dive_core::{Config, Ticket};

use super::Host;
use crate::net::Wide;
use crate::reactor::Reactor;
use crate::rekeying::KeyWatch;
#[cfg(feature = "sites")]
use crate::site::{Line, Word};
use crate::{Error, Options};

/// Where word of a new key would come from.
pub(super) enum KeySource {
    None,
    Own(KeyWatch),
    #[cfg(feature = "sites")]
    Site(Line),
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

impl Host {
    /// Why this host has no TLS connection to the site that its ticket names, while it has none.
    /// It goes on by its other ways, and keeps calling.
    #[cfg(feature = "sites")]
    pub fn site_error(&self) -> Option<Error> {
        if let KeySource::Site(line) = &self.keys { line.trouble() } else { None }
    }

    /// Calls one more proxy, after all others, through the conduit that this returns.
    #[cfg(feature = "sites")]
    pub(crate) fn call_by_conduit(&mut self, name: &str) -> crate::Conduit {
        let conduit = self.network.wide_mut().add_conduit(&self.reactor, name);
        self.peer.set_proxies(&Vec::from_iter(self.network.wide().addresses()));
        conduit
    }

    /// Comes before any datagram is read or sent, however long the host went unpolled.
    #[inline]
    pub(super) fn follow_key(&mut self) -> Result<(), Error> {
        match &mut self.keys {
            KeySource::None => Ok(()),
            KeySource::Own(watch) => {
                let history = watch.look(self.peer.ticket());
                history.map_or(Ok(()), |history| self.change_key(&history.ticket))
            }
            #[cfg(feature = "sites")]
            KeySource::Site(_) => self.follow_site(),
        }
    }

    #[cfg(feature = "sites")]
    fn follow_site(&mut self) -> Result<(), Error> {
        use std::time::Duration;

        use crate::{SiteError, rekeying::GRACE};

        while let KeySource::Site(line) = &mut self.keys {
            let silence = self.peer.silence(self.clock.read()).map_or(Duration::MAX, Into::into);
            let cause = match line.next_word()? {
                None => break,
                Some(Word::Key { ticket, retired_for, asked }) => {
                    let retired_for = retired_for.saturating_add(asked.elapsed());
                    if silence.saturating_add(GRACE) >= retired_for {
                        self.change_key(&ticket)?;
                        continue;
                    }
                    Some(SiteError::KeyChangedMeanwhile)
                }
                Some(Word::Changing) => None,
                Some(Word::End(cause)) => Some(cause),
            };
            cause.into_iter().for_each(|cause| line.end(cause));
            // Under a key that nobody has, it neither hears the old world nor tells it anything.
            let mut key = [0; 16];
            let drawn = getrandom::fill(&mut key).map_err(std::io::Error::from);
            drawn.map_err(Error::io("get random bytes"))?;
            let key = dive_core::WorldKey::from_bytes(key);
            self.peer.change_key(&Ticket::sealed(self.peer.ticket().name(), key)?);
        }
        Ok(())
    }

    #[cold]
    fn change_key(&mut self, ticket: &Ticket) -> Result<(), Error> {
        self.peer.change_key(ticket);
        #[cfg(feature = "store")]
        if let Some(store) = &mut self.store {
            store.change_key(ticket)?;
        }
        Ok(())
    }
}
