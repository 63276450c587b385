//! Random grabs and messages, and what must hold of them.

use std::collections::{BTreeMap, BTreeSet};

use dive_core::{
    Delivery, Duration, EntityId, Error, Grab, Incarnation, Message, MessageId, Received,
};

use super::scribe::{allowed, entity};
use super::{Host, Sim, ms};

/// How far a clock may have been corrected backwards between a delivery and its reading.
const CLOCK_ERROR: Duration = ms(250);

struct Sent {
    host: Host,
    message: Message,
    said: bool,
    /// Whether it, or what it depends on, has a time, which takes it out of its sender's order.
    is_timed: bool,
    readers: BTreeSet<Host>,
}

#[derive(Default)]
pub(super) struct Gossip {
    sent: BTreeMap<MessageId, Sent>,
    /// The nonce of the last message without a time that each peer has had from each.
    latest: BTreeMap<(Host, Incarnation), u64>,
    /// What each peer has had last, and may answer.
    heard: BTreeMap<Host, Received>,
    /// The peers that have been read from, at some time.
    known: BTreeSet<Host>,
}

impl Gossip {
    /// Perhaps has `host` grab, release or send something.
    pub(super) fn step(&mut self, sim: &mut Sim, host: Host) {
        let choice = sim.random.below(100);
        if choice < 32 {
            let id = entity(sim, host);
            match choice {
                0..4 => _ = allowed(sim.edit(host).own(id)),
                4..12 => _ = sim.edit(host).release(id),
                _ => self.send(sim, host, id),
            }
        }
    }

    /// Checks that all who see an entity name one holder, and that every outcome is true.
    pub(super) fn judge(&mut self, sim: &mut Sim) -> Result<(), String> {
        self.read(sim)?;
        let hosts = sim.hosts();
        for id in sim.world(hosts[hosts.len() - 1]).root().subtree().map(|entity| entity.id()) {
            let grab = |host| Some(sim.world(host).entity(id)?.grab());
            let holder = hosts.iter().copied().find(|&host| grab(host) == Some(Grab::Mine));
            let expected = holder.map_or(Grab::Free, |h| Grab::Theirs(sim.peer(h).incarnation()));
            let differs = |&&host: &&Host| {
                Some(host) != holder && grab(host).is_some_and(|grab| grab != expected)
            };
            if let Some(&host) = hosts.iter().find(differs) {
                return Err(format!("{holder:?} holds {id}, and peer {host} has {:?}", grab(host)));
            }
        }
        // A peer that has gone may have confirmed a message that it had no time to read.
        let all_read = self.known.iter().all(|host| hosts.contains(host));
        for (id, sent) in self.sent.iter().filter(|(_, sent)| hosts.contains(&sent.host)) {
            let outcome = sim.peer(sent.host).mailroom().delivery(id.nonce);
            let is_true = match outcome {
                Delivery::Pending | Delivery::Unknown => false,
                Delivery::Delivered => !sent.readers.is_empty() || sent.is_timed && !all_read,
                Delivery::TimedOut => true,
                _ => sent.readers.is_empty(),
            };
            if !is_true {
                return Err(format!("{id:?} is {outcome:?}, and was read by {:?}", sent.readers));
            }
        }
        Ok(())
    }

    /// Reads every peer's messages. To be called before any peer goes.
    pub(super) fn read(&mut self, sim: &mut Sim) -> Result<(), String> {
        let mut dependencies = Vec::new();
        for host in sim.hosts() {
            if self.known.insert(host) {
                sim.messenger(host).set_listening(host % 4 != 3);
            }
            while sim.peer(host).mailroom().has_messages() {
                let received = sim.messenger(host).next_message().ok_or("a message is missing")?;
                let id = received.id;
                dependencies.extend(received.message.dependency);
                self.check(sim, host, received)
                    .map_err(|why| format!("at peer {host}, {id:?} {why}"))?;
            }
        }
        // One that was sent may have gone to a peer that was read later in this round.
        let is_unread = |sent: &Sent| !sent.said && !sent.is_timed && sent.readers.is_empty();
        match dependencies.into_iter().find(|id| is_unread(&self.sent[id])) {
            Some(id) => Err(format!("{id:?} was overtaken by a message that depends on it")),
            None => Ok(()),
        }
    }

    fn check(&mut self, sim: &Sim, host: Host, received: Received) -> Result<(), &'static str> {
        let Received { id, said, ref message, .. } = received;
        let is_missing =
            |other: &Sent| other.said && other.host != host && !other.readers.contains(&host);
        if message.dependency.is_some_and(|dependency| is_missing(&self.sent[&dependency])) {
            return Err("came before what was said before it");
        }
        let sent = self.sent.get_mut(&id).ok_or("was never sent")?;
        sent.message.timeout = message.timeout;
        if (said, message) != (sent.said, &sent.message) {
            return Err("is not what was sent");
        } else if !sent.readers.insert(host) || !said && sent.readers.len() > 1 {
            return Err("came twice");
        } else if message
            .time
            .is_some_and(|time| Some(time - CLOCK_ERROR) > sim.peer(host).world_time())
        {
            return Err("came early");
        } else if !sent.is_timed && self.latest.insert((host, id.sender), id.nonce) > Some(id.nonce)
        {
            return Err("came out of order");
        }
        self.heard.insert(host, received);
        Ok(())
    }

    fn send(&mut self, sim: &mut Sim, host: Host, to: EntityId) {
        let (heard, now, random) =
            (self.heard.get(&host), sim.peer(host).world_time(), &mut sim.random);
        let question = heard.filter(|_| random.chance(0.3));
        let padding = vec![self.sent.len() as u8; random.pick(&[0, 0, 0, 500, 1_100, 9_000])];
        let mut message =
            question.map_or(Message::new(to, "m"), Received::reply).with("k", padding);
        let said = question.is_none() && random.chance(0.5);
        let own = self.sent.iter().rfind(|(_, sent)| sent.host == host).map(|(&id, _)| id);
        message.dependency = random.pick(&[None, None, None, own, heard.map(|heard| heard.id)]);
        message.time = now.filter(|_| random.chance(0.1)).map(|now| now + ms(700));
        message.timeout = ms(random.pick(&[300, 2_000, 5_000]));
        let inherits = message.dependency.is_some_and(|dependency| self.sent[&dependency].is_timed);
        let mut messenger = sim.messenger(host);
        let nonce = match if said { messenger.say(&message) } else { messenger.send(&message) } {
            Err(Error::Joining) => return,
            nonce => nonce.expect("a valid message"),
        };
        let (is_timed, readers) = (inherits || message.time.is_some(), BTreeSet::new());
        let id = MessageId { sender: sim.peer(host).incarnation(), nonce };
        self.sent.insert(id, Sent { host, message, said, is_timed, readers });
    }
}
