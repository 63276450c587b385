//! Watching a peer's traffic and its neighbours. Neither costs anything until it is asked for.

use alloc::boxed::Box;

use super::Peer;
use super::census::{Census, Neighbour};
use super::proxies::Proxies;
use crate::meter::{Meter, Reading};
use crate::replication::Groups;
use crate::transport::{Source, Transport};
use crate::wire::{Answer, Class, Header, Reader};
use crate::{DropReason, GroupId, Instant};

#[derive(Default)]
pub(super) struct Diagnosis {
    pub(super) meter: Option<Box<Meter>>,
    /// `None` until the roll is first called.
    census: Option<Box<Census>>,
}

impl Peer {
    /// Starts or stops counting what the peer accepts, by class, group and sender.
    pub fn set_metering(&mut self, now: Instant, on: bool) {
        self.diagnosis.meter =
            on.then(|| Meter::new(self.clock.elapsed_at(now), self.counters()).into());
    }

    /// What has been [counted](Self::set_metering) since the last reading. Its round trips come
    /// from [roll calls](Self::call_roll).
    pub fn read_meter(&mut self, now: Instant) -> Option<Reading> {
        Some(
            self.diagnosis.meter.as_mut()?.read(self.clock.elapsed_at(now), &self.replica.counters),
        )
    }

    /// Asks every peer of the world to answer, which finds the [neighbours](Self::neighbours) and
    /// the round trip to each. It is skipped if that would draw over 1,000 answers a second.
    pub fn call_roll(&mut self, now: Instant) {
        self.resume(now);
        self.diagnosis.census.get_or_insert_default().call_roll(&mut self.net);
    }

    /// Tests the paths to 16 of the neighbours: unicast, multicast each way, and the largest
    /// datagram. A verdict takes about ten rounds of this and of roll calls, 200 ms apart.
    pub fn probe_paths(&mut self, now: Instant) {
        self.resume(now);
        self.diagnosis.census.get_or_insert_default().probe_paths(&mut self.net);
    }

    /// The peers that have been heard lately, if the roll has been called, in order of incarnation.
    pub fn neighbours(&self) -> impl Iterator<Item = Neighbour> {
        self.diagnosis
            .census
            .iter()
            .flat_map(|census| census.neighbours(self.net.link.max_datagram()))
    }
}

impl Diagnosis {
    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.meter.is_some() || self.census.is_some()
    }

    /// Sees a datagram of `len` bytes that has been opened, and returns whether it was for the
    /// census alone.
    #[cold]
    pub(super) fn observe(
        &mut self,
        net: &mut Transport,
        (groups, proxies): (&Groups, &Proxies),
        (header, source): (&Header, &Source),
        (len, body): (usize, &[u8]),
    ) -> Result<bool, DropReason> {
        if let Some(meter) = &mut self.meter {
            meter.count(net.now, (header, source.address), len);
        }
        let (Some(census), GroupId::WORLD) = (&mut self.census, header.group) else {
            return Ok(false);
        };
        let heard = (source, !proxies.is_bypass(source.address));
        match header.class {
            Class::Hello | Class::Tick => {
                // It may then draw a probe for the time and another for the state, and no third.
                let is_spent = net.timekeeper.has_epoch() && groups.world().is_fetching();
                census.on_hello(net, heard, header.class, !is_spent);
                Ok(false)
            }
            Class::Answer => {
                let is_ours = census.on_answer(net, heard, Reader(body).take::<Answer>()?.nonce);
                if let (Some(meter), Some(took)) = (&mut self.meter, census.round_trip(source.peer))
                {
                    meter.set_round_trip((header.world, source.peer), took);
                }
                Ok(is_ours)
            }
            _ => Ok(false),
        }
    }
}
