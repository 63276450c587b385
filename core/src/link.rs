//! The words for links.

use core::fmt;
use core::str::FromStr;

use crate::id::parse_hex;
use crate::{EntityId, Url};

/// Which link of an entity. It is the same at every peer, and stays as links come, go and move.
///
/// Its text form is 16 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u64);

impl fmt::Display for LinkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for LinkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The text was not a [`LinkId`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a link's id is 16 hexadecimal digits")]
pub struct ParseLinkIdError;

impl FromStr for LinkId {
    type Err = ParseLinkIdError;

    fn from_str(text: &str) -> Result<Self, ParseLinkIdError> {
        parse_hex(text).map(|bytes| Self(u64::from_be_bytes(bytes))).ok_or(ParseLinkIdError)
    }
}

/// What a link points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target<'a> {
    /// An entity of this world, which may be out of view or destroyed.
    Entity(EntityId),
    /// Something at another site. Nothing contacts that.
    Url(Url<'a>),
}

impl From<EntityId> for Target<'_> {
    fn from(id: EntityId) -> Self {
        Self::Entity(id)
    }
}

impl<'a> From<Url<'a>> for Target<'a> {
    fn from(url: Url<'a>) -> Self {
        Self::Url(url)
    }
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Entity(id) => id.fmt(f),
            Self::Url(url) => url.fmt(f),
        }
    }
}

/// A part of its transform that an entity can take from another, by a link of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    /// `position`.
    Position,
    /// `orientation`, for the rotation.
    Orientation,
    /// `scaling`, for the scale.
    Scaling,
}

impl Aspect {
    /// The three of them.
    pub const ALL: [Self; 3] = [Self::Position, Self::Orientation, Self::Scaling];

    /// The most links in a row that are followed for one.
    pub const MAX_CHAIN: usize = 16;

    /// The name of the link.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Position => "position",
            Self::Orientation => "orientation",
            Self::Scaling => "scaling",
        }
    }

    /// What a key stands for in a path, unless a property has it. It is the link's name, or
    /// `rotation` or `scale`.
    pub fn of_key(key: &str) -> Option<Self> {
        match key {
            "rotation" => Some(Self::Orientation),
            "scale" => Some(Self::Scaling),
            _ => Self::named(key),
        }
    }

    /// What a link of this name supplies, if anything.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|aspect| aspect.name() == name)
    }
}
