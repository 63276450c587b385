//! The random scenario: break everything, heal it, and demand that the peers converge.

use std::collections::{BTreeMap, BTreeSet};

use dive_core::wire::Class;
use dive_core::{Duration, Entity, EntityId, FlushStatus, GroupId, Precision, Ticket};

use super::features::{self, Feature};
use super::gossip::Gossip;
use super::scribe::{GROUPS, Scribe};
use super::vault::{Vault, check_disks, without_favour};
use super::{Bottleneck, Clock, Disk, Host, Mirror, Network, Sim, Snapshot, key_of, ms, secs};

/// A layer of repair to switch off, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// Lose every request for a lost update.
    Repair,
    /// Lose every digest.
    Backstop,
}

/// Runs one seed, and says what went wrong, with the seed.
pub fn run(seed: u64, sabotage: Option<Sabotage>) -> Result<(), String> {
    let outcome = std::panic::catch_unwind(|| Chaos::new(seed, sabotage).run());
    let outcome = outcome.unwrap_or_else(|_| Err("it panicked".into()));
    outcome.map_err(|why| format!("seed {seed}: {why}"))
}

struct Chaos {
    sim: Sim,
    latency: Duration,
    scribe: Scribe,
    vault: Vault,
    gossip: Gossip,
    features: Vec<Box<dyn Feature>>,
    mirrors: BTreeMap<Host, Mirror>,
    /// Peers in their last flush, and how many had gone when it began.
    leaving: BTreeMap<Host, usize>,
    /// Those that have gone, and for one whose flush was confirmed, how many had gone before it.
    gone: Vec<(Host, Option<usize>)>,
}

impl Chaos {
    fn new(seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut sim = Sim::new(seed);
        let latency = Duration::from_micros(sim.random.pick(&[50, 200, 2_000, 15_000, 100_000]));
        sim.network = Network::uniform(latency);
        sim.network.filter = Box::new(move |packet| passes(packet.header.class, sabotage));
        sim.config.max_datagram = sim.random.pick(&[640, 1_200, 1_200]);
        if sim.random.chance(0.2) {
            sim.config.ticket = Ticket::open("sim").expect("a plain name");
        }
        let (mut scribe, mirrors, leaving, gone): (Scribe, _, _, _) = Default::default();
        scribe.divides = !seed.is_multiple_of(3);
        scribe.guards = seed % 23 == 2;
        scribe.roams = seed % 7 == 3;
        let mut vault = Vault::default();
        (vault.is_used, vault.has_partial) = (seed % 4 == 1, seed % 8 == 5 && scribe.divides);
        let (gossip, features) = (Gossip::default(), features::draw(seed, &mut sim));
        Self { sim, latency, scribe, vault, gossip, features, mirrors, leaving, gone }
    }

    fn run(mut self) -> Result<(), String> {
        self.change_weather();
        for _ in 0..2 + self.sim.random.below(19) {
            self.start_peer();
        }
        let pace = ms(self.sim.random.pick(&[2, 20, 60, 200]));
        for _ in 0..400 {
            self.step()?;
            let pause = self.sim.random.up_to(pace);
            self.sim.run_for(pause);
        }
        self.sim.network.heal();
        self.features.iter_mut().for_each(|feature| feature.heal(&mut self.sim));
        while !self.leaving.is_empty() {
            self.sim.run_for(ms(100));
            self.gossip.read(&mut self.sim)?;
            self.see_leavers_off();
        }
        while let Some((disk, partial)) = self.vault.shelf.pop() {
            self.launch(partial, Some(disk));
        }
        // Somebody has to see every group for the world to be judged, and to take over from stores.
        self.launch(false, self.vault.is_used.then(Disk::default));
        self.converge((ms(500), secs(90)), "after healing")?;
        self.lose_last_updates()?;
        let mut whole = self.sim.hosts();
        whole.retain(|&host| !self.scribe.model.is_partial(host));
        check_disks(&mut self.sim, &whole)
    }

