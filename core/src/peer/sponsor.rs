//! Standing in for trackers, which hold no tree and hear no multicast.
//!
//! All that is kept of a tracker is what it last enlisted, so any peer can take over at any time.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::iter::from_fn;

use super::Editor;
use crate::endpoint::Tail;
use crate::transport::{Envelope, Reach, Source, Transport};
use crate::wire::{
    Buffer, Class, Crowd, Enlist, Enlisted, Grant, Granted, Key, MAX_SCALAR, Placing, Reader,
    RegisterKind, TRACKER_BODY,
};
use crate::world::Entity;
use crate::{Address, DropReason, Duration, EntityId, GroupId, Incarnation, Instant, Stamp, World};

const MAX_HAILS: usize = 64;
/// A peer that leaves groups out would have to join the tracker's, so it lets others answer first.
const RELUCTANCE: Duration = Duration::from_millis(150);
/// Anyone can replay a hail, so answers come no closer than this.
const ANSWER_SPACING: Duration = Duration::from_millis(10);
const FORGET_AFTER: Duration = Duration::from_secs(2);
/// Changes are looked for this often, or more rarely if that would take much of the time.
const LOOK_SPACING: Duration = Duration::from_millis(1);
const LOOK_SPACING_EACH: Duration = Duration::from_micros(10);
const REPEAT_AFTER: Duration = Duration::from_millis(5);
/// At least what a ward costs, with a tracker of its own.
const WARD_COST: usize = 2_048;

/// Trackers that wait for an answer, in case another peer gives one first.
pub(super) struct Hails {
    waiting: BTreeMap<Incarnation, (Source, u64)>,
    due: Instant,
    earliest: Instant,
}

impl Hails {
    pub(super) fn new() -> Self {
        Self { waiting: BTreeMap::new(), due: Instant::NEVER, earliest: Instant::ZERO }
    }

    pub(super) fn on_hail(
        &mut self,
        net: &mut Transport,
        (source, crowd): (&Source, Crowd),
        nonce: u64,
        reluctant: bool,
    ) {
        if self.waiting.is_empty() {
            let wait = net.dice.backoff(Reach::of_waking(net.link.typical_distance(), crowd));
            self.due = net.now.max(self.earliest) + wait + RELUCTANCE * u64::from(reluctant);
        }
        if self.waiting.len() < MAX_HAILS {
            self.waiting.insert(source.peer, (*source, nonce));
        }
    }

    /// Takes the hails, to answer them or because another peer has.
    pub(super) fn take(&mut self, now: Instant) -> impl Iterator<Item = (Source, u64)> + use<> {
        if !self.waiting.is_empty() {
            (self.due, self.earliest) = (Instant::NEVER, now + ANSWER_SPACING);
        }
        core::mem::take(&mut self.waiting).into_values()
    }

    pub(super) fn deadline(&self) -> Instant {
        self.due
    }
}

/// One entity of a tracker.
struct Ward {
    id: Option<EntityId>,
    keys: Box<[u8]>,
    /// What [`Self::sight`] gave at the last grant.
    told: u64,
    repeats: Tail,
}

struct Client {
    address: Address,
    heard: Instant,
    wards: BTreeMap<u8, Ward>,
}

pub(super) struct Sponsor {
    clients: BTreeMap<Incarnation, Client>,
    wards: usize,
    max_wards: usize,
    /// The revision of the world's properties at the last look, and the earliest for the next.
    looked: (u64, Instant),
    repeat_at: Instant,
}

impl Sponsor {
    pub(super) fn new(memory: usize) -> Self {
        Self {
            clients: BTreeMap::new(),
            wards: 0,
            max_wards: memory / WARD_COST,
            looked: (0, Instant::ZERO),
            repeat_at: Instant::NEVER,
        }
    }

    pub(super) fn has(&self, tracker: Incarnation) -> bool {
        self.clients.contains_key(&tracker)
    }

    /// The number that a tracker knows an entity by, if it is one of its own.
    pub(super) fn number_of(&self, tracker: Incarnation, id: EntityId) -> Option<u8> {
        let mut wards = self.clients.get(&tracker)?.wards.iter();
        wards.find(|(_, ward)| ward.id == Some(id)).map(|(&number, _)| number)
    }

    pub(super) fn has_room(&self) -> bool {
        self.wards < self.max_wards
    }

    pub(super) fn on_enlist(
        &mut self,
        editor: &mut Editor<'_>,
        net: &mut Transport,
        source: &Source,
        body: &[u8],
    ) -> Result<(), DropReason> {
        let mut keys = Reader(body);
        let Enlist { cookie, sent, entity, path } = keys.take()?;
        if cookie != net.link.cookie(source) {
            return Err(DropReason::Unverified);
        }
        let answer: usize = enlisted(keys.0).map(|key| key.max_lens()[1]).sum();
        if body.len().max(Grant::MAX_LEN + answer) > TRACKER_BODY {
            return Err(DropReason::Malformed);
        }
        let known = |client: &Client| client.wards.contains_key(&entity);
        if !self.has_room() && !self.clients.get(&source.peer).is_some_and(known) {
            return Err(DropReason::Busy);
        }
        let (address, heard, wards) = (source.address, net.now, BTreeMap::new());
        let client = self.clients.entry(source.peer).or_insert(Client { address, heard, wards });
        (client.address, client.heard) = (address, heard);

        let (found, to) = (resolve(editor, path), (source.peer, address));
        let mut ward = Ward { id: found.ok(), keys: keys.0.into(), told: 0, repeats: Tail::new() };
        ward.grant(editor.world, net, (to, entity), (Some(sent), found.err()));
        self.wards += usize::from(client.wards.insert(entity, ward).is_none());

        // Its other entities may have moved or died, and must stay in view.
        for (&entity, ward) in &mut client.wards {
            self.repeat_at = self.repeat_at.min(ward.look(editor.world, net, (to, entity)));
            if let Some(parent) = ward.entity(editor.world).and_then(Entity::parent) {
                let _ = editor.hold(parent.id());
            }
        }
        Ok(())
    }

