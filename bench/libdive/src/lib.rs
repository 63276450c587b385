//! libdive as a contender: two peers of a sealed world, with default settings, in virtual time.

mod api;
mod host;
mod scene;

use anyhow::{Result, bail};
use dive_core::{Duration, Instant};
use trials::{Meter, Pair, Scene, Seen, Update, Work};

pub use api::{Api, Taken};
pub use host::Host;
pub use scene::{build, from_pose, read, ticket, to_pose};

/// The shortest frame, as long as bevy's fixed step. Timers run for all of it.
const FRAME: Duration = Duration::from_micros(15_625);
/// Long enough for the writer to start the world and send its scene to nobody.
const ALONE: Duration = Duration::from_secs(3);
/// Peers that need more exchanges than this for one job are stuck.
const MOST_EXCHANGES: usize = 1_000_000;

pub struct Libdive<P: Api> {
    now: Instant,
    writer: Host<P>,
    receiver: Host<P>,
    /// The writer's entities, in the scene's order.
    entities: Vec<P::Id>,
}

impl<P: Api> Libdive<P> {
    /// Carries datagrams to the receiver and back, and returns how many poses it announced.
    fn exchange(&mut self, meter: &mut Meter) -> usize {
        let Self { now, writer, receiver, .. } = self;
        meter.writer.charge(|| writer.transmit(*now));
        writer.datagrams().for_each(|datagram| meter.count_message(datagram.len()));
        let posed = meter.receiver.charge(|| {
            receiver.receive(*now, writer);
            receiver.transmit(*now);
            receiver.peer.take_events().poses
        });
        receiver.datagrams().for_each(|datagram| meter.count_message(datagram.len()));
        meter.writer.charge(|| writer.receive(*now, receiver));
        posed
    }

    /// When either peer next has something to do.
    fn deadline(&self, meter: &mut Meter) -> Instant {
        let deadline = |host: &Host<P>, work: &mut Work| work.charge(|| host.peer.deadline());
        let writer = deadline(&self.writer, &mut meter.writer);
        writer.min(deadline(&self.receiver, &mut meter.receiver)).max(self.now)
    }
}

impl<P: Api> Pair for Libdive<P> {
    type Id = P::Id;

    fn new(scene: &Scene, precision: trials::Precision) -> Result<Self> {
        let mut now = Instant::ZERO;
        let mut writer = Host::<P>::new(1, now)?;
        let entities = writer.peer.build(scene, precision, now)?;
        for _ in 0..MOST_EXCHANGES {
            writer.transmit(now);
            now = writer.peer.deadline().max(now);
            if now >= Instant::ZERO + ALONE {
                return Ok(Self { now, writer, receiver: Host::new(2, now)?, entities });
            }
        }
        bail!("the writer's deadline stays at {now:?}")
    }

    fn join(&mut self, meter: &mut Meter) -> Result<()> {
        for _ in 0..MOST_EXCHANGES {
            self.exchange(meter);
            if self.receiver.peer.is_caught_up()? {
                return Ok(());
            }
            self.now = self.deadline(meter);
        }
        bail!("joining did not end")
    }

    fn play(&mut self, updates: &[Update], meter: &mut Meter) -> Result<usize> {
        meter.writer.charge(|| self.writer.peer.write(&self.entities, updates, self.now))?;
        let mut end = self.now + FRAME;
        let mut posed = 0;
        for _ in 0..MOST_EXCHANGES {
            posed += self.exchange(meter);
            // Pacing may stretch a frame. Starting the next would coalesce updates.
            end = end.max(self.now);
            self.now = self.deadline(meter);
            if posed >= updates.len() && self.now >= end {
                self.now = end;
                break;
            }
        }
        Ok(posed)
    }

    fn read(&mut self, visit: impl FnMut(Seen<'_, P::Id>)) {
        self.receiver.peer.read(visit);
    }

    fn into_receiver(self) -> impl Sized {
        self.receiver.peer
    }
}
