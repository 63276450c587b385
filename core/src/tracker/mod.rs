//! The tracker: a machine with no heap, which holds only its own few entities.
//!
//! It multicasts its writes in *reports*, and hears no multicast. Some peer acts as its *sponsor*:
//! that gives it world time, turns its paths into ids, and tells it how its registers stand.

mod error;
mod holdings;
mod mailbox;
mod register;
mod scalar;
mod session;
mod ticks;
mod uplink;

pub use error::TrackerError;
pub use mailbox::{Mailbox, TrackerMessage};
pub use scalar::Scalar;
pub use uplink::Uplink;

use self::holdings::{Entity, Holdings, Keyed};
use self::scalar::Coded;
use self::session::{Call, Session};
use self::ticks::Ticks;
use crate::endpoint::{Endpoint, Envelope};
use crate::name::{check_path, check_property, check_type};
use crate::wire::{
    Buffer, Class, Enlist, Enlisted, Grant, Key, Origin, Placing, Position, Probe, Reader,
    RecordWriter, RegisterKind, Rotation, SEALING, TRACKER_BODY, TRACKER_DATAGRAM, Welcome,
};
use crate::{
    Address, Channel, DVec3, DropReason, Duration, GroupId, Instant, Pose, Precision, Quat, Seed,
    Ticket, Transmit, Vec3, WorldTime,
};

/// A body, with room for the record that does not fit to be written and taken back.
type Body = heapless::Vec<u8, { TRACKER_BODY + 80 }>;

/// The reasons after these are only other machines'.
const REASONS: usize = DropReason::Own as usize + 1;

/// An `Option` whose `None` is all zeros, so that a tracker in a `static` takes no flash.
#[repr(u8)]
#[allow(clippy::large_enum_variant, reason = "there is no heap to box it on")]
enum Membership {
    None,
    Of(Endpoint),
}

impl Membership {
    fn as_ref(&self) -> Option<&Endpoint> {
        if let Self::Of(endpoint) = self { Some(endpoint) } else { None }
    }

    fn as_mut(&mut self) -> Option<&mut Endpoint> {
        if let Self::Of(endpoint) = self { Some(endpoint) } else { None }
    }
}

/// One of a tracker's entities. They are numbered from 0 in the order of their adding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntityHandle(pub u8);

/// One of a tracker's properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PropertyHandle(pub u8);

/// How a tracker stands with its world. It recovers from each of these by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TrackerStatus {
    /// No peer is answering. Writes wait, or go on being sent to where they last went.
    Searching,
    /// A peer is looking up its entities.
    Enlisting,
    /// Its writes are reaching the world.
    Live,
    /// An entity cannot be made: its path leads through an ephemeral entity or `/lost+found`.
    Refused,
}

/// A device's part in a world: up to `ENTITIES` entities, with `PROPERTIES` properties and types
/// among them. It borrows their names, and has no heap, I/O or clock of its own.
///
/// Every `now` is a reading of a 32-bit counter that wraps.
///
/// ```
/// use dive_core::*;
/// # fn ticks() -> u32 { 7 }
/// # fn send(_: Destination, _: &[u8]) {}
///
/// let mut tracker = Tracker::<1, 2>::new();
/// tracker.join(&"dive:open@lab".parse()?, Seed::from_device(b"serial 0451", 12)?, 1_000)?;
/// let head = tracker.entity("/trackers/head")?;
/// let (battery, led) = (tracker.property(head, "battery")?, tracker.follow(head, "led")?);
///
/// // In the main loop, having passed each datagram that came to `receive`:
/// tracker.set_pose(ticks(), head, Pose::IDENTITY)?;
/// tracker.set(ticks(), battery, Scalar::Int(87))?;
/// let lit = tracker.get(led)? == Some(Scalar::Bool(true));
///
/// let mut buffer = [0; TRACKER_DATAGRAM];
/// while let Some(Transmit { to, len }) = tracker.transmit(ticks(), &mut buffer) {
///     send(to, &buffer[..len]);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Tracker<'a, const ENTITIES: usize, const PROPERTIES: usize> {
    clock: Ticks,
    endpoint: Membership,
    session: Session,
    holdings: Holdings<'a, ENTITIES, PROPERTIES>,
    precision: Precision,
    /// How long a write may wait for others, and when those that wait must go.
    linger: Duration,
    bundle_at: Instant,
    /// The entity to enlist next.
    turn: u8,
    dropped: [u16; REASONS],
}

