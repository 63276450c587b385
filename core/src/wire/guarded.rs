//! How a guarded entity travels.
//!
//! All of it is keyed registers, its home, pose and death too, and each value ends in a *warrant*.
//! So whatever passes registers on passes signatures on, and any one can be checked alone.

use serde::{Deserialize, Serialize};

use super::record::run;
use super::record_reader::pose_formats;
use super::{Buffer, Change, Home, Key, Malformed, Position, Reader, RegisterKind, Rotation};
use crate::{EntityId, Identity, Stamp};

/// An Ed25519 signature, in its two halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Signature(pub [[u8; 32]; 2]);

/// What sets a guardian's guarded ids apart: the incarnation that made one, and a count.
pub type Salt = [u8; 12];

/// The guardian's word for one value of one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Warrant {
    /// With the salt and the world's full name, this gives the entity's id.
    pub guardian: Identity,
    /// The same in all of an entity's registers.
    pub salt: Salt,
    /// Of the world's full name, the id, the stamp, the key and the value.
    pub signature: Signature,
}

impl Warrant {
    /// How many bytes one takes.
    pub const LEN: usize = 32 + 12 + 64;

    /// Parts what a guarded entity's register holds into its value and its warrant.
    pub fn split(bytes: &[u8]) -> (&[u8], Option<Self>) {
        let value = Self::strip(bytes);
        (value, Reader(&bytes[value.len()..]).take().ok())
    }

    /// The value alone. Only a claim that was never made outright is too short to have a warrant.
    pub(crate) fn strip(bytes: &[u8]) -> &[u8] {
        &bytes[..bytes.len().checked_sub(Self::LEN).unwrap_or(bytes.len())]
    }
}

impl Key<'static> {
    /// Where a guarded entity has its whole pose, then its position alone and its rotation alone.
    /// One signature thus covers any write, and between equal stamps the later of these wins.
    pub const POSES: [Self; 3] = [
        Self { kind: RegisterKind::POSE, name: "" },
        Self { kind: RegisterKind::POSE, name: "position" },
        Self { kind: RegisterKind::POSE, name: "rotation" },
    ];
}

impl<'a> Change<'a> {
    /// Appends the value that stands for this change to a guarded entity, and returns its key.
    pub fn write_guarded(self, out: &mut impl Buffer) -> Key<'a> {
        match self {
            Self::Pose(position, rotation) => {
                out.put(&run::of_poses(position.map(|p| p.format), rotation.map(|r| r.format)));
                position.inspect(|position| position.write(out));
                rotation.inspect(|rotation| rotation.write(out));
                pose_key(position, rotation)
            }
            Self::Home(Home { parent, order, name }) => {
                out.put(&(parent.creator().to_le_bytes(), parent.counter(), order, name));
                Key::sole(RegisterKind::HOME)
            }
            Self::Keyed(key, value) => {
                out.append(value);
                key
            }
        }
    }

    /// The reverse of [`Self::write_guarded`].
    pub(crate) fn read_guarded(key: Key<'a>, value: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader(value);
        let (change, proper) = match key.kind {
            RegisterKind::POSE => {
                let kind = Some(reader.take()?).filter(|&kind| kind >= run::POSES);
                let (p, r) = kind.and_then(pose_formats).ok_or(Malformed::Encoding)?;
                let position = p.map(|format| Position::read(&mut reader, format)).transpose()?;
                let rotation = r.map(|format| Rotation::read(&mut reader, format)).transpose()?;
                (Self::Pose(position, rotation), pose_key(position, rotation))
            }
            RegisterKind::HOME => {
                let (creator, counter, order, name) = reader.take()?;
                let parent = EntityId::new(u64::from_le_bytes(creator), counter);
                (Self::Home(Home { parent, order, name }), Key::sole(key.kind))
            }
            RegisterKind::DEATH => (Self::Keyed(key, value), Key::sole(key.kind)),
            _ => return Ok(Self::Keyed(key, value)),
        };
        (key == proper && reader.is_empty()).then_some(change).ok_or(Malformed::Encoding)
    }
}

fn pose_key(position: Option<Position>, rotation: Option<Rotation>) -> Key<'static> {
    Key::POSES[usize::from(rotation.is_none()) + 2 * usize::from(position.is_none())]
}

/// Checks all of a write to a guarded entity but its signature.
#[cold]
pub(super) fn check_guarded(
    (id, stamp): (EntityId, Stamp),
    key: Key<'_>,
    bytes: &[u8],
) -> Result<(), Malformed> {
    let value = Warrant::strip(bytes);
    let is_sound = match value.len() < bytes.len() {
        true => stamp > Stamp::INITIAL,
        // It says no more than any write does by travelling on a group, and shows nothing.
        false => stamp == Stamp::INITIAL && key.kind == RegisterKind::GROUP,
    };
    match Change::read_guarded(key, value)? {
        _ if !is_sound => Err(Malformed::Id),
        Change::Home(home) => home.check(id),
        Change::Keyed(key, value) => key.check(value),
        Change::Pose(..) => Ok(()),
    }
}
