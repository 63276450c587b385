//! The ways that a host takes to its world: multicast, proxies and a site.

use dive_core::{Config, GroupId};

use super::keys::KeySource;
use crate::names::locate;
use crate::net::{Network, Wide};
use crate::reactor::Reactor;
use crate::{Entry, Error, Options};

/// Opens them all, and puts into `config` what the peer has to know of them.
pub(super) fn open(
    config: &mut Config,
    options: &Options,
    reactor: &Reactor,
) -> Result<(Network, KeySource), Error> {
    let mut wide = Wide::default();
    wide.add_any(reactor, &options.via)?;
    let mut missing = None;
    if options.via.is_empty() && options.relay.is_none() {
        let found =
            (!options.names.is_empty()).then(|| locate(&config.ticket, options)).transpose()?;
        let reported = found.iter().flatten().flat_map(Entry::proxies);
        let reported = reported.filter(|&new| config.ticket.proxies().all(|p| p != new));
        let proxies = config.ticket.proxies().chain(reported);
        // A name that is unknown here must not keep a peer from the rest of its ways.
        missing = proxies.filter_map(|p| wide.add(reactor, p).err()).last();
    }
    let keys = KeySource::start((config, options), (&mut wide, reactor))?;
    config.proxies = wide.addresses().collect();
    config.multicast &= options.via.is_empty();
    if let Some(error) = missing.filter(|_| !config.multicast && config.proxies.is_empty()) {
        return Err(error);
    }
    let island = config.multicast.then(|| config.ticket.channel(GroupId::WORLD));
    let network = Network::open(reactor, island, wide, options)?.capturing(options)?;
    Ok((network, keys))
}