impl<'a, const ENTITIES: usize, const PROPERTIES: usize> Tracker<'a, ENTITIES, PROPERTIES> {
    /// A tracker that is in no world yet. It can be a `static`, which spares the stack a copy.
    pub const fn new() -> Self {
        Self {
            clock: Ticks::new(),
            endpoint: Membership::None,
            session: Session::new(),
            holdings: Holdings::new(),
            precision: Precision::EXACT,
            linger: Duration::ZERO,
            bundle_at: Instant::ZERO,
            turn: 0,
            dropped: [0; REASONS],
        }
    }

    /// Enters a world, and leaves any other. Every call needs a seed that was never used before.
    pub fn join(
        &mut self,
        ticket: &Ticket,
        seed: Seed,
        ticks_per_second: u32,
    ) -> Result<(), TrackerError> {
        if !Ticks::RATES.contains(&ticks_per_second) {
            return Err(TrackerError::TickRate);
        }
        if ticket.key().is_some() && !SEALING {
            return Err(TrackerError::NoSealing);
        }
        self.clock.set_rate(ticks_per_second);
        self.session.end();
        self.holdings.entities.iter_mut().for_each(|entity| entity.place = None);
        self.endpoint = Membership::Of(Endpoint::new(ticket, seed.incarnation));
        Ok(())
    }

    /// Sets how much poses are rounded from now on. The default is not at all.
    pub fn set_precision(&mut self, precision: Precision) {
        self.precision = precision;
    }

    /// Lets a write wait this long for others to share its datagram. By default only the writes
    /// made before a [`transmit`](Self::transmit) share one.
    pub fn set_linger(&mut self, linger: Duration) {
        self.linger = linger;
    }

    /// Adds the entity at a path from the root, which is [ensured](crate::Editor::ensure_path)
    /// whenever it is missing. So it is the same entity after a reboot.
    #[inline(never)]
    pub fn entity(&mut self, path: &'a str) -> Result<EntityHandle, TrackerError> {
        check_path(path)?;
        self.holdings.add_entity(path).map(EntityHandle)
    }

    /// Adds a property for the tracker to [set](Self::set).
    pub fn property(
        &mut self,
        entity: EntityHandle,
        key: &'a str,
    ) -> Result<PropertyHandle, TrackerError> {
        self.add_property(entity, key, false)
    }

    /// Adds a property whose value the tracker is [told](Self::get). It may set it as well.
    pub fn follow(
        &mut self,
        entity: EntityHandle,
        key: &'a str,
    ) -> Result<PropertyHandle, TrackerError> {
        self.add_property(entity, key, true)
    }

    /// Gives an entity a type, which takes the room of a property.
    pub fn add_type(&mut self, entity: EntityHandle, name: &'a str) -> Result<(), TrackerError> {
        check_type(name)?;
        let enlisted = Enlisted { key: Key { kind: RegisterKind::TYPE, name }, followed: false };
        let index = self.holdings.add_keyed(entity.0, enlisted)?;
        self.write_keyed(self.clock.now(), index.into(), Coded::from_array([1]));
        Ok(())
    }

    /// Sets the position and the rotation. `now` dates them, and may be up to 2^30 ticks ago.
    pub fn set_pose(
        &mut self,
        now: u32,
        entity: EntityHandle,
        pose: Pose,
    ) -> Result<(), TrackerError> {
        self.set_both(now, entity, Position::new(pose.position, self.precision)?, pose.rotation)
    }

