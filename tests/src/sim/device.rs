//! A tracker on a board whose counter wraps.

use dive_core::{
    Address, Destination, Duration, Instant, Mailbox, TRACKER_DATAGRAM, Tracker, Transmit, Uplink,
};

use super::{Clock, Host, Sim, address};

/// The trackers of the simulation, with room to spare.
pub type SimTracker = Tracker<'static, 24, 24>;

/// A board's counter counts microseconds, and so wraps every 72 minutes.
pub const TICKS_PER_SECOND: u32 = 1_000_000;

pub(super) struct Device {
    pub(super) tracker: SimTracker,
    /// With the address of its proxy.
    pub(super) uplink: Option<(Uplink, Address)>,
    pub(super) mailbox: Option<Mailbox>,
    pub(super) clock: Clock,
    pub(super) wake_at: Instant,
}

impl Device {
    pub(super) fn ticks(&self, now: Instant) -> u32 {
        self.clock.reading(now).as_micros() as u32
    }

    pub(super) fn receive(&mut self, now: Instant, from: Address, datagram: &mut [u8]) {
        let (ticks, tracker) = (self.ticks(now), &mut self.tracker);
        match (&mut self.uplink, &mut self.mailbox) {
            (Some((uplink, _)), Some(mailbox)) => {
                mailbox.receive_via(uplink, tracker, ticks, datagram)
            }
            (Some((uplink, _)), None) => uplink.receive(tracker, ticks, datagram),
            (None, Some(mailbox)) => mailbox.receive(tracker, ticks, from, datagram),
            (None, None) => tracker.receive(ticks, from, datagram),
        }
    }

    fn transmit(&mut self, ticks: u32, buffer: &mut [u8; TRACKER_DATAGRAM]) -> Option<Transmit> {
        let tracker = &mut self.tracker;
        let (len, proxy) = match (&mut self.uplink, &mut self.mailbox) {
            (Some((uplink, at)), Some(mailbox)) => {
                (mailbox.transmit_via(uplink, tracker, ticks, buffer)?, *at)
            }
            (Some((uplink, at)), None) => (uplink.transmit(tracker, ticks, buffer)?, *at),
            (None, Some(mailbox)) => return mailbox.transmit(tracker, ticks, buffer),
            (None, None) => return tracker.transmit(ticks, buffer),
        };
        Some(Transmit { to: Destination::Peer(proxy), len })
    }

    /// Takes all that the tracker has to send, and says when it wants to be called again.
    pub(super) fn serve(&mut self, now: Instant) -> (Vec<(Destination, Vec<u8>)>, Instant) {
        let (mut outgoing, mut buffer) = (Vec::new(), [0; TRACKER_DATAGRAM]);
        while let Some(transmit) = self.transmit(self.ticks(now), &mut buffer) {
            outgoing.push((transmit.to, buffer[..transmit.len].to_vec()));
            assert!(outgoing.len() < 1_000, "a tracker transmits without end");
        }
        let ticks = match (&self.uplink, &self.mailbox) {
            (Some((uplink, _)), Some(mailbox)) => mailbox.wait_via(uplink, &self.tracker),
            (Some((uplink, _)), None) => uplink.wait(&self.tracker),
            (None, Some(mailbox)) => mailbox.wait(&self.tracker),
            (None, None) => self.tracker.wait(),
        };
        let wait = Duration::from_micros(ticks.into());
        assert!(wait > Duration::ZERO, "a tracker has nothing to send and would spin");
        (outgoing, now + self.clock.time_to_tick(wait))
    }
}

impl Sim {
    /// Starts a tracker, which has no entities yet.
    pub fn start_tracker(&mut self, clock: Clock) -> Host {
        let (mut tracker, seed) = (SimTracker::new(), self.seed());
        tracker.join(&self.config.ticket, seed, TICKS_PER_SECOND).expect("a valid rate");
        let device =
            Device { tracker, uplink: None, mailbox: None, clock, wake_at: Instant::NEVER };
        self.devices.insert(self.nodes.len(), Box::new(device));
        self.nodes.push(None);
        self.nodes.len() - 1
    }

    /// A running tracker and its counter's reading, for a call after which it will transmit.
    pub fn tracker(&mut self, host: Host) -> (&mut SimTracker, u32) {
        self.wake(host, self.now);
        let device = self.devices.get_mut(&host).expect("a running tracker");
        let ticks = device.ticks(self.now);
        (&mut device.tracker, ticks)
    }

    /// Has a tracker use a proxy, and no multicast.
    pub fn give_uplink(&mut self, host: Host, proxy: Host) {
        let device = self.devices.get_mut(&host).expect("a running tracker");
        let uplink = Uplink::new(&device.tracker, self.config.ticket.token());
        device.uplink = Some((uplink.expect("it has joined"), address(proxy)));
    }

    /// A tracker's mailbox, which it has from the first call on.
    pub fn mailbox(&mut self, host: Host) -> &mut Mailbox {
        self.wake(host, self.now);
        self.devices.get_mut(&host).expect("a running tracker").mailbox.get_or_insert_default()
    }

    /// Gives each of two trackers the other's number, and so its address.
    pub fn swap_addresses(&mut self, a: Host, b: Host) {
        let devices = [b, a].map(|host| self.devices.remove(&host).expect("a running tracker"));
        for (host, mut device) in [a, b].into_iter().zip(devices) {
            device.wake_at = Instant::NEVER;
            self.devices.insert(host, device);
            self.wake(host, self.now);
        }
    }
}
