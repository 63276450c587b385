//! The keyed registers whose values mean something to the protocol.

use glam::DVec3;
use serde::{Deserialize, Serialize};

use super::{Buffer, MAX_VALUE, Malformed, Reader, Warrant, check_value};
use crate::motion::Motion;
use crate::name::{check_label, check_property};
use crate::{Bounds, Duration, GroupId, MAX_NAME, Stamp};

/// What a keyed register holds. Kinds that a peer does not know are stored, hashed and passed on
/// like any other, so that peers of different ages still converge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RegisterKind(pub u8);

impl RegisterKind {
    /// Three `f32`, under an empty name.
    pub const SCALE: Self = Self(0);
    /// The byte 1, under the type's name.
    pub const TYPE: Self = Self(1);
    /// A value, under the property's key.
    pub const PROPERTY: Self = Self(2);
    /// The group that the entity's registers travel on, in five bytes.
    pub const GROUP: Self = Self(3);
    /// The name and bounds of the group that its children travel on.
    pub const CARRIES: Self = Self(4);
    /// An epoch's tag, and how the pose that has the same stamp goes on moving.
    pub const MOTION: Self = Self(5);
    /// The byte 1: the pose cannot be trusted until a later one is written.
    pub const OCCLUDED: Self = Self(6);
    /// A rank, a name and a target, under the link's id.
    pub const LINK: Self = Self(8);
    /// A guarded entity's home.
    pub const HOME: Self = Self(16);
    /// A guarded entity's pose, or [a part](Key::POSES) of it.
    pub const POSE: Self = Self(17);
    /// Nothing: a guarded entity that has this has been destroyed.
    pub const DEATH: Self = Self(18);
}

/// Which keyed register of an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key<'a> {
    /// What it holds.
    pub kind: RegisterKind,
    /// Which one of that kind.
    pub name: &'a str,
}

impl Key<'_> {
    /// The key of a register of which an entity has only one.
    pub const fn sole(kind: RegisterKind) -> Self {
        Self { kind, name: "" }
    }

    pub(super) fn check(&self, value: &[u8]) -> Result<(), Malformed> {
        let require = |valid: bool, otherwise| valid.then_some(()).ok_or(otherwise);
        let named = match self.kind {
            RegisterKind::TYPE => check_label(self.name).is_ok(),
            RegisterKind::PROPERTY => check_property(self.name).is_ok(),
            kind if kind <= RegisterKind::OCCLUDED => self.name.is_empty(),
            _ => self.name.len() <= MAX_NAME,
        };
        require(named, Malformed::Name)?;
        match self.kind {
            #[cfg(feature = "alloc")]
            RegisterKind::LINK => super::link::check_link(self.name, value),
            RegisterKind::GROUP => require(value.len() == 5, Malformed::Encoding),
            _ if value.is_empty() => Ok(()),
            RegisterKind::SCALE => {
                let finite = |bytes: &[u8; 4]| f32::from_le_bytes(*bytes).is_finite();
                let valid = value.len() == 12 && value.as_chunks().0.iter().all(finite);
                require(valid, Malformed::Number)
            }
            RegisterKind::TYPE | RegisterKind::OCCLUDED => {
                require(value == [1], Malformed::Encoding)
            }
            RegisterKind::PROPERTY => check_value(value),
            RegisterKind::CARRIES => Carries::read(value).map(drop),
            RegisterKind::MOTION => Moving::read(value).map(drop),
            _ => require(value.len() <= MAX_VALUE, Malformed::Limit),
        }
    }
}

/// A value of [`RegisterKind::GROUP`] with its stamp. The greater claim wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Claim {
    pub(crate) stamp: Stamp,
    pub(crate) group: GroupId,
    /// A guarded entity's goes wherever the claim does, into markers too.
    pub(crate) warrant: Option<Warrant>,
}

impl Claim {
    /// What any write says by travelling on a group, so that an entity that has never moved needs
    /// no register for it.
    pub(crate) fn implicit(group: GroupId) -> Self {
        Self { stamp: Stamp::INITIAL, group, warrant: None }
    }

    pub(crate) fn read(stamp: Stamp, value: &[u8]) -> Self {
        let group = GroupId::from_number(Reader(value).big_endian(5).unwrap_or_default());
        Self { stamp, group, warrant: Warrant::split(value).1 }
    }

    pub(crate) fn value(self) -> heapless::Vec<u8, { 5 + Warrant::LEN }> {
        let mut value = heapless::Vec::new();
        value.put_big_endian(self.group.to_number(), 5);
        self.warrant.inspect(|warrant| value.put(warrant));
        value
    }
}

/// A value of [`RegisterKind::CARRIES`].
#[derive(Clone, Copy)]
pub(crate) struct Carries<'a> {
    pub(crate) name: &'a str,
    pub(crate) bounds: Option<Bounds>,
}

impl<'a> Carries<'a> {
    pub(crate) fn read(value: &'a [u8]) -> Result<Self, Malformed> {
        let (name, corners): (&str, Option<[[f64; 3]; 2]>) = Reader(value).take()?;
        check_label(name).map_err(|_| Malformed::Name)?;
        if !corners.iter().flatten().flatten().all(|number| number.is_finite()) {
            return Err(Malformed::Number);
        }
        let bounds = corners.map(|[a, b]| Bounds::new(DVec3::from(a), DVec3::from(b)));
        Ok(Self { name, bounds })
    }

    pub(crate) fn write(self, out: &mut impl Buffer) {
        let corners = self.bounds.map(|bounds| [bounds.min.to_array(), bounds.max.to_array()]);
        out.put(&(self.name, corners));
    }
}

/// A value of [`RegisterKind::MOTION`].
#[derive(Clone, Copy)]
pub(crate) struct Moving {
    /// Stamps from another epoch say nothing of how long ago the motion began.
    pub(crate) epoch_tag: u16,
    /// How long before its stamp the pose was sampled.
    pub(crate) lead: Duration,
    pub(crate) motion: Motion,
}

impl Moving {
    pub(crate) fn read(value: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader(value);
        Ok(Self {
            epoch_tag: u16::from_le_bytes(reader.array()?),
            lead: Duration::from_micros(reader.take::<u32>()?.into()),
            motion: Motion::read(&mut reader)?,
        })
    }

    pub(crate) fn write(self, out: &mut impl Buffer) {
        out.append(&self.epoch_tag.to_le_bytes());
        out.put(&self.lead.as_micros());
        self.motion.write(out);
    }
}
