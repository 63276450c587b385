//! The calls that the trials make, so that Rust and the C ABI go through the same steps.

use std::hash::Hash;
use std::hint::black_box;

use anyhow::{Result, bail};
use dive_core::{
    Address, Config, EntityId, Event, Instant, MAX_DATAGRAM, Peer, Precision, Seed, Status, Ticket,
    Transmit,
};
use trials::{Scene, Seen, Update};

use crate::{build, read, to_pose};

/// How many events were taken, and how many of those were of poses.
#[derive(Default)]
pub struct Taken {
    pub all: usize,
    pub poses: usize,
}

impl Taken {
    #[inline]
    pub fn count(&mut self, is_pose: bool) {
        self.all += 1;
        self.poses += usize::from(is_pose);
    }
}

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

    fn transmit(&mut self, now: Instant, buffer: &mut [u8; MAX_DATAGRAM]) -> Option<Transmit>;

    fn receive(&mut self, now: Instant, from: Address, datagram: &mut [u8]);

    fn deadline(&self) -> Instant;

    fn take_events(&mut self) -> Taken;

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

    fn transmit(&mut self, now: Instant, buffer: &mut [u8; MAX_DATAGRAM]) -> Option<Transmit> {
        self.transmit(now, buffer)
    }

    fn receive(&mut self, now: Instant, from: Address, datagram: &mut [u8]) {
        self.receive(now, from, datagram);
    }

    fn deadline(&self) -> Instant {
        self.deadline()
    }

    fn take_events(&mut self) -> Taken {
        let mut taken = Taken::default();
        let events = std::iter::from_fn(|| self.next_event());
        events.map(black_box).for_each(|event| taken.count(matches!(event, Event::Posed(_))));
        taken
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
