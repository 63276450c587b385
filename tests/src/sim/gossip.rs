//! Random grabs and messages, and what must hold of them.

use std::collections::{BTreeMap, BTreeSet};

use dive_core::{
    Delivery, Entity, EntityId, Error, Grab, Identity, Incarnation, Message, MessageId, Received,
    WorldTime,
};

use super::scribe::{allowed, entity};
use super::{Host, Sim, ms};

/// A message, and what its recipient's clock read when it was delivered.
pub(super) struct Arrival {
    host: Host,
    user: Option<Identity>,
    time: WorldTime,
    received: Received,
}

/// To be called after whatever may deliver a message. A moment later, the peer's clock may have been
/// set back, and another peer may have had a message that depends on this one.
pub(super) fn note_arrivals(sim: &mut Sim, host: Host) {
    let (Some(arrivals), Some(node)) = (&mut sim.arrivals, &mut sim.nodes[host]) else {
        return;
    };
    while node.peer.mailroom().has_messages() {
        let time = node.peer.world_time().unwrap_or_default();
        let received = node.peer.messenger(node.clock.reading(sim.now)).next_message();
        let user = node.peer.identity();
        arrivals.push(Arrival { host, user, time, received: received.expect("just seen") });
    }
}

/// Who has an entity's grab, or its duty, if all who see the entity say the same.
pub(super) fn sole_holder(
    sim: &Sim,
    id: EntityId,
    read: fn(Entity<'_>) -> Grab,
) -> Result<Option<Host>, String> {
    let (hosts, grab) = (sim.hosts(), |host| sim.world(host).entity(id).map(read));
    let holder = hosts.iter().copied().find(|&host| grab(host) == Some(Grab::Mine));
    let expected = holder.map_or(Grab::Free, |host| Grab::Theirs(sim.peer(host).incarnation()));
    let differs =
        |&host: &Host| Some(host) != holder && grab(host).is_some_and(|grab| grab != expected);
    match hosts.into_iter().find(differs) {
        Some(host) => Err(format!("{holder:?} holds {id}, and peer {host} has {:?}", grab(host))),
        None => Ok(holder),
    }
}

struct Sent {
    host: Host,
    identity: Option<Identity>,
    /// The only user whom it may reach.
    owner: Option<Identity>,
    message: Message,
    said: bool,
    /// The later of its time and its dependency's. Either takes it out of its sender's order.
    due: Option<WorldTime>,
    expires: WorldTime,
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
            sole_holder(sim, id, |entity| entity.grab())?;
        }
        // A peer that has gone may have confirmed a message whose time had yet to come.
        let all_read = self.known.iter().all(|host| hosts.contains(host));
        for (id, sent) in self.sent.iter().filter(|(_, sent)| hosts.contains(&sent.host)) {
            let outcome = sim.peer(sent.host).mailroom().delivery(id.nonce);
            let is_true = match outcome {
                Delivery::Pending | Delivery::Unknown => false,
                Delivery::Delivered => !sent.readers.is_empty() || sent.due.is_some() && !all_read,
                Delivery::TimedOut => true,
                _ => sent.readers.is_empty(),
            };
            if !is_true {
                return Err(format!("{id:?} is {outcome:?}, and was read by {:?}", sent.readers));
            }
        }
        Ok(())
    }

    /// Checks the messages that have been delivered since the last call, in the order that they were.
    pub(super) fn read(&mut self, sim: &mut Sim) -> Result<(), String> {
        for host in sim.hosts() {
            if self.known.insert(host) {
                sim.messenger(host).set_listening(host % 4 != 3);
            }
        }
        for arrival in sim.arrivals.replace(Vec::new()).unwrap_or_default() {
            let (host, id) = (arrival.host, arrival.received.id);
            self.check(arrival).map_err(|why| format!("at peer {host}, {id:?} {why}"))?;
        }
        Ok(())
    }

    fn check(
        &mut self,
        Arrival { host, user, time, received }: Arrival,
    ) -> Result<(), &'static str> {
        let Received { id, said, identity, ref message, .. } = received;
        // One that was sent with a time is due by another peer's clock, so only `due` holds to it.
        let is_missing = |other: &Sent| match other.said {
            true => other.host != host && !other.readers.contains(&host),
            false => other.due.is_none() && other.readers.is_empty(),
        };
        if message.dependency.is_some_and(|dependency| is_missing(&self.sent[&dependency])) {
            return Err("came before its dependency");
        }
        let sent = self.sent.get_mut(&id).ok_or("was never sent")?;
        sent.message.timeout = message.timeout;
        if (said, identity, message) != (sent.said, sent.identity, &sent.message) {
            return Err("is not what was sent");
        } else if sent.owner.is_some() && sent.owner != user {
            return Err("reached somebody who is not the owner");
        } else if !sent.readers.insert(host) || !said && sent.readers.len() > 1 {
            return Err("came twice");
        } else if sent.due > Some(time) {
            return Err("came early");
        } else if sent.due.is_none() && time >= sent.expires {
            return Err("came after its timeout");
        } else if sent.due.is_none()
            && self.latest.insert((host, id.sender), id.nonce) > Some(id.nonce)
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
        let due = message.time.max(message.dependency.and_then(|id| self.sent[&id].due));
        let mut messenger = sim.messenger(host);
        let nonce = match if said { messenger.say(&message) } else { messenger.send(&message) } {
            Err(Error::Joining) => return,
            nonce => nonce.expect("a valid message"),
        };
        let expires = sim.peer(host).world_time().expect("it has joined") + message.timeout;
        let id = MessageId { sender: sim.peer(host).incarnation(), nonce };
        let (identity, is_sent) = (sim.peer(host).identity(), !said && message.answers.is_none());
        let owner =
            sim.world(host).entity(message.to).filter(|_| is_sent).and_then(|to| to.guardian());
        self.sent.insert(
            id,
            Sent { host, identity, owner, message, said, due, expires, readers: BTreeSet::new() },
        );
        note_arrivals(sim, host);
    }
}
