//! The random scenario: break everything, heal it, and demand that the peers converge.

use std::collections::{BTreeMap, BTreeSet};

use dive_core::wire::Class;
use dive_core::{
    DVec3, Duration, Editor, EntityId, Error, FlushStatus, Pose, Precision, Quat, Ticket, Value,
    Vec3,
};

use super::model::{Model, Register};
use super::{Bottleneck, Clock, Host, Mirror, Network, Sim, Snapshot, ms, secs};

const NAMES: [&str; 5] = ["a", "b", "c", "d", "a name too long to be stored inline"];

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
    model: Model,
    mirrors: BTreeMap<Host, Mirror>,
    /// Peers in their last flush, and how many had gone when it began.
    leaving: BTreeMap<Host, usize>,
    /// Those that have gone, and for one whose flush was confirmed, how many had gone before it.
    gone: Vec<(Host, Option<usize>)>,
    /// Makes every written value different.
    serial: u32,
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
        let (model, mirrors, leaving, gone) = Default::default();
        Self { sim, latency, model, mirrors, leaving, gone, serial: 0 }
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
        while !self.leaving.is_empty() {
            self.sim.run_for(ms(100));
            self.see_leavers_off();
        }
        self.converge((ms(500), secs(60)), "after healing")?;
        self.lose_last_updates()
    }

    /// Digests heal anything in the end, so repair is judged by the time that it takes.
    fn lose_last_updates(&mut self) -> Result<(), String> {
        self.sim.run_for(secs(5));
        let lose_until = self.sim.sent(Class::Update).datagrams + 3;
        self.sim.network.loss = 1.0;
        while self.sim.sent(Class::Update).datagrams < lose_until {
            let host = self.writer();
            self.create(host);
            self.sim.run_for(Duration::ZERO);
        }
        self.sim.network.heal();
        let limit = ms(500) + self.latency * 25;
        self.converge((limit, limit), "soon after losing the last updates")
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

    fn judge(&mut self) -> Result<(), String> {
        let hosts = self.sim.hosts();
        let first = Snapshot::of(self.sim.world(hosts[0]));
        for &host in &hosts {
            if let Some(difference) = first.difference(&Snapshot::of(self.sim.world(host))) {
                return Err(format!("peers {} and {host} differ: {difference}", hosts[0]));
            }
        }
        for &host in &hosts {
            self.read_events(host, usize::MAX)?;
            if !self.mirrors[&host].matches(self.sim.world(host)) {
                return Err(format!("the events of peer {host} do not add up to its world"));
            }
            if !self.sim.peer(host).status().is_settled() {
                return Err(format!("peer {host} is still joining"));
            }
        }
        // A confirmed flush is good for as long as nobody else goes.
        let last = self.gone.last().filter(|(_, before)| *before == Some(self.gone.len() - 1));
        let survivors: BTreeSet<_> =
            hosts.iter().copied().chain(last.map(|&(host, _)| host)).collect();
        self.model.check(self.sim.world(hosts[0]), &survivors)
    }

    fn step(&mut self) -> Result<(), String> {
        self.see_leavers_off();
        let host = self.writer();
        let staying = self.mirrors.len() - self.leaving.len();
        match self.sim.random.below(100) {
            0..2 => self.change_weather(),
            2..4 if self.mirrors.len() < 20 => self.start_peer(),
            4 if staying > 2 => self.remove(host, None),
            5 if staying > 2 => {
                let (peer, now) = self.sim.call(host);
                peer.leave(now, secs(2));
                self.leaving.insert(host, self.gone.len());
            }
            6..20 => {
                let count = self.sim.random.below(30);
                return self.read_events(host, count);
            }
            20..26 => {
                self.sim.edit(host).begin();
                (0..2 + self.sim.random.below(12)).for_each(|_| self.edit(host));
                self.sim.edit(host).commit();
            }
            _ => self.edit(host),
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
        let random = &mut self.sim.random;
        let year_2099 = secs(129 * 365 * 86_400);
        let clock = Clock { skew: random.up_to(year_2099), drift: random.below(401) as i64 - 200 };
        let precision = random.pick(&[Precision::EXACT, Precision::TRACKER]);
        let host = self.sim.start_with(self.sim.config.clone(), clock);
        self.sim.edit(host).set_precision(precision);
        self.mirrors.insert(host, Mirror::new(self.sim.world(host)));
    }

    fn see_leavers_off(&mut self) {
        for (host, gone_before) in self.leaving.clone() {
            match self.sim.peer(host).flush_status() {
                FlushStatus::Pending => {}
                FlushStatus::Confirmed => self.remove(host, Some(gone_before)),
                FlushStatus::Unanswered => self.remove(host, None),
            }
        }
    }

    fn remove(&mut self, host: Host, confirmed_after: Option<usize>) {
        self.sim.crash(host);
        self.mirrors.remove(&host);
        self.leaving.remove(&host);
        self.gone.push((host, confirmed_after));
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

    /// Any entity that `host` can write, favouring a few so that writers collide.
    fn entity(&mut self, host: Host) -> EntityId {
        let mut ids: Vec<_> = self.sim.world(host).entities().map(|entity| entity.id()).collect();
        ids.retain(|&id| id != EntityId::LOST_AND_FOUND);
        ids.sort_by_key(|id| (id.counter(), id.creator() as u32));
        ids.truncate(self.sim.random.pick(&[4, 8, usize::MAX]));
        ids.push(EntityId::ROOT);
        self.sim.random.pick(&ids)
    }

    fn create(&mut self, host: Host) {
        let (parent, name, ensure) =
            (self.entity(host), self.sim.random.pick(&NAMES), self.sim.random.chance(0.5));
        let mut editor = self.sim.edit(host);
        let before = editor.world().len();
        let id = if ensure { editor.ensure(parent, name) } else { editor.create(parent, name) };
        let entity = editor.world().entity(id.expect("a valid name under a visible parent"));
        if let Some(entity) = entity.filter(|_| editor.world().len() > before) {
            self.model.wrote(
                host,
                (entity.id(), Register::Home),
                None,
                Register::Home.read(entity).under(parent),
            );
        }
    }

    fn edit(&mut self, host: Host) {
        self.serial += 1;
        let (id, other) = (self.entity(host), self.entity(host));
        let (serial, name) = (self.serial, self.sim.random.pick(&NAMES));
        let new_name = if serial % 3 == 0 { name.into() } else { serial.to_string() };
        let position = DVec3::new(serial.into(), f64::from(serial % 2) / 10.0, 0.0);
        let rotation = Quat::from_rotation_y(serial as f32 / 100.0);
        let padding = self.sim.random.pick(&[0, 0, 0, 0, 0, 300, 1_100, 9_000]);
        let value = Value::List(vec![i64::from(serial).into(), "x".repeat(padding).into()]);
        let (pose, home) = (&[Register::Position, Register::Rotation], &[Register::Home]);
        let (typed, property) = (&[Register::Type(name)], &[Register::Property(name)]);
        match self.sim.random.below(20) {
            0..4 => self.create(host),
            4..9 => self.write(host, id, home, Some(other), |e| {
                e.move_to(id, other, &new_name).map(|()| true)
            }),
            9 => self.destroy(host, id),
            10..12 => self.write(host, id, pose, None, |e| {
                e.set_pose(id, Pose::new(position, rotation)).map(|()| true)
            }),
            12 => self
                .write(host, id, &pose[..1], None, |e| e.set_position(id, position).map(|()| true)),
            13 => self
                .write(host, id, &pose[1..], None, |e| e.set_rotation(id, rotation).map(|()| true)),
            14 => self.write(host, id, &[Register::Scale], None, |e| {
                e.set_scale(id, Vec3::splat(serial as f32)).map(|()| true)
            }),
            15 => self.write(host, id, typed, None, |e| e.add_type(id, name).map(|()| true)),
            16 if serial % 2 == 0 => self.write(host, id, typed, None, |e| e.remove_type(id, name)),
            16 => self.write(host, id, property, None, |e| e.remove_property(id, name)),
            _ => self.write(host, id, property, None, |e| {
                e.set_property(id, name, &value).map(|()| true)
            }),
        }
    }

    /// Makes an edit that says whether it wrote, and tells the model what it replaced.
    fn write(
        &mut self,
        host: Host,
        id: EntityId,
        registers: &[Register],
        parent: Option<EntityId>,
        edit: impl FnOnce(&mut Editor<'_>) -> Result<bool, Error>,
    ) {
        let mut editor = self.sim.edit(host);
        let read = |editor: &Editor<'_>| -> Vec<_> {
            let entity = editor.world().entity(id).expect("a visible entity stays visible");
            registers.iter().map(|register| register.read(entity)).collect()
        };
        let before = read(&editor);
        match edit(&mut editor) {
            Ok(true) => {}
            Ok(false) | Err(Error::Cycle | Error::BuiltIn) => return,
            Err(error) => panic!("a valid edit was refused: {error}"),
        }
        for ((&register, seen), value) in registers.iter().zip(before).zip(read(&editor)) {
            let value = parent.into_iter().fold(value, |value, parent| value.under(parent));
            self.model.wrote(host, (id, register), Some(seen), value);
        }
    }

    fn destroy(&mut self, host: Host, id: EntityId) {
        let mut editor = self.sim.edit(host);
        let seen: Vec<_> = editor
            .world()
            .entity(id)
            .into_iter()
            .flat_map(|e| e.subtree())
            .map(|e| e.id())
            .collect();
        if seen.len() <= 6 && editor.destroy(id).is_ok() {
            seen.into_iter().for_each(|id| self.model.destroyed(host, id));
        }
    }
}

fn passes(class: Class, sabotage: Option<Sabotage>) -> bool {
    !matches!(
        (class, sabotage),
        (Class::Request, Some(Sabotage::Repair)) | (Class::Digest, Some(Sabotage::Backstop))
    )
}
