//! Making and changing guarded entities, which takes their guardian's key.

use alloc::vec::Vec;

use super::{Editor, Peer};
use crate::wire::{Buffer, Change, Claim, Home, Key, RegisterKind, Salt, guarded_id};
use crate::world::{Deed, Notary, Reaper, Slot, Tie, Warden};
use crate::{EntityId, Error, Identity, IdentityKey, Stamp};

impl Peer {
    /// Has the peer act for a user from now on: it can make and change that user's
    /// [guarded](Editor::create_guarded) entities, and signs its messages. At first it has no
    /// identity.
    pub fn set_identity(&mut self, key: IdentityKey) {
        self.replica.world.notary.key = Some(key);
    }

    /// The user that the peer [acts for](Self::set_identity).
    pub fn identity(&self) -> Option<Identity> {
        self.replica.world.notary.identity()
    }
}

impl Editor<'_> {
    /// Makes an entity that only peers with this peer's [identity](Peer::set_identity) can change
    /// or destroy, whatever code the others run. What is made under it is not guarded for that.
    pub fn create_guarded(&mut self, parent: EntityId, name: &str) -> Result<EntityId, Error> {
        let group = self.group_for_child(parent, name)?;
        let guardian = self.world.notary.identity().ok_or(Error::NoIdentity)?;
        self.check_clock()?;
        if parent.is_ephemeral() {
            return Err(Error::EphemeralParent);
        } else if !self.world.has_room_for(2 * Warden::PLACING_COST) {
            return Err(Error::OverBudget);
        }
        let (salt, stamp) = (self.author.next_salt(), self.guarded_stamp(Stamp::UNWRITTEN));
        let id = guarded_id(&self.world.notary.world, guardian, salt);
        let home = Change::Home(Home { parent, order: self.author.next_order(self.time), name });
        let claim = Claim { stamp, ..Claim::implicit(group) }.value();
        let mut deeds = Vec::new();
        for change in [Change::Keyed(Key::sole(RegisterKind::GROUP), &claim), home] {
            let (key, bytes) = self.sign(salt, (id, stamp), change)?;
            deeds.push((key, self.author.admit(&Change::Keyed(key, &bytes))?, bytes));
        }
        for (key, atomic, bytes) in deeds {
            Warden(self.world).merge(Deed { id, stamp, key, bytes: &bytes }, group)?;
            let slot = self.world.row_of(id).ok_or(Error::NoSuchEntity)?;
            self.groups.outbox(group).mark(self.world, slot, &Change::Keyed(key, &bytes), atomic);
        }
        Ok(id)
    }

    /// The salt of a guarded entity, if this peer can sign for it now.
    #[cold]
    pub(super) fn check_guard(&self, id: EntityId) -> Result<Salt, Error> {
        let salt = self.world.own_salt(id).ok_or(Error::Guarded)?;
        self.check_clock().map(|()| salt)
    }

    #[cold]
    pub(super) fn write_guarded(&mut self, slot: Slot, change: Change<'_>) -> Result<(), Error> {
        let stamp = self.guarded_stamp(self.world.stamp_under(slot, &change));
        self.write_deed(slot, stamp, change)?;
        // A part that was written earlier in the same transaction would win the tie.
        if let Change::Pose(position @ Some(_), rotation @ Some(_)) = change {
            let parts = [Change::Pose(position, None), Change::Pose(None, rotation)];
            for (key, part) in Key::POSES[1..].iter().zip(parts) {
                if self.world.stamp_under(slot, &Change::Keyed(*key, &[])) == stamp {
                    self.write_deed(slot, stamp, part)?;
                }
            }
        }
        Ok(())
    }

    /// Signs the deaths of entities that have just been taken out of the replica. They travel on
    /// the world's group alone, since that is where tombs are kept.
    pub(super) fn entomb(&mut self, dead: Vec<(EntityId, Salt)>, stamp: Stamp) {
        let death = Change::Keyed(Key::sole(RegisterKind::DEATH), &[]);
        for (id, salt) in dead {
            let signed = self.sign(salt, (id, stamp), death).ok();
            let tomb = signed.and_then(|(_, bytes)| Reaper(self.world).entomb(id, stamp, &bytes));
            if let Some(tomb) = tomb {
                self.groups.outbox(crate::GroupId::WORLD).mark(self.world, tomb, &death, true);
            }
        }
    }

    fn write_deed(&mut self, slot: Slot, stamp: Stamp, change: Change<'_>) -> Result<(), Error> {
        let id = self.world.id_of(slot);
        let (key, bytes) = self.sign(self.check_guard(id)?, (id, stamp), change)?;
        let (deed, change) = (Deed { id, stamp, key, bytes: &bytes }, Change::Keyed(key, &bytes));
        let atomic = self.author.admit(&change)?;
        Warden(self.world).merge_own(
            slot,
            deed,
            if atomic { Tie::Overwrite } else { Tie::ByValue },
        )?;
        self.groups.outbox(self.world.group_of(slot)).mark(self.world, slot, &change, atomic);
        Ok(())
    }

    fn sign<'c>(
        &self,
        salt: Salt,
        stamped: (EntityId, Stamp),
        change: Change<'c>,
    ) -> Result<(Key<'c>, Vec<u8>), Error> {
        let mut bytes = Vec::new();
        let key = change.write_guarded(&mut bytes);
        let warrant = self.world.notary.warrant(salt, stamped, key, &bytes);
        bytes.reserve_exact(crate::wire::Warrant::LEN);
        bytes.put(&warrant.ok_or(Error::NoIdentity)?);
        Ok((key, bytes))
    }

    fn guarded_stamp(&mut self, under: Stamp) -> Stamp {
        match self.stamp(under) {
            usual if usual.time() < Notary::FORGED_TIME => usual,
            _ => self.author.after(self.time, under.time()),
        }
    }

    /// Writes from before world time is known are stamped again then, which a signature rules out.
    fn check_clock(&self) -> Result<(), Error> {
        if self.world.epoch_tag == 0 { Err(Error::Joining) } else { Ok(()) }
    }
}
