//! Guarded entities, which only their guardians can change.
//!
//! Their state is signed keyed registers. The home and the pose in a row are worked out from those,
//! and are never sent, hashed or stored. A row has a home only once it has a signed claim too, so a
//! write that is played back on another group shows nothing there.

use compact_str::CompactString;
use smallvec::SmallVec;

use super::keyed::{Place, Register};
use super::merger::CLAIM_COST;
use super::{Entity, Merger, OverBudget, Reaper, Slot, Tie, World};
use crate::wire::{Change, Claim, Key, RegisterKind, Salt, Statement, Warrant, Write};
use crate::{EntityId, GroupId, Identity, IdentityKey, Stamp, WorldTime};

const GROUP: Key<'_> = Key::sole(RegisterKind::GROUP);

/// What this peer signs with, and the world that it signs and checks for.
#[derive(Default)]
pub(crate) struct Notary {
    pub(crate) world: CompactString,
    pub(crate) key: Option<IdentityKey>,
}

impl Notary {
    /// No clock gets this far, but a member can drive stamps on to their limit. An guardian that
    /// followed would sign a value that it could never replace.
    pub(crate) const FORGED_TIME: WorldTime = WorldTime::from_micros(1 << 61);

    pub(crate) fn identity(&self) -> Option<Identity> {
        self.key.as_ref().map(IdentityKey::identity)
    }

    /// `None` without a key.
    pub(crate) fn warrant(
        &self,
        salt: Salt,
        stamped: (EntityId, Stamp),
        key: Key<'_>,
        value: &[u8],
    ) -> Option<Warrant> {
        let secret = self.key.as_ref()?;
        let signature = Statement::of_write(&self.world, stamped, key, value).sign(secret);
        Some(Warrant { guardian: secret.identity(), salt, signature })
    }

    /// Signs the claim of an entity of this peer's identity.
    pub(crate) fn endorse(&self, salt: Salt, id: EntityId, claim: Claim) -> Claim {
        Claim { warrant: self.warrant(salt, (id, claim.stamp), GROUP, &claim.value()), ..claim }
    }
}

impl Entity<'_> {
    /// Who alone can change it, if it is [guarded](crate::Editor::create_guarded).
    pub fn guardian(self) -> Option<Identity> {
        Some(self.world().warrant(self.slot())?.guardian)
    }
}

impl World {
    /// The salt of a guarded entity whose guardian is this peer's identity.
    #[inline(never)]
    pub(crate) fn own_salt(&self, id: EntityId) -> Option<Salt> {
        let warrant = self.warrant(self.table.find(id)?)?;
        (Some(warrant.guardian) == self.notary.identity()).then_some(warrant.salt)
    }

    /// Whether an entity is guarded by an identity other than this peer's.
    #[inline]
    pub(crate) fn is_guarded_against(&self, id: EntityId) -> bool {
        id.is_guarded() && self.own_salt(id).is_none()
    }

    /// From the claim, which every guarded entity that shows has.
    fn warrant(&self, slot: Slot) -> Option<Warrant> {
        let place = self.table[slot].id.is_guarded().then(|| Place::new(slot, GROUP))?;
        Warrant::split(&self.keyed.get(&place)?.bytes).1
    }
}

/// One signed register of a guarded entity, with its warrant at the end of `bytes`.
#[derive(Clone, Copy)]
pub(crate) struct Deed<'a> {
    pub(crate) id: EntityId,
    pub(crate) stamp: Stamp,
    pub(crate) key: Key<'a>,
    pub(crate) bytes: &'a [u8],
}

pub(crate) struct Warden<'a>(pub(crate) &'a mut World);

