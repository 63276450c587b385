//! What a peer keeps for one run of a script, and what it keeps for all of them.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use dive_core::{EntityId, World};

use crate::footprint::Footprint;
use crate::groups::Groups;
use crate::handlers::{Cause, Handlers, Mail};
use crate::pace::Pace;
use crate::{Notice, NoticeKind, Part};

const LINE_COST: Duration = Duration::from_millis(50);
const LINE_CREDIT: Duration = Duration::from_secs(5);
const MOST_CHARACTERS: usize = 1_000;
/// For an application that never reads them.
const MOST_NOTICES: usize = 4_096;

/// Names a script.
pub(crate) type Key = (EntityId, Part);

/// Why a command was not carried out.
#[derive(Debug)]
pub(crate) enum Refusal {
    /// A Tcl error, which the script may catch.
    Error(String),
    /// The script is past a limit.
    Stop(String),
}

impl<T: std::fmt::Display> From<T> for Refusal {
    fn from(error: T) -> Self {
        Self::Error(error.to_string())
    }
}

pub(crate) struct Actor {
    pub(crate) key: Key,
    pub(crate) handlers: Handlers,
    /// Whether its top level has run.
    pub(crate) has_begun: bool,
    /// Why the handler that is running does.
    pub(crate) cause: Option<Cause>,
    pub(crate) footprint: Footprint,
    /// Its commands, their bytes, and the time that it takes of the peer and of the processor.
    pub(crate) pace: Pace,
    /// The nonces of the messages that it has sent, and that have no outcome yet.
    pub(crate) sent: Vec<u64>,
    /// When one last found no owner.
    pub(crate) missed_at: Option<Instant>,
    lines: Pace,
    /// When it was last said that lines are dropped.
    muted_at: Option<Instant>,
}

impl Actor {
    pub(crate) fn new(key: Key) -> Self {
        Self {
            key,
            handlers: Handlers::default(),
            has_begun: false,
            cause: None,
            footprint: Footprint::default(),
            pace: Pace::new(Duration::from_secs(1)),
            sent: Vec::new(),
            missed_at: None,
            lines: Pace::new(LINE_CREDIT),
            muted_at: None,
        }
    }

    /// Passes a line on unless there have been too many, and says whether it has.
    pub(crate) fn tell(
        &mut self,
        (commons, world): (&mut Commons, &World),
        kind: NoticeKind,
        text: &str,
    ) -> bool {
        let now = Instant::now();
        let is_allowed = self.lines.try_spend(now, LINE_COST);
        if is_allowed {
            commons.tell(world, self.key, kind, text);
        } else if self.muted_at.is_none_or(|at| now - at > LINE_CREDIT) {
            self.muted_at = Some(now);
            let text = "it prints more than 20 lines a second, and some are dropped";
            commons.tell(world, self.key, NoticeKind::Trouble, text);
        }
        is_allowed
    }
}

pub(crate) struct Commons {
    pub(crate) tclsh: PathBuf,
    /// The starting of processes.
    pub(crate) launches: Pace,
    pub(crate) groups: Groups,
    /// What scripts have said. A peer does not hear itself, so this is passed on here.
    pub(crate) said: Vec<(Key, Mail)>,
    /// Whether some script's handlers have changed.
    pub(crate) has_new_handlers: bool,
    pub(crate) notices: VecDeque<Notice>,
}

impl Commons {
    pub(crate) fn tell(&mut self, world: &World, (id, part): Key, kind: NoticeKind, text: &str) {
        if self.notices.len() == MOST_NOTICES {
            self.notices.pop_front();
        }
        let path = world.entity(id).map_or_else(|| id.to_string(), |entity| entity.path());
        let cut = |text: &str| text.chars().take(MOST_CHARACTERS).collect();
        self.notices.push_back(Notice { path: cut(&path), part, kind, text: cut(text) });
    }
}
