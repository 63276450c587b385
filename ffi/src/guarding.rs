//! Identities and guarded entities
//!
//! A guarded entity can be changed only by peers that have its guardian's key, whatever code the
//! other members run. They get `DIVE_ERROR_GUARDED`, and can send the guardian a message. A peer
//! that has an identity also signs its messages.
//!
//!   dive_load_identity(peer, NULL);
//!   dive_create_guarded(peer, dive_root(), "door", &door);

use alloc::string::ToString;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use dive_core::{EntityId, Identity, IdentityKey};

use crate::boundary::{Buffer, array, give, offer, required, string};
use crate::failure::guard;
use crate::id::dive_id;
use crate::level::at_either_level;
use crate::peer::{change, dive_peer, edit, read, read_entity};
use crate::result::*;

/// The size of an identity's secret.
pub const DIVE_IDENTITY_SECRET_SIZE: usize = 32;
/// The capacity for an identity as text: 64 hexadecimal digits and a NUL.
pub const DIVE_IDENTITY_TEXT_SIZE: usize = 65;

/// A user, as others know it. Compare it as bytes. All zeros is nobody.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct dive_identity {
    /// An Ed25519 public key.
    pub bytes: [u8; 32],
}

impl From<Identity> for dive_identity {
    fn from(identity: Identity) -> Self {
        Self { bytes: identity.to_bytes() }
    }
}

/// Has the peer act for the user with this Ed25519 secret: `DIVE_IDENTITY_SECRET_SIZE` random
/// bytes, which you keep for as long as the identity is to last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_set_identity(
    peer: Option<&mut dive_peer>,
    secret: *const u8,
    len: usize,
) -> dive_result {
    change(peer, |peer| {
        let secret = array(secret, len)?.try_into().map_err(|_| DIVE_ERROR_RANGE)?;
        let key = IdentityKey::from_bytes(secret)?;
        at_either_level!(&mut peer.level, set_identity(key));
        Ok(())
    })
}

/// The user that the peer acts for, or `DIVE_ERROR_NO_IDENTITY`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_identity(
    peer: Option<&dive_peer>,
    identity: Option<&mut MaybeUninit<dive_identity>>,
) -> dive_result {
    read(peer, |peer| give(identity, || Ok(peer.identity().ok_or(DIVE_ERROR_NO_IDENTITY)?.into())))
}

/// Like `dive_create`, for an entity that is guarded by the peer's identity. What is made under it
/// is not guarded for that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_create_guarded(
    peer: Option<&mut dive_peer>,
    parent: dive_id,
    name: *const c_char,
    id: Option<&mut MaybeUninit<dive_id>>,
) -> dive_result {
    edit(peer, |editor| {
        offer(id, editor.create_guarded(parent.into(), string(name)?)?.into());
        Ok(())
    })
}

/// Who guards an entity, or `DIVE_ERROR_NO_IDENTITY` if nobody does.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_guardian(
    peer: Option<&dive_peer>,
    id: dive_id,
    guardian: Option<&mut MaybeUninit<dive_identity>>,
) -> dive_result {
    read_entity(peer, id, |entity| {
        give(guardian, || Ok(entity.guardian().ok_or(DIVE_ERROR_NO_IDENTITY)?.into()))
    })
}

/// Whether an id is a guarded entity's.
#[unsafe(no_mangle)]
pub extern "C" fn dive_id_is_guarded(id: dive_id) -> dive_bool {
    EntityId::from(id).is_guarded().into()
}

/// An identity as text, as `dive identity` prints it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_identity_format(
    identity: Option<&dive_identity>,
    text: *mut c_char,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    guard(|| {
        let identity = Identity::from_bytes(required(identity)?.bytes);
        Buffer::new(text, capacity, len)?.put_string(&identity.to_string())
    })
}

/// Reads what `dive_identity_format` wrote.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_identity_parse(
    text: *const c_char,
    identity: Option<&mut MaybeUninit<dive_identity>>,
) -> dive_result {
    guard(|| {
        let parsed: Identity = string(text)?.parse().map_err(|_| DIVE_ERROR_MALFORMED_IDENTITY)?;
        give(identity, || Ok(parsed.into()))
    })
}
