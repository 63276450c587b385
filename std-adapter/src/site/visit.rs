//! Following a path through links into other sites' worlds.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dive_core::{Config, Entity, EntityId, PathError, Status, Url};

use super::call::check_chosen;
use super::ticket_from;
use crate::host::JOIN_STALL;
use crate::site_name::site_of;
use crate::{Error, Host, Options};

/// Links between sites may form a cycle.
const MAX_SITES: usize = 8;
/// The longest that one site may take to give its world.
const CATCH_UP_TIME: Duration = Duration::from_secs(60);

/// A URL, and the steps that follow it.
type Onward = (String, String);

impl Host {
    /// If `path` is a URL, or leads from the entity `from` through a link to one, this enters the
    /// world there as a visitor. It returns that second host, and what the path comes to in its
    /// world. A path that stays in this world, whether or not it leads anywhere, gives `None`.
    ///
    /// The visitor calls only that site, and shows only what the user keeps for that site. A link
    /// to a site for which they keep nothing is an error, and contacts nobody. This
    /// host keeps running meanwhile, and no failure affects it.
    pub fn visit(&mut self, from: EntityId, path: &str) -> Result<Option<(Host, String)>, Error> {
        self.visit_while(from, path, || true)
    }

    /// Like [`visit`](Self::visit), but gives up once `goes_on` says no.
    pub fn visit_while(
        &mut self,
        from: EntityId,
        path: &str,
        goes_on: impl FnMut() -> bool,
    ) -> Result<Option<(Host, String)>, Error> {
        let first = match Url::parse(path) {
            Err(dive_core::UrlError::Scheme) => {
                let from = if path.starts_with('/') { EntityId::ROOT } else { from };
                self.world().entity(from).and_then(|from| onward(from, path))
            }
            url => Some((url?.as_str().into(), String::new())),
        };
        let Some(mut next) = first else { return Ok(None) };
        let (ours, wanted) = (self.settings().0.clone(), Arc::new(()));
        let is_wanted = Arc::downgrade(&wanted);
        let is_given = Url::parse(path).is_ok();
        let walk = move || {
            for crossed in 0..MAX_SITES {
                let url = Url::parse(&next.0)?;
                if crossed > 0 || !is_given {
                    check_chosen(url)?;
                }
                let host = enter(url, &ours, || is_wanted.strong_count() > 0)?;
                let steps = [url.path(), next.1].map(|steps| steps.trim_matches('/').to_owned());
                let path = format!("/{}", steps.join("/").trim_matches('/'));
                let Some(further) = onward(host.world().root(), &path) else {
                    return Ok(Some((host, path)));
                };
                host.abandon();
                next = further;
            }
            Err(Error::TooManySites(MAX_SITES))
        };
        self.run_beside(walk, goes_on)?
    }
}

fn onward(from: Entity<'_>, path: &str) -> Option<Onward> {
    match from.resolve(path) {
        // A property hides a link of its name.
        Err(PathError::Remote { url, rest }) if from.value_at(path).is_none() => {
            Some((url.as_str().into(), rest.into()))
        }
        _ => None,
    }
}

fn enter(url: Url<'_>, ours: &Config, goes_on: impl Fn() -> bool) -> Result<Host, Error> {
    // Only a user who is in an open world already is led into another.
    let mut config = Config::new(ticket_from(url, ours.ticket.key().is_none())?);
    config.visitor = true;
    (config.memory_budget, config.max_datagram) = (ours.memory_budget, ours.max_datagram);
    let (mut host, began) = (Host::start(config, Options::via(site_of(url)))?, Instant::now());
    let failure = loop {
        let may_wait = |limit| goes_on() && began.elapsed() < limit;
        match host.catch_up(Duration::from_millis(100)) {
            Ok(Status::First) => break host.diagnose().into(),
            Ok(_) => return Ok(host),
            Err(Error::CatchUpTimedOut) if may_wait(CATCH_UP_TIME) => {}
            Err(_) if host.status() == Status::Joining && may_wait(JOIN_STALL) => {}
            Err(error) => break error,
        }
    };
    host.abandon();
    Err(failure)
}
