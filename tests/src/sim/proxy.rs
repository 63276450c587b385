//! Proxies in the simulation.

use std::rc::Rc;

use dive_core::proxy::{Proxy, ProxyConfig};
use dive_core::{Instant, MAX_DATAGRAM};

use super::{Host, Sim};

pub(super) struct ProxyNode {
    pub(super) proxy: Proxy,
    pub(super) wake_at: Instant,
}

impl Sim {
    /// Starts a proxy.
    pub fn start_proxy(&mut self, config: ProxyConfig) -> Host {
        self.nodes.push(None);
        self.restart_proxy(self.nodes.len() - 1, config);
        self.nodes.len() - 1
    }

    /// Starts a proxy at the address of an earlier one.
    pub fn restart_proxy(&mut self, host: Host, config: ProxyConfig) {
        self.crash(host);
        let proxy = Proxy::new(config, self.seed(), self.now).expect("a valid config");
        self.proxies.insert(host, Box::new(ProxyNode { proxy, wake_at: Instant::NEVER }));
        self.wake(host, self.now);
    }

    /// A running proxy.
    pub fn proxy(&self, host: Host) -> &Proxy {
        &self.proxies[&host].proxy
    }

    /// A running proxy, for a call after which it will transmit.
    pub fn call_proxy(&mut self, host: Host) -> &mut Proxy {
        self.wake(host, self.now);
        &mut self.proxies.get_mut(&host).expect("a running proxy").proxy
    }

    pub(super) fn serve_proxy(&mut self, host: Host) {
        let proxy = &mut self.proxies.get_mut(&host).expect("a running proxy").proxy;
        let (mut outgoing, mut buffer) = (Vec::new(), [0; MAX_DATAGRAM]);
        if proxy.deadline() <= self.now {
            while let Some((route, len)) = proxy.transmit(self.now, &mut buffer) {
                outgoing.push((route, Rc::from(&buffer[..len])));
                assert!(outgoing.len() < 100_000, "proxy {host} transmits without end");
            }
        }
        let deadline = proxy.deadline();
        assert!(deadline > self.now, "proxy {host} has nothing to send and would spin");
        while let Some((channel, join)) = proxy.next_subscription() {
            let listeners = self.listeners.entry(channel).or_default();
            assert_eq!(listeners.remove(&host).is_none(), join);
            listeners.extend(join.then_some((host, 1)));
        }
        self.wake(host, deadline);
        outgoing.into_iter().for_each(|(route, bytes)| self.route(host, route, bytes));
    }
}