    /// Like [`set_pose`](Self::set_pose), but it links no routines for double precision.
    #[inline(never)]
    pub fn set_pose_f32(
        &mut self,
        now: u32,
        entity: EntityHandle,
        position: Vec3,
        rotation: Quat,
    ) -> Result<(), TrackerError> {
        self.set_both(now, entity, Position::from_f32(position, self.precision)?, rotation)
    }

    /// Sets the position. It is sent with the last rotation, if one was ever set.
    pub fn set_position(
        &mut self,
        now: u32,
        entity: EntityHandle,
        position: DVec3,
    ) -> Result<(), TrackerError> {
        let position = Position::new(position, self.precision)?;
        self.write_pose(now, entity).map(|entity| entity.position = Some(position))
    }

    /// Sets the rotation. It is sent with the last position, if one was ever set.
    pub fn set_rotation(
        &mut self,
        now: u32,
        entity: EntityHandle,
        rotation: Quat,
    ) -> Result<(), TrackerError> {
        let rotation = Rotation::new(rotation, self.precision)?;
        self.write_pose(now, entity).map(|entity| entity.rotation = Some(rotation))
    }

    /// Says that the pose cannot be trusted, until the next one.
    pub fn occlude(&mut self, now: u32, entity: EntityHandle) -> Result<(), TrackerError> {
        self.write_pose(now, entity).map(|entity| entity.occluded = true)
    }

    /// Sets a property.
    pub fn set(
        &mut self,
        now: u32,
        property: PropertyHandle,
        value: Scalar<'_>,
    ) -> Result<(), TrackerError> {
        let value = self.keyed(property).and(value.encode())?;
        let now = self.clock.date(now);
        self.write_keyed(now, property.0.into(), value);
        Ok(())
    }