    /// Tells each tracker what has changed.
    pub(super) fn tick(&mut self, world: &World, net: &mut Transport) {
        if self.deadline(world) > net.now {
            return;
        }
        let spacing = LOOK_SPACING.max(LOOK_SPACING_EACH * self.wards as u64);
        (self.looked, self.repeat_at) =
            ((world.property_revision, net.now + spacing), Instant::NEVER);
        for (&tracker, client) in &mut self.clients {
            for (&entity, ward) in &mut client.wards {
                let to = (tracker, client.address);
                self.repeat_at = self.repeat_at.min(ward.look(world, net, (to, entity)));
            }
        }
    }

    #[inline]
    pub(super) fn deadline(&self, world: &World) -> Instant {
        let changed = self.wards > 0 && world.property_revision != self.looked.0;
        if changed { self.looked.1 } else { self.repeat_at.max(self.looked.1) }
    }

    pub(super) fn forget_silent(&mut self, now: Instant) {
        self.clients.retain(|_, client| now - client.heard < FORGET_AFTER);
        self.wards = self.clients.values().map(|client| client.wards.len()).sum();
    }

    pub(super) fn memory(&self) -> usize {
        self.wards * WARD_COST
    }
}

/// A tracker, its address, and the number that it knows an entity by.
type Recipient = ((Incarnation, Address), u8);

impl Ward {
    fn entity<'a>(&self, world: &'a World) -> Option<Entity<'a>> {
        world.entity(self.id?)
    }

    /// A number that changes whenever the tracker has something to learn.
    fn sight(&self, world: &World, tracker: Incarnation) -> u64 {
        let Some(entity) = self.entity(world) else {
            return 0;
        };
        let stamps = enlisted(&self.keys).map(|key| entity.stamped(key.key).0);
        let foreign = stamps.filter(|stamp| *stamp != Stamp::by(tracker, stamp.time()));
        let times = foreign.map(|stamp| stamp.time().as_micros());
        times.fold(!entity.group().to_number(), u64::wrapping_add)
    }

    /// Sends a grant if one is due, and returns when to repeat it.
    fn look(&mut self, world: &World, net: &mut Transport, to: Recipient) -> Instant {
        if self.sight(world, to.0.0) != self.told {
            self.repeats.on_sent(net.now, REPEAT_AFTER);
        } else if self.repeats.deadline() <= net.now {
            self.repeats.on_reminded(net.now);
        } else {
            return self.repeats.deadline();
        }
        self.grant(world, net, to, (None, None));
        self.repeats.deadline()
    }

    fn grant(
        &mut self,
        world: &World,
        net: &mut Transport,
        ((tracker, address), number): Recipient,
        (sent, obstacle): (Option<u32>, Option<Placing>),
    ) {
        self.told = self.sight(world, tracker);
        let entity = self.entity(world);
        let placing = entity.map_or(obstacle.unwrap_or(Placing::Pending), |entity| {
            let (occluded, _) = entity.stamped(Key::sole(RegisterKind::OCCLUDED));
            Placing::At {
                creator: entity.id().creator(),
                counter: entity.id().counter(),
                group: entity.group().to_number(),
                posed: entity.pose_stamp().max(occluded).time(),
            }
        });
        let envelope = Envelope::to_peer(Class::Grant, GroupId::WORLD, (tracker, address));
        net.post.send_with(envelope, |out: &mut Vec<u8>| {
            out.put(&Grant { tracker, sent, entity: number, placing });
            for Enlisted { key, followed } in enlisted(&self.keys) {
                if let Some((stamp, value)) = entity.map(|entity| entity.stamped(key)) {
                    let value = (followed && value.len() <= MAX_SCALAR).then_some(value);
                    out.put(&Granted { time: stamp.time(), value });
                }
            }
        });
    }
}

fn enlisted(keys: &[u8]) -> impl Iterator<Item = Enlisted<'_>> {
    let mut reader = Reader(keys);
    from_fn(move || reader.take().ok())
}

/// Ensures each step of a path, once the group that it would be in has been fetched.
fn resolve(editor: &mut Editor<'_>, path: &str) -> Result<EntityId, Placing> {
    let mut steps = path.strip_prefix('/').unwrap_or(path).split('/');
    let found = steps.try_fold(EntityId::ROOT, |parent, name| {
        editor.hold(parent).map_err(|_| Placing::Refused)?;
        let world = editor.world();
        if !world.row_of(parent).is_some_and(|slot| world.has_fetched(world.group_under(slot))) {
            return Err(Placing::Pending);
        }
        let id =
            crate::check_name(name).ok().and_then(|()| editor.ensure_path_from(parent, name).ok());
        id.filter(|id| !id.is_ephemeral() && !id.is_built_in()).ok_or(Placing::Refused)
    })?;
    // A tracker signs nothing, so nobody would take its writes.
    if found.is_guarded() { Err(Placing::Refused) } else { Ok(found) }
}