    /// Digests heal anything in the end, so repair is judged by the time that it takes.
    fn lose_last_updates(&mut self) -> Result<(), String> {
        // Orphans that were hidden when the peers agreed show by then.
        self.sim.run_for(secs(11));
        // Two audits later they move to the world's group, which is no repair.
        self.sim.run_until((secs(1), secs(11)), |sim| {
            let homes = sim.hosts().into_iter();
            let homes = homes.filter_map(|host| sim.world(host).entity(EntityId::LOST_AND_FOUND));
            homes.flat_map(Entity::children).all(|orphan| orphan.group() == GroupId::WORLD)
        });
        self.converge((secs(1), secs(40)), "once orphans show")?;
        let lose_until = self.sim.sent(Class::Update).datagrams + 3;
        self.sim.network.loss = 1.0;
        // A client's updates go in frames, which are not counted.
        for _ in 0..30 {
            if self.sim.sent(Class::Update).datagrams >= lose_until {
                break;
            }
            let host = self.writer();
            self.scribe.create(&mut self.sim, host, true);
            self.sim.run_for(Duration::ZERO);
        }
        self.sim.network.heal();
        let hops = 1 + self.sim.proxies.len() as u64;
        let limit = ms(500) + self.latency * hops * 25;
        self.sim.run_for(limit);
        self.compare().map_err(|why| format!("soon after losing the last updates: {why}"))?;
        self.converge((ms(500), secs(30)), "in the end")
    }

    fn converge(&mut self, (step, limit): (Duration, Duration), when: &str) -> Result<(), String> {
        let mut verdict = Ok(());
        self.sim.run_for(step);
        let mut waited = step;
        while waited <= limit {
            verdict = self.judge();
            if verdict.is_ok() {
                break;
            }
            self.sim.run_for(step);
            waited = waited + step;
        }
        verdict.map_err(|why| format!("{when}: {why}"))
    }

    /// Checks that each peer shows what the last to start does, of the groups that it has joined.
    fn compare(&self) -> Result<(), String> {
        let hosts = self.sim.hosts();
        let witness = hosts[hosts.len() - 1];
        let whole = Snapshot::of(self.sim.world(witness));
        for &host in &hosts {
            let world = self.sim.world(host);
            let difference = match self.scribe.model.is_partial(host) {
                true => whole
                    .limited_to(|group| world.is_joined(group))
                    .difference(&Snapshot::of(world).limited_to(|_| true)),
                false => whole.difference(&Snapshot::of(world)),
            };
            if let Some(difference) = difference {
                return Err(format!("peers {witness} and {host} differ: {difference}"));
            }
        }
        Ok(())
    }

    fn judge(&mut self) -> Result<(), String> {
        self.compare()?;
        let hosts = self.sim.hosts();
        let witness = hosts[hosts.len() - 1];
        for &host in &hosts {
            let world = self.sim.world(host);
            // A group that the witness has not heard of has no member to take it over.
            let lingers = |group| {
                self.sim.listens(host, group)
                    && !world.is_joined(group)
                    && self.sim.listens(witness, group)
            };
            if let Some(name) = GROUPS.iter().find(|name| lingers(GroupId::named(name))) {
                return Err(format!("peer {host} still holds {name}, which it has left"));
            }
            self.read_events(host, usize::MAX)?;
            if !self.mirrors[&host].matches(self.sim.world(host)) {
                return Err(format!("the events of peer {host} do not add up to its world"));
            }
            if !self.sim.peer(host).status().is_settled() {
                return Err(format!("peer {host} is still joining"));
            }
        }
        self.gossip.judge(&mut self.sim)?;
        self.features.iter_mut().try_for_each(|feature| feature.judge(&mut self.sim, witness))?;
        // A confirmed flush is good for as long as nobody else goes.
        let last = self.gone.last().filter(|(_, before)| *before == Some(self.gone.len() - 1));
        let survivors: BTreeSet<_> =
            hosts.iter().copied().chain(last.map(|&(host, _)| host)).collect();
        self.scribe.model.check(self.sim.world(witness), &hosts, &survivors)
    }

    fn step(&mut self) -> Result<(), String> {
        self.vault.see_flushes_end(&self.sim, &mut self.scribe.model);
        self.gossip.read(&mut self.sim)?;
        self.see_leavers_off();
        let host = self.writer();
        let staying = self.mirrors.len() - self.leaving.len();
        self.gossip.step(&mut self.sim, host);
        self.gossip.read(&mut self.sim)?;
        self.features.iter_mut().try_for_each(|feature| feature.step(&mut self.sim, host))?;
        match self.sim.random.below(100) {
            0..2 => self.change_weather(),
            2..4 if self.mirrors.len() < 20 => self.start_peer(),
            4 if staying > 2 => self.remove(host, None),
            5 if staying > 2 => {
                let (peer, now) = self.sim.call(host);
                peer.begin_leave(now, secs(2));
                self.vault.forget_flush(host);
                self.leaving.insert(host, self.gone.len());
            }
            6..20 => {
                let count = self.sim.random.below(30);
                return self.read_events(host, count);
            }
            20..26 => {
                self.sim.edit(host).begin();
                (0..2 + self.sim.random.below(12))
                    .for_each(|_| self.scribe.edit(&mut self.sim, host));
                self.sim.edit(host).commit();
            }
            26..34 if self.vault.is_used => {
                self.vault.begin_flush(&mut self.sim, host, &self.scribe.model)
            }
            34..36 if self.sim.disk(host).is_some() && staying > 1 => {
                self.remove(host, None);
                if self.sim.random.chance(0.7) {
                    self.start_peer();
                }
            }
            _ => self.scribe.edit(&mut self.sim, host),
        }
        Ok(())
    }

