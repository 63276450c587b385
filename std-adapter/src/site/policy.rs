//! Whom a site admits, and who gets the key.

use std::time::Duration;

use dive_core::Ticket;
use dive_core::proxy::Admission;

use super::certificates::SiteCredentials;
use super::message::{Message, Proof};
use super::stream::{End, Stream};
use super::{CertificateFault, SiteConfig, SiteError};
use crate::rekeying::{History, KeyWatch};
use crate::{Error, Subject, UserKey};

pub(super) struct Policy {
    pub(super) credentials: SiteCredentials,
    history: History,
    /// `None` for a world that is not the user's own by name.
    watch: Option<KeyWatch>,
    fallbacks: Vec<String>,
}

impl Policy {
    /// Only the user who changes a world's key knows who is shut out. So a site that was merely
    /// given a sealed world's ticket gives it to nobody.
    pub(super) fn new(ticket: &Ticket, config: &SiteConfig) -> Result<Self, Error> {
        let history = match ticket.is_by_name() && ticket.key().is_some() {
            true => UserKey::load()?.history(ticket.name())?,
            false => History::of(ticket.clone()),
        };
        let watch = ticket.is_by_name().then(KeyWatch::new).transpose()?;
        let takes_certificates = watch.is_some() || ticket.key().is_none();
        let credentials = SiteCredentials::read(&config.certificates, takes_certificates)?;
        let policy = Self { credentials, history, watch, fallbacks: config.fallbacks.clone() };
        // A client adds the site itself.
        policy.ticket_to_give()?.with_site("site:1")?;
        Ok(policy)
    }

    /// Whom the site's proxy admits: this world by its present token, and if it is the user's own,
    /// their other worlds and their links.
    pub(super) fn admission(&self) -> Result<Admission, Error> {
        let ticket = &self.history.ticket;
        let own = Admission::only_line_for(ticket);
        let own = own.ok_or_else(|| Error::NoToken(ticket.name().into()))?;
        let others = if self.watch.is_some() { UserKey::load()?.tokens() } else { String::new() };
        Ok(format!("{own}\n{others}").parse().expect("it writes what a proxy reads"))
    }

    /// A number that changes whenever [`admission`](Self::admission) may have.
    pub(super) fn revision(&self) -> u64 {
        self.watch.as_ref().map_or(0, KeyWatch::revision)
    }

    /// Says whether the key has changed.
    pub(super) fn follow_key(&mut self) -> bool {
        let changed = self.watch.as_mut().and_then(|watch| watch.look(&self.history.ticket));
        changed.map(|(history, _)| self.history = history).is_some()
    }

    /// The answer that admits a client, and the name in its certificate if it was by that.
    pub(super) fn judge(
        &self,
        stream: &Stream,
        (world, proof): (&str, Proof),
    ) -> Result<(Message, Option<String>), SiteError> {
        let History { ticket, shut_out, .. } = &self.history;
        if world != ticket.name() {
            return Err(SiteError::NoSuchWorld);
        }
        // A proof holds for one connection and one try, so the time that this takes tells nothing.
        let is_shown = |ticket: &Ticket| stream.prove(End::Client, ticket) == Ok(proof);
        let Some(chain @ [certificate, ..]) = stream.tls.peer_certificates() else {
            return match is_shown(ticket) {
                true => Ok((Message::Welcome { proof: stream.prove(End::Site, ticket)? }, None)),
                false if proof == Proof::default() => Err(SiteError::NoCredentials),
                false => Err(SiteError::WrongTicket),
            };
        };
        let (subject, name) = Subject::of(certificate).ok_or(SiteError::NoCredentials)?;
        if shut_out.contains(&subject) {
            return Err(SiteError::ClientCertificate(CertificateFault::ShutOut));
        } else if self.credentials.is_public(chain) {
            return Err(SiteError::ClientCertificate(CertificateFault::Public));
        }
        let (proof, retired_for) = match self.history.find_retired(is_shown) {
            Some((earlier, age)) => (stream.prove(End::Site, earlier)?, age),
            None => (Proof::default(), Duration::MAX),
        };
        let ticket = self.ticket_to_give().map_err(SiteError::protocol)?.into();
        Ok((Message::Ticket { proof, retired_for, ticket }, Some(name)))
    }

    fn ticket_to_give(&self) -> Result<Ticket, Error> {
        let mut fallbacks = self.fallbacks.iter().map(String::as_str);
        Ok(fallbacks.try_fold(self.history.ticket.clone(), Ticket::with_proxy)?)
    }
}
