//! The calls that the trials make, so that Rust and the C ABI go through the same steps.

use std::hash::Hash;
use std::hint::black_box;

use anyhow::{Result, bail};
use dive_core::{
    Address, Config, EntityId, Event, Instant, MAX_DATAGRAM, Peer, Precision, Seed, Status, Ticket,
};
use trials::{Scene, Seen, Update};

use crate::{build, read, to_pose};

/// One peer, through one of the library's interfaces.
pub trait Api: Sized {
    type Id: Copy + Eq + Hash;

    fn start(ticket: Ticket, device: &[u8], now: Instant) -> Result<Self>;

    /// Makes the scene's entities, and returns them in its order.
    fn build(
        &mut self,
        scene: &Scene,
        precision: trials::Precision,
        now: Instant,
    ) -> Result<Vec<Self::Id>>;

    fn write(&mut self, entities: &[Self::Id], updates: &[Update], now: Instant) -> Result<()>;

    /// Returns the length of the next datagram.
    fn transmit(&mut self, now: Instant, buffer: &mut [u8; MAX_DATAGRAM]) -> Option<usize>;

    fn receive(&mut self, now: Instant, from: Address, datagram: &mut [u8]);

    fn deadline(&self) -> Instant;

    /// Takes every event, and returns how many were of poses.
    fn take_events(&mut self) -> usize;

    /// Fails if joining has ended in any other way.
    fn is_caught_up(&self) -> Result<bool>;

    fn read(&self, visit: impl FnMut(Seen<'_, Self::Id>));
}

impl Api for Peer {
    type Id = EntityId;

    fn start(ticket: Ticket, device: &[u8], now: Instant) -> Result<Self> {
        Ok(Self::new(Config::new(ticket), Seed::from_device(device, 1)?, now)?)
    }

    fn build(
        &mut self,
        scene: &Scene,
        precision: trials::Precision,
        now: Instant,
    ) -> Result<Vec<EntityId>> {
        let mut editor = self.edit(now);
        if precision == trials::Precision::Rounded {
            editor.set_precision(Precision::TRACKER);
        }
        build(&mut editor, scene)
    }

    fn write(&mut self, entities: &[EntityId], updates: &[Update], now: Instant) -> Result<()> {
        let poses = updates.iter().map(|update| (entities[update.entity], to_pose(update.pose)));
        Ok(self.edit(now).set_poses(poses)?)
    }

    fn transmit(&mut self, now: Instant, buffer: &mut [u8; MAX_DATAGRAM]) -> Option<usize> {
        self.transmit(now, buffer).map(|transmit| transmit.len)
    }

    fn receive(&mut self, now: Instant, from: Address, datagram: &mut [u8]) {
        self.receive(now, from, datagram);
    }

    fn deadline(&self) -> Instant {
        self.deadline()
    }

    fn take_events(&mut self) -> usize {
        let events = std::iter::from_fn(|| self.next_event());
        events.map(black_box).filter(|event| matches!(event, Event::Posed(_))).count()
    }

    fn is_caught_up(&self) -> Result<bool> {
        match self.status() {
            Status::CaughtUp => Ok(true),
            status if status.is_settled() => bail!("joining ended as {status:?}"),
            _ => Ok(false),
        }
    }

    fn read(&self, visit: impl FnMut(Seen<'_, EntityId>)) {
        read(self.world(), visit);
    }
}