impl Warden<'_> {
    /// The most memory that a home, a claim or a death adds, with all that follows from it.
    pub(crate) const PLACING_COST: usize = CLAIM_COST + 4_096;

    /// Whether merging could leave any of a deed's bytes in the replica. If not, checking it would
    /// be a waste, as it would for every repeat.
    pub(crate) fn needs_check(&self, Deed { id, stamp, key, bytes }: Deed<'_>) -> bool {
        let tomb = self.0.graveyard.tombs.get(&id).copied();
        let slot = if key.kind == RegisterKind::DEATH { tomb } else { self.0.table.find(id) };
        let held = slot.and_then(|slot| self.0.keyed.get(&Place::new(slot, key)));
        let held = held.map(Register::rank);
        match key.kind {
            RegisterKind::DEATH => held < Some((stamp, bytes)),
            _ if tomb.is_some() => false,
            // A beaten claim can still become a marker.
            RegisterKind::GROUP => stamp > Stamp::INITIAL && held != Some((stamp, bytes)),
            _ => held < Some((stamp, bytes)),
        }
    }

    pub(crate) fn is_genuine(&self, Deed { id, stamp, key, bytes }: Deed<'_>) -> bool {
        let (value, warrant) = Warrant::split(bytes);
        warrant.is_some_and(|it| it.vouches_for(&self.0.notary.world, (id, stamp), key, value))
    }

    /// Merges a deed that travels on `via`, and is genuine or [needs no check](Self::needs_check).
    pub(crate) fn merge(&mut self, deed: Deed<'_>, via: GroupId) -> Result<bool, OverBudget> {
        let Deed { id, stamp, key, bytes } = deed;
        let is_placing = [RegisterKind::HOME, RegisterKind::GROUP].contains(&key.kind);
        // A death frees more than its tomb takes.
        let is_new_tomb = key.kind == RegisterKind::DEATH && self.0.table.find(id).is_none();
        if (is_placing || is_new_tomb) && self.needs_check(deed) {
            self.0.reserve(Self::PLACING_COST)?;
        }
        if key.kind == RegisterKind::DEATH {
            return Ok(Reaper(self.0).entomb(id, stamp, bytes).is_some());
        }
        let write = Write { id, stamp, change: Change::Keyed(key, bytes) };
        let changed = Merger(self.0).merge(&write, via)?;
        if let Some(slot) = self.0.table.find(id).filter(|_| changed) {
            self.follow(slot, key.kind)?;
        }
        Ok(changed)
    }

    /// Merges what this peer has just signed.
    pub(crate) fn merge_own(
        &mut self,
        slot: Slot,
        Deed { stamp, key, bytes, .. }: Deed<'_>,
        tie: Tie,
    ) -> Result<(), OverBudget> {
        self.0.reserve(if key.kind == RegisterKind::HOME { Self::PLACING_COST } else { 0 })?;
        Merger(self.0).merge_at(slot, stamp, Change::Keyed(key, bytes), tie)?;
        self.follow(slot, key.kind)
    }

    /// Brings a row into line with its registers, after one of this kind has changed.
    fn follow(&mut self, slot: Slot, kind: RegisterKind) -> Result<(), OverBudget> {
        if kind == RegisterKind::POSE {
            Key::POSES.into_iter().try_for_each(|key| self.show(slot, key))?;
        }
        let is_due = kind == RegisterKind::HOME || !self.0.has_home(slot);
        if is_due && self.0.warrant(slot).is_some() {
            self.show(slot, Key::sole(RegisterKind::HOME))?;
        }
        Ok(())
    }

    fn show(&mut self, slot: Slot, key: Key<'_>) -> Result<(), OverBudget> {
        let Some(register) = self.0.keyed.get(&Place::new(slot, key)) else {
            return Ok(());
        };
        let (stamp, value) = (register.stamp, SmallVec::<[u8; 64]>::from_slice(register.value()));
        // The register has settled any tie, and was checked when it was read.
        Change::read_guarded(key, &value).map_or(Ok(()), |change| {
            Merger(self.0).merge_at(slot, stamp, change, Tie::Overwrite).map(drop)
        })
    }
}
