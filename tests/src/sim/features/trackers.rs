//! Boards that move and reboot. Their last poses must reach everybody.

use dive_core::{DVec3, EntityHandle, Pose, Quat, WorldKey};

use super::Feature;
use crate::sim::{Clock, Host, Sim, secs};

const PATHS: [&str; 2] = ["/stage/stage head", "/stage/stage hand"];

struct Board {
    host: Host,
    key: Option<WorldKey>,
    path: &'static str,
}

pub(super) struct Trackers {
    boards: [Board; 2],
    proxy: Option<Host>,
    /// The latest position that any was given.
    x: f64,
}

impl Board {
    fn boot(sim: &mut Sim, path: &'static str, proxy: Option<Host>) -> Self {
        let clock = Clock { skew: sim.random.up_to(secs(4_300)), drift: 100 };
        let host = sim.start_tracker(clock);
        sim.tracker(host).0.entity(path).expect("room for one");
        if let Some(proxy) = proxy {
            sim.give_uplink(host, proxy);
        }
        Self { host, key: sim.config.ticket.key(), path }
    }

    fn reboot(&mut self, sim: &mut Sim, proxy: Option<Host>) {
        sim.crash(self.host);
        *self = Self::boot(sim, self.path, proxy);
    }

    fn place(&self, sim: &mut Sim, x: f64) {
        let (tracker, now) = sim.tracker(self.host);
        let pose = Pose::new(DVec3::X * x, Quat::IDENTITY);
        tracker.set_pose(now, EntityHandle(0), pose).expect("a finite pose");
    }
}

impl Trackers {
    pub(super) fn start(sim: &mut Sim, proxy: Option<Host>) -> Self {
        Self { boards: PATHS.map(|path| Board::boot(sim, path, proxy)), proxy, x: 0.0 }
    }
}

impl Feature for Trackers {
    fn step(&mut self, sim: &mut Sim, _: Host) -> Result<(), String> {
        let board = &mut self.boards[sim.random.below(2)];
        self.x += 1.0;
        match sim.random.below(100) {
            0 => board.reboot(sim, self.proxy),
            1..40 => board.place(sim, self.x),
            _ => {}
        }
        Ok(())
    }

    fn heal(&mut self, sim: &mut Sim) {
        // A board that has just booted is behind by the latency, so a pose that it wrote at once
        // would be concurrent with the last of its earlier life.
        sim.run_for(secs(1));
        for board in &mut self.boards {
            if board.key != sim.config.ticket.key() {
                board.reboot(sim, self.proxy);
            }
            board.place(sim, self.x);
        }
    }

    fn judge(&mut self, sim: &mut Sim, witness: Host) -> Result<(), String> {
        for path in PATHS {
            let x = sim.world(witness).find(path).map(|entity| entity.position().x);
            if x != Some(self.x) {
                return Err(format!("{path} is at {x:?}, and its tracker at {}", self.x));
            }
        }
        Ok(())
    }
}
