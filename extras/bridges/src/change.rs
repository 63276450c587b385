//! What a datagram asks for, whichever program sent it, and how that is written to a world.

use std::collections::HashSet;
use std::hash::BuildHasher;

use dive_core::{DVec3, Editor, EntityId, Message, Pose, Quat, Value, Vec3, check_name};
use dive_std::Host;

/// The most entities and properties that one sender's addresses may come to.
pub(crate) const MAX_ADDRESSES: usize = 100_000;
/// The most parts of an address, and levels of arrays.
pub(crate) const MAX_DEPTH: usize = 32;

/// Why a datagram, or a message in one, was left out.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// It is not OSC.
    #[error("a datagram is not OSC: {0}")]
    NotOsc(String),
    /// It is not what opentrack sends.
    #[error("a datagram has {0} bytes, and not the 48 of opentrack's \"UDP over network\"")]
    NotOpentrack(usize),
    /// A message has the wrong arguments for its address.
    #[error("{address} takes {wanted}")]
    Arguments {
        /// Its address.
        address: String,
        /// What it should have had.
        wanted: &'static str,
    },
    /// An address or an array is too deep.
    #[error("an address or an array has more than {MAX_DEPTH} levels")]
    TooDeep,
    /// The sender has used too many addresses.
    #[error("more than {MAX_ADDRESSES} different addresses have come")]
    TooManyAddresses,
    /// A script can write anywhere, so a sender with no key may not set one.
    #[error("a bridge does not set the property {0}")]
    Script(String),
    /// A message on its way out is too large.
    #[error("{0} does not fit a datagram of 8 kB")]
    TooLarge(String),
    /// The world refused it.
    #[error("{path}: {cause}")]
    World {
        /// The entity, from the bridge's own.
        path: String,
        /// Why.
        cause: dive_core::Error,
    },
}

#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    Pose(Pose),
    Position(DVec3),
    Rotation(Quat),
    Scale(Vec3),
    Property(String, Value),
    Say(String),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Change {
    /// The names that lead from the bridge's entity to the one that is meant.
    pub(crate) steps: Vec<String>,
    pub(crate) action: Action,
}

/// Writes changes under one entity, and nowhere else: a step is only ever the name of a child.
pub(crate) struct Writer {
    at: String,
    /// Hashes of the addresses that have come.
    addresses: HashSet<u64>,
}

impl Writer {
    pub(crate) fn new(at: &str) -> Self {
        Self { at: at.into(), addresses: HashSet::new() }
    }

    pub(crate) fn write(&mut self, change: Change, host: &mut Host) -> Result<(), Refusal> {
        self.admit(&change)?;
        let Change { steps, action } = change;
        let outcome = self.ensure(&steps, &mut host.edit()).and_then(|id| act(action, id, host));
        outcome.map_err(|cause| Refusal::World { path: format!("/{}", steps.join("/")), cause })
    }

    /// Counts each entity on the way too, since one address can make many.
    fn admit(&mut self, Change { steps, action }: &Change) -> Result<(), Refusal> {
        let key = if let Action::Property(key, _) = action { Some(key) } else { None };
        if let Some(key) = key.filter(|key| matches!(key.as_str(), "script" | "local_script")) {
            return Err(Refusal::Script(key.clone()));
        }
        let address = |addresses: &HashSet<u64>, depth, key: Option<&String>| {
            addresses.hasher().hash_one((&steps[..depth], key))
        };
        let whole = address(&self.addresses, steps.len(), key);
        if !self.addresses.contains(&whole) {
            if self.addresses.len() >= MAX_ADDRESSES {
                return Err(Refusal::TooManyAddresses);
            }
            self.addresses.insert(whole);
            for depth in 1..=steps.len() {
                self.addresses.insert(address(&self.addresses, depth, None));
            }
        }
        Ok(())
    }

    fn ensure(
        &self,
        steps: &[String],
        editor: &mut Editor<'_>,
    ) -> Result<EntityId, dive_core::Error> {
        steps.iter().try_for_each(|name| check_name(name))?;
        let top = editor.ensure_path(&self.at)?;
        steps.iter().try_fold(top, |parent, name| editor.ensure(parent, name))
    }
}

/// Anybody may have sent the datagram, so the host's identity plays no part.
fn act(action: Action, id: EntityId, host: &mut Host) -> Result<(), dive_core::Error> {
    match action {
        Action::Say(method) => {
            let mut message = Message::new(id, &method);
            message.anonymous = true;
            host.messenger().say(&message).map(drop)
        }
        _ if id.is_guarded() => Err(dive_core::Error::Guarded),
        Action::Pose(pose) => host.edit().set_pose(id, pose),
        Action::Position(position) => host.edit().set_position(id, position),
        Action::Rotation(rotation) => host.edit().set_rotation(id, rotation),
        Action::Scale(scale) => host.edit().set_scale(id, scale),
        Action::Property(key, value) => {
            // Senders repeat their state every frame, and the world needs it once.
            let held = host.world().entity(id).and_then(|entity| entity.property(&key));
            if held.as_ref() == Some(&value) {
                return Ok(());
            }
            host.edit().set_property(id, &key, &value)
        }
    }
}
