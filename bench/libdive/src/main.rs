//! libdive as a contender: two peers of a sealed world, with default settings, in virtual time.

mod host;

use anyhow::{Result, bail};
use dive_core::{DVec3, Duration, EntityId, Event, Instant, Pose, Precision, Quat, Status};
use trials::{Meter, Pair, Scene, Seen, Update, Work};

use host::Host;

/// The shortest frame, as long as bevy's fixed step. Timers run for all of it.
const FRAME: Duration = Duration::from_micros(15_625);
/// Long enough for the writer to start the world and send its scene to nobody.
const ALONE: Duration = Duration::from_secs(3);
/// Peers that need more exchanges than this for one job are stuck.
const MOST_EXCHANGES: usize = 1_000_000;

fn main() -> Result<()> {
    trials::serve::<Libdive>()
}

struct Libdive {
    now: Instant,
    writer: Host,
    receiver: Host,
    /// The writer's entities, in the scene's order.
    entities: Vec<EntityId>,
}

fn to_pose(pose: trials::Pose) -> Pose {
    Pose::new(DVec3::from_array(pose.widen().position), Quat::from_array(pose.rotation))
}

impl Libdive {
    /// Carries datagrams to the receiver and back, and returns how many poses it announced.
    fn exchange(&mut self, meter: &mut Meter) -> usize {
        let Self { now, writer, receiver, .. } = self;
        meter.writer.charge(|| writer.transmit(*now));
        writer.lengths().for_each(|length| meter.count_message(length));
        let posed = meter.receiver.charge(|| {
            receiver.receive(*now, writer);
            receiver.transmit(*now);
            let events = std::iter::from_fn(|| receiver.peer.next_event());
            events.map(std::hint::black_box).filter(|e| matches!(e, Event::Posed(_))).count()
        });
        receiver.lengths().for_each(|length| meter.count_message(length));
        meter.writer.charge(|| writer.receive(*now, receiver));
        posed
    }

    /// When either peer next has something to do.
    fn deadline(&self, meter: &mut Meter) -> Instant {
        let deadline = |host: &Host, work: &mut Work| work.charge(|| host.peer.deadline());
        let writer = deadline(&self.writer, &mut meter.writer);
        writer.min(deadline(&self.receiver, &mut meter.receiver)).max(self.now)
    }
}

impl Pair for Libdive {
    type Id = EntityId;

    fn new(scene: &Scene, precision: trials::Precision) -> Result<Self> {
        let mut now = Instant::ZERO;
        let mut writer = Host::new(1, now)?;
        let mut editor = writer.peer.edit(now);
        if precision == trials::Precision::Rounded {
            editor.set_precision(Precision::TRACKER);
        }
        let mut entities = Vec::new();
        for entity in &scene.entities {
            let parent = entity.parent.map_or(EntityId::ROOT, |index| entities[index]);
            let id = match scene.ensured {
                true => editor.ensure(parent, &entity.name)?,
                false => editor.create(parent, &entity.name)?,
            };
            editor.set_pose(id, to_pose(entity.pose))?;
            entities.push(id);
        }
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
            match self.receiver.peer.status() {
                Status::CaughtUp => return Ok(()),
                status if status.is_settled() => bail!("joining ended as {status:?}"),
                _ => self.now = self.deadline(meter),
            }
        }
        bail!("joining did not end")
    }

    fn play(&mut self, updates: &[Update], meter: &mut Meter) -> Result<usize> {
        meter.writer.charge(|| {
            let mut editor = self.writer.peer.edit(self.now);
            let mut write = |u: &Update| editor.set_pose(self.entities[u.entity], to_pose(u.pose));
            updates.iter().try_for_each(&mut write)
        })?;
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

    fn read(&mut self, mut visit: impl FnMut(Seen<'_, EntityId>)) {
        for entity in self.receiver.peer.world().entities() {
            let Pose { position, rotation } = entity.pose();
            visit(Seen {
                id: entity.id(),
                parent: entity
                    .parent()
                    .map(|parent| parent.id())
                    .filter(|&id| id != EntityId::ROOT),
                name: entity.name(),
                pose: trials::Pose { position: position.to_array(), rotation: rotation.to_array() },
            });
        }
    }

    fn into_receiver(self) -> impl Sized {
        self.receiver.peer
    }
}
