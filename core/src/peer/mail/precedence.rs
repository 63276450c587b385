//! Keeping one order across a sender's lanes.
//!
//! A recipient refuses a message that a later one has overtaken. So each message names the lanes that
//! it must not overtake, and where it has no room for one, it waits until that is out of its way.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};

use super::sending::Sending;
use crate::WorldTime;
use crate::wire::{Forerunner, Lane};

/// How many groups a message names. The rest of its room is for peers.
const GROUPS: usize = 12;

pub(super) type Forerunners = heapless::Vec<Forerunner, { Forerunner::MOST }>;

#[derive(Default)]
pub(super) struct Precedence {
    /// The groups that were spoken in last, latest first.
    groups: VecDeque<Lane>,
    /// The peers that have yet to confirm something: those that answer, and those that do not.
    answering: BTreeSet<Lane>,
    silent: BTreeSet<Lane>,
}

impl Precedence {
    /// To be called when a lane has changed.
    pub(super) fn note(&mut self, lane: Lane, sending: &Sending) {
        let is_owed = matches!(lane, Lane::Peer(_)) && !sending.is_empty();
        for (lanes, is_silent) in [(&mut self.answering, false), (&mut self.silent, true)] {
            match is_owed && sending.is_silent() == is_silent {
                true => lanes.insert(lane),
                false => lanes.remove(&lane),
            };
        }
    }

    /// Takes note of a message that enters `lane`, and gives what it follows. `None` if it must wait.
    pub(super) fn admit(
        &mut self,
        lane: Lane,
        lanes: &BTreeMap<Lane, Sending>,
        time: WorldTime,
    ) -> Option<Forerunners> {
        let forerunner = |other: &Lane| lanes.get(other)?.forerunner(time);
        let groups = self.groups.iter().filter(|&&other| other != lane);
        let mut follows: Forerunners = groups.filter_map(forerunner).collect();
        // Two peers' lanes have no recipient in common.
        if let Lane::Peer(_) = lane {
            return Some(follows);
        }
        for peer in self.answering.iter().filter_map(forerunner) {
            follows.push(peer).ok()?;
        }
        let room = follows.capacity() - follows.len();
        follows.extend(self.silent.iter().filter_map(forerunner).take(room));

        // Nobody need confirm what was said, so a group makes way once its messages have left.
        if let Some(at) = self.groups.iter().position(|&other| other == lane) {
            self.groups.remove(at);
        } else if self.groups.len() == GROUPS {
            let oldest = self.groups.back().and_then(|oldest| lanes.get(oldest));
            if oldest.is_some_and(Sending::has_unsent) {
                return None;
            }
            self.groups.pop_back();
        }
        self.groups.push_front(lane);
        Some(follows)
    }
}
