//! All that an identity ever signs. Each statement names its purpose, and its world by
//! [full name](crate::Ticket::full_name), so none can pass for another.

use ed25519_dalek::{Signer, VerifyingKey};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Buffer, Cover, Epoch, Key, Lane, Salt, Signature, Warrant};
use crate::{EntityId, Identity, IdentityKey, Incarnation, Stamp};

/// Something to sign. It is the hash that is signed, so a large value is read only once.
pub struct Statement(Sha256);

impl Statement {
    /// That a register of a guarded entity has this value.
    pub fn of_write(
        world: &str,
        (id, stamp): (EntityId, Stamp),
        key: Key<'_>,
        value: &[u8],
    ) -> Self {
        let fields = (id.to_bytes(), stamp.time().as_micros(), stamp.writer(), key);
        Self::new(b"dive1reg", world, &fields, value)
    }

    /// That `sender` has put this letter in this lane. A peer's lane is for one run of that peer.
    pub fn of_letter(
        world: &str,
        (epoch, sender, lane): (Epoch, Incarnation, Lane),
        &Cover { expires, not_before, waits, .. }: &Cover,
        letter: &[u8],
    ) -> Self {
        Self::new(b"dive1msg", world, &(epoch, sender, lane, expires, not_before, waits), letter)
    }

    /// That `keeper` takes a guarded entity's messages, in answer to the challenge of `asker`.
    pub fn of_keeper(
        world: &str,
        (id, keeper): (EntityId, Incarnation),
        (asker, challenge): (Incarnation, u64),
    ) -> Self {
        Self::new(b"dive1own", world, &(id.to_bytes(), keeper, asker, challenge), &[])
    }

    /// Signs it.
    pub fn sign(self, key: &IdentityKey) -> Signature {
        let signature = key.0.sign(&self.0.finalize());
        Signature([*signature.r_bytes(), *signature.s_bytes()])
    }

    /// Whether `identity` has signed it. The check is strict, so nobody else can make a second
    /// signature out of a first.
    pub fn is_signed(self, identity: Identity, Signature([r, s]): Signature) -> bool {
        let (hash, signature) =
            (self.0.finalize(), ed25519_dalek::Signature::from_components(r, s));
        let key = VerifyingKey::from_bytes(&identity.to_bytes());
        key.is_ok_and(|key| key.verify_strict(&hash, &signature).is_ok())
    }

    fn new(purpose: &[u8; 8], world: &str, fields: &impl Serialize, rest: &[u8]) -> Self {
        // Two names, and some numbers.
        let mut start = heapless::Vec::<u8, 640>::new();
        start.put(&(purpose, world, fields));
        Self(Sha256::new().chain_update(&start[..]).chain_update(rest))
    }
}

/// The id that nobody but `guardian` can sign for. All its free bits are hash, since finding
/// another key for it takes only as much work as they allow.
pub fn guarded_id(world: &str, guardian: Identity, salt: Salt) -> EntityId {
    let hash: [u8; 32] =
        Statement::new(b"dive1gid", world, &(guardian, salt), &[]).0.finalize().into();
    let number = hash[..12].iter().fold(0, |number, &byte| number << 8 | u128::from(byte));
    EntityId::from_number(number).into_guarded()
}

impl Warrant {
    /// Whether the entity's guardian wrote this.
    pub fn vouches_for(
        self,
        world: &str,
        (id, stamp): (EntityId, Stamp),
        key: Key<'_>,
        value: &[u8],
    ) -> bool {
        guarded_id(world, self.guardian, self.salt) == id
            && Statement::of_write(world, (id, stamp), key, value)
                .is_signed(self.guardian, self.signature)
    }
}
