//! Avatars that walk about at constant density, each seeing only what is near it.

use std::f64::consts::TAU;

use allocation_counter::measure;
use dive_core::{Aura, DVec3, Duration, EntityId, Grid, Pose, Precision, Quat};

use super::{Host, Sim, ms, secs};

/// Metres. Each avatar has 200 m² to itself, so it has about a dozen others in view.
const CELL: f64 = 20.0;
const AREA_EACH: f64 = 200.0;
const SIGHT: f64 = 10.0;
/// A tenth of a second at walking pace.
const STRIDE: f64 = 0.14;

/// What an average peer spent.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// Bytes received from its start until everyone had joined and appeared.
    pub joining: f64,
    /// Bytes received a second afterwards, on every address that it listens to.
    pub steady: f64,
    /// Avatars in view at the end.
    pub in_view: f64,
    /// Stubs and carriers in view at the end.
    pub stubs: f64,
}

struct Walker {
    host: Host,
    avatar: EntityId,
    position: DVec3,
    heading: f64,
}

/// Ends some peers, and returns the bytes that they held.
pub fn memory_of(sim: &mut Sim, hosts: &[Host]) -> f64 {
    -measure(|| hosts.iter().for_each(|&host| sim.crash(host))).bytes_current as f64
}

/// The bytes that one more stub costs a peer with an aura.
pub fn memory_of_a_stub() -> f64 {
    let memory_with = |stubs: u32| {
        let mut sim = Sim::with_peers(0, 1);
        let grid = Grid::new(EntityId::ROOT, CELL).expect("a positive size");
        for block in 0..stubs {
            let far_away = DVec3::X * f64::from(block + 1) * 1e3;
            grid.cell(&mut sim.edit(0), far_away).expect("a caught-up peer");
        }
        sim.run_for(secs(60));
        let watcher = sim.start();
        sim.call(watcher).0.set_aura(Aura::new(DVec3::ZERO, SIGHT).ok());
        sim.run_for(secs(5));
        assert_eq!(sim.world(watcher).len(), stubs as usize);
        memory_of(&mut sim, &[watcher])
    };
    (memory_with(200) - memory_with(50)) / 150.0
}

/// A world of walking avatars.
pub struct Crowd {
    /// The simulation.
    pub sim: Sim,
    grid: Option<Grid>,
    side: f64,
    walkers: Vec<Walker>,
}

impl Crowd {
    /// Starts `count` peers at 1% loss, a thousand a second, with or without groups.
    pub fn gather(count: usize, divided: bool) -> Self {
        let mut sim = Sim::new(count as u64);
        sim.config.all_groups = false;
        sim.populate(1);
        let ground = sim.edit(0).ensure_path("/ground").expect("a plain name");
        let grid = Grid::new(ground, CELL).filter(|_| divided);
        sim.network.loss = 0.01;
        for _ in 1..count {
            sim.start();
            sim.run_for(ms(1));
        }
        sim.hosts().into_iter().for_each(|host| sim.settle(host));
        let side = (count as f64 * AREA_EACH).sqrt();
        let mut crowd = Self { sim, grid, side, walkers: Vec::new() };
        for host in crowd.sim.hosts() {
            crowd.enter(host, ground);
            crowd.sim.run_for(ms(2_000) / count as u64);
        }
        crowd
    }

    fn enter(&mut self, host: Host, ground: EntityId) {
        let [x, z, heading] =
            [self.side, self.side, TAU].map(|limit| self.sim.random.fraction() * limit);
        let (position, mut editor) = (DVec3::new(x, 0.0, z), self.sim.edit(host));
        editor.set_precision(Precision::TRACKER);
        let parent = self.grid.map_or(Ok(ground), |grid| grid.cell(&mut editor, position));
        let avatar =
            parent.and_then(|parent| editor.create_ephemeral(parent, &format!("avatar {host}")));
        self.walkers.push(Walker {
            host,
            avatar: avatar.expect("a caught-up peer"),
            position,
            heading,
        });
        self.show(self.walkers.len() - 1);
    }

    /// Lets everyone walk, at 10 Hz and out of step with each other.
    pub fn walk(&mut self, duration: Duration) {
        for slice in 0..duration.as_micros() as usize / 1_000 {
            for which in (slice % 100..self.walkers.len()).step_by(100) {
                let walker = &mut self.walkers[which];
                walker.heading += (self.sim.random.fraction() - 0.5) * 0.2;
                let next = walker.position
                    + DVec3::new(walker.heading.cos(), 0.0, walker.heading.sin()) * STRIDE;
                if [next.x, next.z].iter().all(|along| (0.0..self.side).contains(along)) {
                    walker.position = next;
                } else {
                    walker.heading += TAU / 2.0;
                }
                self.show(which);
            }
            self.sim.run_for(ms(1));
        }
    }

    fn show(&mut self, which: usize) {
        let Walker { host, avatar, position, heading } = self.walkers[which];
        let pose = Pose::new(position, Quat::from_rotation_y(heading as f32));
        let (peer, now) = self.sim.call(host);
        peer.set_aura(Aura::new(position, SIGHT).ok());
        let placed = match self.grid {
            Some(grid) => grid.place(&mut peer.edit(now), avatar, pose),
            None => peer.edit(now).set_pose(avatar, pose),
        };
        placed.expect("its own avatar");
    }

    /// Walks for a while to settle and then for `steady`, and says what that cost.
    pub fn measure(&mut self, steady: Duration) -> Cost {
        self.walk(secs(3));
        let joining = self.mean(|sim, host| sim.peer(host).counters().received.bytes as usize);
        self.walk(steady);
        let received = self.mean(|sim, host| sim.peer(host).counters().received.bytes as usize);
        Cost {
            joining,
            steady: (received - joining) * 1e6 / steady.as_micros() as f64,
            in_view: self.mean(|sim, host| sim.world(host).present().count()),
            stubs: self.mean(|sim, host| {
                sim.world(host).entities().filter(|e| e.carried_group().is_some()).count()
            }),
        }
    }

    /// Stands still, and checks that each peer shows every avatar within its sight, and shows no
    /// avatar anywhere but where it is.
    pub fn converge(&mut self) -> Result<(), String> {
        self.sim.run_for(secs(5));
        let places: std::collections::HashMap<_, _> =
            self.walkers.iter().map(|w| (w.avatar, w.position)).collect();
        for watcher in &self.walkers {
            let world = self.sim.world(watcher.host);
            let near =
                |other: &&Walker| other.position.distance_squared(watcher.position) < SIGHT * SIGHT;
            if let Some(unseen) =
                self.walkers.iter().filter(near).find(|other| world.entity(other.avatar).is_none())
            {
                return Err(format!(
                    "peer {} does not see the avatar of {}",
                    watcher.host, unseen.host
                ));
            }
            if let Some(ghost) = world
                .present()
                .find(|avatar| avatar.position().distance(places[&avatar.id()]) > 1e-4)
            {
                let (shown, truly) = (ghost.position(), places[&ghost.id()]);
                return Err(format!("peer {} has {ghost:?} at {shown}, not {truly}", watcher.host));
            }
        }
        Ok(())
    }

    fn mean(&self, figure: impl Fn(&Sim, Host) -> usize) -> f64 {
        self.walkers.iter().map(|walker| figure(&self.sim, walker.host)).sum::<usize>() as f64
            / self.walkers.len() as f64
    }
}