    /// The value of a followed property, if it has one.
    pub fn get(&self, property: PropertyHandle) -> Result<Option<Scalar<'_>>, TrackerError> {
        let coded = self.followed(property)?;
        (!coded.is_empty()).then(|| Scalar::decode(coded)).transpose()
    }

    /// Whether a followed property has this value. Unlike [`get`](Self::get), it links no routine
    /// to check text.
    pub fn holds(&self, property: PropertyHandle, value: Scalar<'_>) -> bool {
        matches!((self.followed(property), value.encode()), (Ok(held), Ok(value)) if *held == *value)
    }

    /// A followed property that the world has changed since this last returned it.
    pub fn next_change(&mut self) -> Option<PropertyHandle> {
        let mut all = self.holdings.keyed.iter_mut();
        all.position(|keyed| core::mem::take(&mut keyed.changed)).map(|at| PropertyHandle(at as u8))
    }

    /// Takes in a datagram, which is decrypted in place. One that is of no use is dropped and
    /// [counted](Self::dropped).
    #[inline(never)]
    pub fn receive(&mut self, now: u32, from: Address, datagram: &mut [u8]) {
        self.clock.read(now);
        if let Err(reason) = self.accept(self.clock.now(), from, datagram) {
            self.count_drop(reason);
        }
    }

    /// Writes the next datagram to send. Call it until it returns `None` after receiving, after
    /// writing, and when the [wait](Self::wait) is over. On a slow link, call it only when there is
    /// room to send: values that are overwritten meanwhile never go.
    #[inline(never)]
    pub fn transmit(&mut self, now: u32, buffer: &mut [u8; TRACKER_DATAGRAM]) -> Option<Transmit> {
        self.clock.read(now);
        let (now, mut body) = (self.clock.now(), Body::new());
        let envelope = match self.call_at() <= now {
            true => self.write_call(now, &mut body)?,
            false => self.write_report(now, &mut body)?,
        };
        let clock = (self.session.epoch, self.session.time(now));
        let len = self.endpoint.as_mut()?.seal((envelope, None), clock, &body, buffer);
        Some(Transmit { to: envelope.to, len })
    }

    /// How many ticks after the latest `now` to call [`transmit`](Self::transmit), if nothing
    /// arrives and nothing is written before then. It is at most a second's worth.
    pub fn wait(&self) -> u32 {
        self.clock.until(self.call_at().min(self.holdings.next_report(self.bundle_at).0))
    }

    /// Where to send a datagram for a group, once the tracker has joined a world.
    pub fn channel(&self, group: GroupId) -> Option<Channel> {
        Some(Channel::of(self.endpoint.as_ref()?.world, group))
    }

    /// How the tracker stood with its world at the latest `now`.
    pub fn status(&self) -> TrackerStatus {
        let entities = &self.holdings.entities;
        match self.session.sponsor(self.clock.now()) {
            None => TrackerStatus::Searching,
            _ if entities.iter().any(|entity| entity.refused) => TrackerStatus::Refused,
            _ if entities.iter().any(|entity| entity.unanswered) => TrackerStatus::Enlisting,
            _ => TrackerStatus::Live,
        }
    }

    /// What the world's clock read at the latest `now`, once a peer has answered.
    pub fn world_time(&self) -> Option<WorldTime> {
        (self.session.epoch.0 != 0).then(|| self.session.time(self.clock.now()))
    }

    /// How many datagrams were dropped for `reason`, modulo 65,536.
    pub fn dropped(&self, reason: DropReason) -> u16 {
        self.dropped.get(reason as usize).copied().unwrap_or(0)
    }

    fn count_drop(&mut self, reason: DropReason) {
        if let Some(count) = self.dropped.get_mut(reason as usize) {
            *count = count.wrapping_add(1);
        }
    }

    fn add_property(
        &mut self,
        entity: EntityHandle,
        name: &'a str,
        followed: bool,
    ) -> Result<PropertyHandle, TrackerError> {
        check_property(name)?;
        let key = Key { kind: RegisterKind::PROPERTY, name };
        self.holdings.add_keyed(entity.0, Enlisted { key, followed }).map(PropertyHandle)
    }

    fn keyed(&self, property: PropertyHandle) -> Result<&Keyed<'a>, TrackerError> {
        let keyed = self.holdings.keyed.get(usize::from(property.0));
        let is_property = |keyed: &&Keyed<'_>| keyed.enlisted.key.kind == RegisterKind::PROPERTY;
        keyed.filter(is_property).ok_or(TrackerError::NoSuchHandle)
    }

    fn followed(&self, property: PropertyHandle) -> Result<&[u8], TrackerError> {
        let keyed = self.keyed(property).ok().filter(|keyed| keyed.enlisted.followed);
        keyed.ok_or(TrackerError::NoSuchHandle)?.value.as_deref().ok_or(TrackerError::NotScalar)
    }

    fn set_both(
        &mut self,
        now: u32,
        entity: EntityHandle,
        position: Position,
        rotation: Quat,
    ) -> Result<(), TrackerError> {
        let rotation = Rotation::new(rotation, self.precision)?;
        let entity = self.write_pose(now, entity)?;
        (entity.position, entity.rotation) = (Some(position), Some(rotation));
        Ok(())
    }

    fn write_pose(
        &mut self,
        now: u32,
        entity: EntityHandle,
    ) -> Result<&mut Entity<'a>, TrackerError> {
        let entity = self.holdings.entities.get_mut(usize::from(entity.0));
        let (entity, now) = (entity.ok_or(TrackerError::NoSuchHandle)?, self.clock.date(now));
        self.bundle_at = self.bundle_at.min(now + self.linger);
        entity.pose.on_written(self.session.time(now));
        entity.occluded = false;
        Ok(entity)
    }

    fn write_keyed(&mut self, now: Instant, index: usize, value: Coded) {
        if let Some(keyed) = self.holdings.keyed.get_mut(index) {
            self.bundle_at = self.bundle_at.min(now + self.linger);
            keyed.register.on_written(self.session.time(now));
            keyed.value = Some(value);
        }
    }

    fn call_at(&self) -> Instant {
        let idle = self.endpoint.as_ref().is_none() || self.holdings.entities.is_empty();
        if idle { Instant::NEVER } else { self.session.call_at }
    }

    /// Hails a sponsor, or enlists with it the next entity that it has yet to answer for. With none
    /// of those the entities take turns, which shows that both ends are alive and agree.
    #[inline(never)]
    fn write_call(&mut self, now: Instant, body: &mut Body) -> Option<Envelope> {
        let sponsor = match self.session.call(now, self.endpoint.as_ref()?.me) {
            Call::Enlist(sponsor) => sponsor,
            Call::Hail { nonce } => {
                body.put(&Probe { nonce });
                return Some(Envelope::to_group(Class::Hail, GroupId::WORLD));
            }
        };
        let (entities, turn) = (&self.holdings.entities, usize::from(self.turn));
        let mut in_turn = (turn..turn + entities.len()).map(|index| index % entities.len());
        let first = in_turn.clone().next()?;
        let index = in_turn.find(|&index| entities[index].unanswered).unwrap_or(first);
        let (entity, sent) = (index as u8, now.as_micros() as u32);
        body.put(&Enlist { cookie: sponsor.cookie, sent, entity, path: entities[index].path });
        self.holdings.write_keys(entity, body);
        self.turn = entity + 1;
        Some(Envelope::to_peer(Class::Enlist, GroupId::WORLD, (sponsor.peer, sponsor.address)))
    }

    #[inline(never)]
    fn write_report(&mut self, now: Instant, body: &mut Body) -> Option<Envelope> {
        let (endpoint, (due, group)) =
            (self.endpoint.as_ref()?, self.holdings.next_report(self.bundle_at));
        if due > now {
            // Whatever is still unsent has no place yet, and goes when it is granted one.
            if self.bundle_at <= now {
                self.bundle_at = Instant::NEVER;
            }
            return None;
        }
        let origin = Origin { sender: endpoint.me, time: self.session.time(now) };
        let mut report = RecordWriter::new(body, endpoint.room(group, TRACKER_DATAGRAM), origin);
        // What does not fit stays due.
        let _ =
            self.holdings.write_report((endpoint.me, group), (now, now + self.linger), &mut report);
        Some(Envelope::to_group(Class::Report, group))
    }

    fn accept(
        &mut self,
        now: Instant,
        from: Address,
        datagram: &mut [u8],
    ) -> Result<(), DropReason> {
        let endpoint = self.endpoint.as_ref().ok_or(DropReason::OtherWorld)?;
        let header = endpoint.screen(datagram)?;
        match header.class {
            Class::Answer => {}
            Class::Grant => self.session.expects(&header)?,
            _ => return Err(DropReason::Unwanted),
        }
        // Deriving the key each time, five times a second, saves the memory to keep it in.
        let cipher = endpoint.keyring.cipher_of(header.sender);
        let mut body = Reader(cipher.open(&header, self.session.epoch, datagram)?);
        if header.class == Class::Answer {
            let (answer, old): (Welcome, _) = (body.take()?, self.session.epoch);
            let old_time = self.session.time(now);
            self.session.on_answer((now, endpoint.me), (&header, from), &answer)?;
            if self.session.epoch != old {
                self.holdings.on_new_epoch(old_time, answer.time);
            }
            self.holdings.entities.iter_mut().for_each(|entity| entity.unanswered = true);
            return Ok(());
        }
        let grant: Grant = body.take()?;
        if grant.tracker != endpoint.me {
            return Err(DropReason::Unwanted);
        }
        self.session.on_grant(now, &header, grant.sent);
        if self.holdings.on_grant(now, &grant, body)? {
            self.bundle_at = self.bundle_at.min(now + self.linger);
        }
        if self.holdings.entities.iter().any(|entity| entity.unanswered) {
            self.session.hurry(now, !matches!(grant.placing, Placing::Pending));
        }
        Ok(())
    }
}

impl<const ENTITIES: usize, const PROPERTIES: usize> Default for Tracker<'_, ENTITIES, PROPERTIES> {
    fn default() -> Self {
        Self::new()
    }
}