    fn change_weather(&mut self) {
        let hosts = self.sim.hosts();
        let Sim { network, random, .. } = &mut self.sim;
        network.heal();
        network.loss = random.pick(&[0.0, 0.05, 0.2, 0.5]);
        network.burst = random.pick(&[1.0, 4.0]);
        network.duplication = random.pick(&[0.0, 0.2]);
        network.jitter = self.latency * random.pick(&[0, 1, 5]);
        let (left, right): (Vec<_>, Vec<_>) = hosts.iter().partition(|_| random.chance(0.4));
        match random.below(5) {
            0 => network.partition(&left, &right),
            1 => network
                .blocked
                .extend(left.iter().flat_map(|&a| right.iter().map(move |&b| (a, b)))),
            2 => network.bottlenecks.push(Bottleneck {
                senders: left.into_iter().collect(),
                bytes_per_second: 20_000,
                buffer: ms(300),
                ..Bottleneck::default()
            }),
            _ => {}
        }
    }

    fn start_peer(&mut self) {
        let partial = self.scribe.divides && self.sim.random.chance(0.7);
        match self.vault.draw(&mut self.sim, partial) {
            Some((disk, partial)) => self.launch(partial, Some(disk)),
            None => self.launch(partial, None),
        }
    }

    fn launch(&mut self, partial: bool, disk: Option<Disk>) {
        let random = &mut self.sim.random;
        let year_2099 = secs(129 * 365 * 86_400);
        let clock = Clock { skew: random.up_to(year_2099), drift: random.below(401) as i64 - 200 };
        let precision = random.pick(&[Precision::EXACT, Precision::TRACKER]);
        let mut config = self.sim.config.clone();
        config.all_groups = !partial || self.sim.random.chance(0.3);
        let next = self.sim.nodes.len();
        self.features.iter_mut().for_each(|it| it.prepare(&mut self.sim, next, &mut config));
        let host = match disk {
            Some(disk) => self.sim.start_store(config, clock, without_favour(&self.sim, disk)),
            None => self.sim.start_with(config, clock),
        };
        if partial {
            self.scribe.model.set_partial(host);
        }
        // Two users, each with several peers, and peers of nobody's.
        if self.scribe.guards && host % 5 != 4 {
            self.sim.call(host).0.set_identity(key_of(host as u8 % 2));
        }
        self.sim.edit(host).set_precision(precision);
        self.mirrors.insert(host, Mirror::new(self.sim.world(host)));
    }

    fn see_leavers_off(&mut self) {
        for (host, gone_before) in self.leaving.clone() {
            match self.sim.peer(host).flush_status() {
                FlushStatus::Pending => {}
                FlushStatus::Confirmed | FlushStatus::Stranded => {
                    self.remove(host, Some(gone_before))
                }
                FlushStatus::Unanswered => self.remove(host, None),
            }
        }
    }

    fn remove(&mut self, host: Host, confirmed_after: Option<usize>) {
        let partial = self.scribe.model.is_partial(host);
        self.vault.shelf.extend(self.sim.disk(host).map(|disk| (disk.clone(), partial)));
        self.vault.forget_flush(host);
        self.sim.crash(host);
        self.mirrors.remove(&host);
        self.leaving.remove(&host);
        self.gone.push((host, confirmed_after));
        self.scribe.model.departures += 1;
    }

    fn read_events(&mut self, host: Host, count: usize) -> Result<(), String> {
        let mirror = self.mirrors.get_mut(&host).expect("every running peer has a mirror");
        for _ in 0..count {
            let Some(event) = self.sim.next_event(host) else {
                break;
            };
            mirror
                .follow(self.sim.world(host), &event)
                .map_err(|why| format!("peer {host}: {why}"))?;
        }
        Ok(())
    }

    fn writer(&mut self) -> Host {
        let hosts: Vec<_> =
            self.mirrors.keys().filter(|host| !self.leaving.contains_key(host)).collect();
        *self.sim.random.pick(&hosts)
    }
}

fn passes(class: Class, sabotage: Option<Sabotage>) -> bool {
    !matches!(
        (class, sabotage),
        (Class::Request, Some(Sabotage::Repair)) | (Class::Digest, Some(Sabotage::Backstop))
    )
}
