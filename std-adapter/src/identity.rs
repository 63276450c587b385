//! The key with which a user signs. It is not derived from the user key, which may be copied to
//! share worlds.

use std::path::Path;

use dive_core::IdentityKey;

use crate::user_key::load_secret;
use crate::{Error, UserKey};

const FILE_NAME: &str = "identity.key";

/// Reads this user's identity key, making it at first use. It lives beside the [`UserKey`].
pub fn load_identity() -> Result<IdentityKey, Error> {
    load_identity_from(&UserKey::directory()?)
}

/// Reads the identity key in `directory`, making it at first use. An existing file is never changed.
pub fn load_identity_from(directory: &Path) -> Result<IdentityKey, Error> {
    let path = directory.join(FILE_NAME);
    let secret = load_secret(directory, &path, ["make the identity key", "read the identity key"])?;
    let key = secret.and_then(|(secret, _)| IdentityKey::from_bytes(secret).ok());
    key.ok_or(Error::CorruptIdentityKey(path))
}

/// Whether this user has an identity key yet.
pub fn has_identity() -> bool {
    UserKey::directory().is_ok_and(|directory| directory.join(FILE_NAME).exists())
}
