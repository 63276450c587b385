//! libdive on its standard adapter, as an application would use it.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context, Result};
use bench_libdive::{build, from_pose, read, ticket, to_pose};
use dive_std::{Config, DropReason, EntityId, Event, Host, Options};
use trials::network::Setup;
use trials::{Precision, Scene};

use crate::rally::Rally;
use crate::{Link, Record, TURN};

/// How long host 0 looks for others, who are not there yet. It is over before anything is timed.
const FIRST_PATIENCE: Duration = Duration::from_millis(20);
/// The longest that the next frame waits for the one before to leave.
const LONGEST_FRAME: Duration = Duration::from_millis(100);

pub struct Libdive {
    host: Host,
    number: u32,
    /// In the scene's order, once connected.
    entities: Vec<EntityId>,
    count: usize,
    rally: Option<Rally>,
}

impl Libdive {
    pub fn open(
        setup: &Setup,
        max_rate: Option<u64>,
        scene: &Scene,
        rally: Option<Rally>,
    ) -> Result<Self> {
        let mut config = Config::new(ticket()?);
        config.max_rate = max_rate.unwrap_or(config.max_rate);
        if setup.host == 0 {
            config.patience = FIRST_PATIENCE.into();
        }
        let mut host = Host::join_with(config, Options::default())?;
        if setup.host == 0 {
            build(&mut host.edit(), scene)?;
        }
        let count = scene.entities.len();
        Ok(Self { host, number: setup.host, entities: Vec::new(), count, rally })
    }

    fn write(&mut self, frame: &[Record]) -> Result<()> {
        let pair = |record: &Record| (self.entities[record.entity as usize], to_pose(record.pose));
        Ok(self.host.edit().set_poses(frame.iter().map(pair))?)
    }

    fn take_events(&mut self) -> Result<()> {
        while let Some(event) = self.host.next_event() {
            if let (Event::Posed(id), Some(rally)) = (black_box(event), &self.rally)
                && self.entities.get(1 - self.number as usize) == Some(&id)
            {
                let entity = self.host.world().entity(id).context("a posed entity is missing")?;
                if let Some(answer) = rally.answer(from_pose(entity.pose())) {
                    self.write(&[answer])?;
                }
            }
        }
        Ok(())
    }
}

impl Link for Libdive {
    fn is_connected(&mut self) -> bool {
        while self.host.next_event().is_some() {}
        let mut found = Vec::new();
        read(self.host.world(), |seen| found.push((seen.name.to_owned(), seen.id)));
        // The scene's names sort in its order.
        found.sort();
        self.entities = found.into_iter().map(|(_, id)| id).collect();
        self.entities.len() == self.count
    }

    /// Writing never blocks, and writing before the last frame has left only replaces it. So this
    /// waits until it has.
    fn send(&mut self, frame: &[Record]) -> Result<()> {
        self.write(frame)?;
        if self.rally.is_none() {
            self.host.run_until(LONGEST_FRAME, |peer| !peer.has_unsent())?;
        }
        Ok(())
    }

    fn serve(&mut self) -> Result<()> {
        self.host.poll(TURN)?;
        self.take_events()
    }

    fn applied(&self) -> u64 {
        self.host.counters().writes_applied
    }

    fn check(&self, scene: &Scene) -> Result<()> {
        let mut replica = trials::Replica::default();
        read(self.host.world(), |seen| replica.add(seen));
        replica.check(scene, Precision::Exact)
    }

    fn remarks(&self) -> String {
        let (counters, sockets) = (self.host.counters(), self.host.socket_counters());
        let drops = DropReason::ALL.iter().map(|&reason| (reason.name(), counters.dropped(reason)));
        let drops: Vec<_> = drops.filter(|&(_, count)| count > 0).collect();
        format!(
            "rate {} B/s; sent {} B in {} datagrams and {} calls, {} stalls; received {} datagrams; \
             {} requests, {} repairs; dropped {drops:?}",
            self.host.peer().rate(),
            counters.sent.bytes,
            counters.sent.datagrams,
            sockets.sends,
            sockets.stalls,
            counters.received.datagrams,
            counters.requests_sent,
            counters.repairs_sent,
        )
    }
}
