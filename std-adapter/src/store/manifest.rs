//! The few lines that say whose store a directory is, and in what format.
//!
//! They are apart from the database, so that a store which is refused is never opened.

use dive_core::Ticket;
use hkdf::Hkdf;
use sha2::{Digest, Sha256};

use super::StoreError;

const FORMAT: u64 = 1;
const TITLE: &str = "dive store ";
const OPEN: &str = "open";
pub(super) const ANOTHER_KEY: &str =
    "has another key; if that was changed, see `dive adopt --help`";

#[derive(PartialEq)]
pub(super) struct Manifest {
    /// The full name that it was last opened under, which its guarded entities are signed for.
    world: String,
    /// Random. The database has it too, which tells when one has been put in another's place.
    pub(super) id: String,
    /// Tells the world's key from others, and reveals nothing of it.
    key_check: String,
}

impl Manifest {
    pub(super) fn new(ticket: &Ticket) -> Result<Self, StoreError> {
        let mut id = [0; 16];
        getrandom::fill(&mut id).map_err(std::io::Error::from)?;
        let id = hex::encode(id);
        Ok(Self { world: ticket.full_name(), key_check: key_check(ticket, &id), id })
    }

    /// The same store, for a world whose key has changed.
    pub(super) fn with_key_of(&self, ticket: &Ticket) -> Self {
        Self {
            world: self.world.clone(),
            id: self.id.clone(),
            key_check: key_check(ticket, &self.id),
        }
    }

    /// The same store, once all that it holds has been found sound under `ticket`.
    pub(super) fn opened_with(&self, ticket: &Ticket) -> Self {
        Self { world: ticket.full_name(), ..self.with_key_of(ticket) }
    }

    /// Names the likelier cause, if signatures have failed under another id than they were made for.
    pub(super) fn explain(&self, error: StoreError, ticket: &Ticket) -> StoreError {
        match (error, self.world.split_once('#')) {
            (StoreError::Forged, Some((_, id))) if self.world != ticket.full_name() => {
                StoreError::OtherId(id.into())
            }
            (error, _) => error,
        }
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, StoreError> {
        let text = String::from_utf8_lossy(bytes);
        let mut lines = text.lines();
        let mut field = |name| lines.next().and_then(|line| line.strip_prefix(name));
        if let Some(newer) = field(TITLE).and_then(|n| n.parse().ok()).filter(|&n| n > FORMAT) {
            return Err(StoreError::NewerFormat(newer));
        }
        let [world, id, key_check] =
            ["world ", "id ", "key check "].map(|name| field(name).unwrap_or_default().into());
        let manifest = Self { world, id, key_check };
        let is_sound = manifest.to_text().lines().eq(text.lines());
        is_sound.then_some(manifest).ok_or_else(|| StoreError::damaged("its manifest is altered"))
    }

    pub(super) fn to_text(&self) -> String {
        let Self { world, id, key_check } = self;
        let text = format!("{TITLE}{FORMAT}\nworld {world}\nid {id}\nkey check {key_check}\n");
        format!("{text}sum {}\n", hex::encode(&Sha256::digest(&text)[..8]))
    }

    pub(super) fn admit(&self, ticket: &Ticket) -> Result<(), StoreError> {
        let name = self.world.split('#').next().unwrap_or_default();
        match (&*self.key_check, &*key_check(ticket, &self.id)) {
            _ if name != ticket.name() => Err(StoreError::OtherWorld(name.into())),
            (ours, theirs) if ours == theirs => Ok(()),
            (OPEN, _) => Err(StoreError::OtherKey("is open")),
            (_, OPEN) => Err(StoreError::OtherKey("is sealed")),
            _ => Err(StoreError::OtherKey(ANOTHER_KEY)),
        }
    }
}

fn key_check(ticket: &Ticket, id: &str) -> String {
    // Tokens and proxies may change, so they are left out.
    let Some(Ok(bare)) = ticket.key().map(|key| Ticket::sealed(ticket.name(), key)) else {
        return OPEN.into();
    };
    let mut check = [0; 16];
    Hkdf::<Sha256>::new(Some(id.as_bytes()), bare.to_string().as_bytes())
        .expand(b"dive store key check 1", &mut check)
        .expect("HKDF-SHA256 can give 16 bytes");
    hex::encode(check)
}
