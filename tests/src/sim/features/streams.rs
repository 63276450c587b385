//! Media. What arrives must be whole, asked for, and new.

use std::collections::{BTreeMap, BTreeSet};

use dive_core::{EntityId, Medium, RtpHeader, StreamFormat};

use super::Feature;
use crate::sim::scribe::{allowed, entity};
use crate::sim::{Host, Sim};

#[derive(Default)]
pub(super) struct Streams {
    /// By sequence number.
    sent: BTreeMap<u16, (EntityId, StreamFormat, Vec<u8>)>,
    asked: BTreeSet<(Host, Medium)>,
    heard: BTreeSet<(Host, u16)>,
}

impl Streams {
    fn send(&mut self, sim: &mut Sim, host: Host, medium: Medium) {
        let (id, sequence) = (entity(sim, host), self.sent.len() as u16);
        let format = match medium {
            Medium::Audio => StreamFormat::audio("opus", 48_000, 2),
            Medium::Video => StreamFormat::video("VP8"),
        };
        let len = sim.random.pick(&[0, 80, 1_200, 5_000]);
        let payload = Vec::from_iter((0..len).map(|at| (at % 251 + sequence) as u8));
        let header = RtpHeader { marker: false, sequence, timestamp: 0, ssrc: host as u32 };
        let (peer, now) = sim.call(host);
        if allowed(peer.streams(now).send(id, &format, header, &payload)).is_some() {
            self.sent.insert(sequence, (id, format, payload));
        }
    }

    fn read(&mut self, sim: &mut Sim, host: Host) -> Result<(), String> {
        let (peer, now) = sim.call(host);
        while let Some(packet) = peer.streams(now).next_packet() {
            let (sequence, medium) = (packet.header.sequence, packet.format.medium);
            if self.sent.get(&sequence) != Some(&(packet.entity, packet.format, packet.payload))
                || !self.asked.contains(&(host, medium))
                || !self.heard.insert((host, sequence))
            {
                return Err(format!(
                    "packet {sequence} is altered, unwanted or old at peer {host}"
                ));
            }
        }
        Ok(())
    }
}

impl Feature for Streams {
    fn step(&mut self, sim: &mut Sim, host: Host) -> Result<(), String> {
        let (medium, on) = (sim.random.pick(&Medium::ALL), sim.random.chance(0.8));
        match sim.random.below(100) {
            0..10 => {
                let (peer, now) = sim.call(host);
                peer.streams(now).listen(medium, on);
                self.asked.extend(on.then_some((host, medium)));
            }
            10..30 => self.send(sim, host, medium),
            _ => {}
        }
        self.read(sim, host)
    }

    fn judge(&mut self, sim: &mut Sim, _: Host) -> Result<(), String> {
        sim.hosts().into_iter().try_for_each(|host| self.read(sim, host))
    }
}
