//! What a peer's user is told of its scripts.

use std::fmt;

/// Which of an entity's two scripts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// It runs at one willing peer, and may change the world.
    Shared,
    /// It runs at every willing peer, and may not.
    Local,
}

impl Part {
    pub(crate) const BOTH: [Self; 2] = [Self::Shared, Self::Local];

    /// The property that holds it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Shared => "script",
            Self::Local => "local_script",
        }
    }
}

/// What a [`Notice`] tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoticeKind {
    /// The script has begun to run here.
    Started,
    /// It printed the text.
    Printed,
    /// Something failed or has to wait, and the script goes on.
    Trouble,
    /// It was stopped, until it is edited.
    Stopped,
}

/// News of one script. Its path and text come from the world, so escape them for a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// The script's entity.
    pub path: String,
    /// Which of its scripts.
    pub part: Part,
    /// What happened.
    pub kind: NoticeKind,
    /// What was printed, or the cause.
    pub text: String,
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.kind {
            NoticeKind::Started => "runs here",
            NoticeKind::Printed => "says: ",
            NoticeKind::Trouble => "has trouble: ",
            NoticeKind::Stopped => "was stopped: ",
        };
        write!(f, "{} {} {verb}{}", self.part.key(), self.path, self.text)
    }
}
