//! Reading an entity.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{self, Write as _};
use core::iter::{from_fn, successors};

use glam::{DVec3, Quat, Vec3};
use smallvec::SmallVec;

use super::keyed::{Place, Register};
use super::table::{Flags, Row, Slot};
use super::{Frame, Grab, Location, World, location, tree};
use crate::motion::Motion;
use crate::name::split_namesake;
use crate::wire::{Carries, Key, Moving, Reader, RegisterKind};
use crate::{Bounds, Duration, EntityId, GroupId, Pose, Stamp, Transform, Value, WorldTime};

/// A view of one entity in a [`World`].
#[derive(Clone, Copy)]
pub struct Entity<'a> {
    world: &'a World,
    slot: Slot,
}

impl<'a> Entity<'a> {
    #[inline]
    pub(crate) fn new(world: &'a World, slot: Slot) -> Self {
        Self { world, slot }
    }

    /// Its identity.
    pub fn id(self) -> EntityId {
        self.row().id
    }

    /// Its name, which siblings may share. The root's is empty.
    pub fn name(self) -> &'a str {
        &self.row().name
    }

    /// The number that sorts it among its siblings, before their ids do.
    pub fn order(self) -> i64 {
        self.row().order
    }

    /// Its position relative to its parent, in metres.
    #[inline]
    pub fn position(self) -> DVec3 {
        self.row().position().metres()
    }

    /// Its rotation relative to its parent.
    #[inline]
    pub fn rotation(self) -> Quat {
        self.row().rotation().quaternion()
    }

    /// Its position and rotation.
    #[inline]
    pub fn pose(self) -> Pose {
        Pose::new(self.position(), self.rotation())
    }

    /// Its scale along its own axes.
    pub fn scale(self) -> Vec3 {
        let bytes = self.sole(RegisterKind::SCALE).map(Register::value);
        let scale = bytes.and_then(|bytes| Reader(bytes).take().ok());
        scale.map_or(Vec3::ONE, Vec3::from_array)
    }

    /// Its pose and scale, as written. Links can [give it others](Self::linked_transform).
    pub fn transform(self) -> Transform {
        Transform { pose: self.pose(), scale: self.scale() }
    }

    /// When its pose was last written, if it ever was.
    pub fn pose_time(self) -> Option<WorldTime> {
        let stamp = self.pose_stamp();
        stamp
            .is_written()
            .then(|| stamp.time() - self.moving().map_or(Duration::ZERO, |moving| moving.lead))
    }

    /// Whether its writer has [said](crate::Editor::occlude) that the pose cannot be trusted.
    pub fn is_occluded(self) -> bool {
        self.sole(RegisterKind::OCCLUDED)
            .is_some_and(|register| register.stamp >= self.pose_stamp())
    }

    /// Where it is at a [world time](crate::Peer::world_time): extrapolated if its writer sends
    /// motion, interpolated if a [history](crate::Peer::keep_history) is kept, moved by the animations
    /// that [play](crate::Editor::start_playback), and taken from its [leaders](Self::leader) if it has any.
    /// `None` if `frame` names an entity that is not here.
    pub fn locate(self, time: WorldTime, frame: Frame) -> Option<Location> {
        location::locate(self, time, frame)
    }

    /// The group that its changes travel on.
    pub fn group(self) -> GroupId {
        self.world.table.group_of(self.slot)
    }

    /// The name of the group that it carries for everything under it.
    pub fn carried_group(self) -> Option<&'a str> {
        self.world.shards.carriers.get(&self.slot)?;
        Some(Carries::read(self.register(RegisterKind::CARRIES, "")?).ok()?.name)
    }

    /// The space that the group that it carries takes up.
    pub fn bounds(self) -> Option<Bounds> {
        self.world.shards.carriers.get(&self.slot)?.bounds
    }

    /// Whether it carries a group that this peer has not joined, so that its children are missing.
    pub fn is_stub(self) -> bool {
        !self.world.is_joined(self.world.group_under(self.slot))
    }

    /// Who has [grabbed](crate::Editor::own) it. An ephemeral entity needs no grab: it is its
    /// maker's, and reads as free.
    pub fn grab(self) -> Grab {
        self.world.grabs.status(self.id())
    }

    /// Its types, sorted.
    pub fn types(self) -> impl Iterator<Item = &'a str> {
        self.registers(RegisterKind::TYPE).map(|(name, _)| name)
    }

    /// Whether it has exactly this type: see also [`is_a`](Self::is_a).
    pub fn has_type(self, name: &str) -> bool {
        self.register(RegisterKind::TYPE, name).is_some()
    }

    /// A copy of the property with this key.
    pub fn property(self, key: &str) -> Option<Value> {
        Value::decode(&mut Reader(self.register(RegisterKind::PROPERTY, key)?)).ok()
    }

    /// The keys of its properties, sorted.
    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        self.registers(RegisterKind::PROPERTY).map(|(key, _)| key)
    }

    /// Copies of its properties, sorted by key.
    pub fn properties(self) -> impl Iterator<Item = (&'a str, Value)> {
        self.registers(RegisterKind::PROPERTY)
            .filter_map(|(key, bytes)| Some((key, Value::decode(&mut Reader(bytes)).ok()?)))
    }

    /// The entity above it. Only the root has none.
    pub fn parent(self) -> Option<Self> {
        tree::shown_parent(&self.world.table, self.slot).map(|slot| self.at(slot))
    }

    /// The entity, its parent, and so on up to the root.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        successors(Some(self), |entity| entity.parent())
    }

    /// Its children, in the order that every peer sees.
    pub fn children(self) -> impl ExactSizeIterator<Item = Self> + DoubleEndedIterator {
        let children = self.world.tree.children(&self.world.table, self.slot);
        children.into_iter().map(move |slot| self.at(slot))
    }

    /// The entity and everything under it, each before its children.
    pub fn subtree(self) -> impl Iterator<Item = Self> {
        let mut stack = Vec::from([self]);
        from_fn(move || stack.pop().inspect(|entity| stack.extend(entity.children().rev())))
    }

    /// The first child with this name, or the child that `name~id` means.
    pub fn child(self, name: &str) -> Option<Self> {
        if let Some((name, id)) = split_namesake(name) {
            let child = self.world.entity(id)?;
            return (child.name() == name && child.parent()?.slot == self.slot).then_some(child);
        }
        let child = self.world.tree.child(&self.world.table, self.slot, name);
        child.map(|slot| self.at(slot))
    }

    /// Its path from the root. A step is `name~id` where an earlier sibling has the same name.
    pub fn path(self) -> String {
        let lineage: SmallVec<[_; 16]> = self.lineage().collect();
        let mut path = String::with_capacity(lineage.iter().map(|e| e.name().len() + 1).sum());
        for pair in lineage.windows(2).rev() {
            let (entity, parent) = (pair[0], pair[1]);
            path.push('/');
            path.push_str(entity.name());
            if self.world.tree.has_namesakes()
                && parent.child(entity.name()).is_some_and(|first| first.slot != entity.slot)
            {
                write!(path, "~{}", entity.id()).expect("a string takes any text");
            }
        }
        if path.is_empty() { "/".into() } else { path }
    }

    pub(crate) fn slot(self) -> Slot {
        self.slot
    }

    /// Where its own registers put it in its parent, whatever its links say.
    pub(crate) fn locate_unlinked(self, time: WorldTime) -> Location {
        location::unlinked(self, time)
    }

    pub(crate) fn world(self) -> &'a World {
        self.world
    }

    /// How it is moving, if its writer said so along with its latest pose.
    pub(crate) fn motion(self) -> Option<Motion> {
        self.moving().map(|moving| moving.motion)
    }

    #[inline]
    fn moving(self) -> Option<Moving> {
        let register = self
            .sole(RegisterKind::MOTION)
            .filter(|register| register.stamp == self.pose_stamp())?;
        let moving = Moving::read(register.value()).ok()?;
        (moving.epoch_tag == self.world.epoch_tag).then_some(moving)
    }

    pub(crate) fn pose_stamp(self) -> Stamp {
        self.row().pose_stamp()
    }

    /// The stamp and the bytes of a keyed register, which are empty if it is unwritten or removed.
    pub(crate) fn stamped(self, key: Key<'_>) -> (Stamp, &'a [u8]) {
        let register = self.world.keyed.get(&Place::new(self.slot, key));
        register.map_or((Stamp::UNWRITTEN, &[]), |register| (register.stamp, register.value()))
    }

    #[inline]
    fn sole(self, kind: RegisterKind) -> Option<&'a Register> {
        let may_have = self.row().is(Flags::KEYED) && self.world.keyed.may_have(self.slot, kind);
        let place = may_have.then(|| Place::new(self.slot, Key::sole(kind)))?;
        self.world.keyed.get(&place).filter(|register| !register.value().is_empty())
    }

    /// Its parent as written, which differs from the one shown while it is lost.
    pub(crate) fn written_parent(self) -> EntityId {
        self.world.table[self.row().parent].id
    }

    fn at(self, slot: Slot) -> Self {
        Self::new(self.world, slot)
    }

    #[inline]
    fn row(self) -> &'a Row {
        &self.world.table[self.slot]
    }

    pub(crate) fn register(self, kind: RegisterKind, name: &str) -> Option<&'a [u8]> {
        let place =
            self.row().is(Flags::KEYED).then(|| Place::new(self.slot, Key { kind, name }))?;
        let value = self.world.keyed.get(&place)?.value();
        (!value.is_empty()).then_some(value)
    }

    fn registers(self, kind: RegisterKind) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let all = || self.world.keyed.range(Place::all_of_kind(self.slot, kind));
        let registers = self.row().is(Flags::KEYED).then(all).into_iter().flatten();
        registers
            .filter(|(_, register)| !register.value().is_empty())
            .map(|(place, register)| (place.key().name, register.value()))
    }
}

impl fmt::Debug for Entity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Entity({:?}, {})", self.path(), self.id())
    }
}
