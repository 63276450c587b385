//! Who a user is, in every world and on every run: an Ed25519 key pair.

use core::fmt;
use core::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::id::parse_hex;

/// The public half of a user's [key](crate::IdentityKey). It names the guardian of a guarded entity
/// and the sender of a message. Its text form is 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity([u8; 32]);

impl Identity {
    /// The identity with this Ed25519 public key.
    pub const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// Its Ed25519 public key.
    pub const fn to_bytes(self) -> [u8; 32] {
        self.0
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The text was not an [`Identity`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an identity is 64 hexadecimal digits")]
pub struct ParseIdentityError;

impl FromStr for Identity {
    type Err = ParseIdentityError;

    fn from_str(text: &str) -> Result<Self, ParseIdentityError> {
        parse_hex(text).map(Self).ok_or(ParseIdentityError)
    }
}

/// The secret that signs for an [`Identity`]. No ticket or datagram holds it.
#[cfg(feature = "guarding")]
#[derive(Clone)]
pub struct IdentityKey(pub(crate) ed25519_dalek::SigningKey);

#[cfg(feature = "guarding")]
impl IdentityKey {
    /// The key with this Ed25519 secret: 32 random bytes, kept for as long as the identity is to
    /// last. One repeated byte is refused, since others would have that key too.
    pub fn from_bytes(secret: [u8; 32]) -> Result<Self, crate::EmptySeed> {
        crate::Seed::from_entropy(secret)?;
        Ok(Self(ed25519_dalek::SigningKey::from_bytes(&secret)))
    }

    /// What others know it by.
    pub fn identity(&self) -> Identity {
        Identity(self.0.verifying_key().to_bytes())
    }
}

#[cfg(feature = "guarding")]
impl fmt::Debug for IdentityKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "IdentityKey(of {})", self.identity())
    }
}
