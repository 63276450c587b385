//! World time.
//!
//! The first peer founds an *epoch* and keeps its clock, ticking twice a second. The others follow
//! the ticks, so a follower's clock, however wrong, moves nobody else's. When the keeper falls
//! silent a follower takes over, and when two epochs meet the later clock wins.

use super::{Dice, Reach, Source};
use crate::endpoint::Contact;
use crate::wire::{Answer, Crowd, Epoch, Standing};
use crate::{Address, Duration, Incarnation, Instant, WorldTime};

const TICK: Duration = Duration::from_millis(500);
/// Six lost ticks in a row are rare enough even among thousands of followers.
const TAKE_OVER_AFTER: Duration = Duration::from_millis(3_200);
/// A tick can be held up but not hurried. So a clock steps forward to meet one at once, and back
/// by no more than this, which outruns 400 ppm of drift.
const SLEW: Duration = Duration::from_micros(200);
/// A tick that is this early means that a queue has drained since the distance was measured.
const SURPRISE: Duration = Duration::from_millis(10);
/// A peer that was not called for this long may have had its clock set.
const SUSPICIOUS_PAUSE: Duration = Duration::from_secs(10);
/// A new keeper is probed this many times in quick succession, to find the shortest round trip.
const FIRST_PROBES: u8 = 4;
/// Later clocks are refused, which leaves room for stamps above them.
const LATEST: WorldTime = WorldTime::from_micros(1 << 60);

/// A stored clock that is this far ahead of the world's is another world's, and not just in error.
const CLEAR_LEAD: Duration = Duration::from_secs(1);
/// A store that claims to have been away for longer may have a wall clock that is wrong.
const LONGEST_ABSENCE: Duration = Duration::from_secs(2 * 365 * 86_400);

/// These bits are clear in an epoch that goes on from a stored clock, and not from zero.
const FROM_ZERO: u64 = 0xffff << 48;

/// A clock as a store left it.
#[derive(Clone, Copy)]
struct Stored {
    epoch: Epoch,
    time: WorldTime,
    /// How long it has stood still.
    absence: Duration,
}

/// What an answer to a probe did to the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Synced {
    /// It gave this peer its first epoch, this far ahead of the provisional time.
    First(Duration),
    /// It gave this peer the epoch of a world that began from zero since its store last saved. The
    /// stored clock is this far ahead.
    Young(Duration),
    /// It came from any other clock that is behind the stored one, which must therefore go on.
    Behind,
    /// It brought this peer over to another part of the world.
    Merged,
    /// It came from a peer on our clock.
    Same,
    /// It came from a peer that has yet to come over to ours.
    Apart,
}

struct Keeper {
    peer: Incarnation,
    address: Address,
    /// Half of the shortest round trip.
    distance: Option<Duration>,
    heard: Instant,
    probe_at: Instant,
    probes: u8,
    /// Each datagram from its address earns one probe, in case the address is forged.
    earned: bool,
}

enum Role {
    Keeping,
    Following(Option<Keeper>),
}

/// What the timekeeper has to send.
pub(super) enum Cue {
    Tick,
    Probe(Contact),
}

pub(crate) struct Timekeeper {
    me: Incarnation,
    epoch: Epoch,
    /// World time at some instant.
    anchor: (Instant, WorldTime),
    role: Role,
    /// When to tick or to take over.
    due: Instant,
    /// A visitor never keeps the time, and follows any clock that it meets.
    visitor: bool,
    /// Set if the provisional time is a store's.
    stored: Option<Stored>,
    /// How far that is ahead, while the peer follows a [young](Synced::Young) clock.
    lead: Duration,
}

impl Timekeeper {
    pub(crate) fn new(me: Incarnation, visitor: bool) -> Self {
        Self {
            me,
            epoch: Epoch::default(),
            anchor: (Instant::ZERO, WorldTime::ZERO),
            role: Role::Following(None),
            due: Instant::NEVER,
            visitor,
            stored: None,
            lead: Duration::ZERO,
        }
    }

    /// Starts the provisional time where a store left off.
    pub(crate) fn resume(&mut self, (time, epoch): (WorldTime, Epoch), absence: Duration) {
        let (time, absence) = (time.min(LATEST), absence.min(LONGEST_ABSENCE));
        (self.anchor.1, self.stored) = (time, Some(Stored { epoch, time, absence }));
    }

    /// What to [resume](Self::resume) from.
    pub(crate) fn for_store(&self, now: Instant) -> (WorldTime, Epoch) {
        (self.time(now) + self.lead, self.epoch)
    }

    /// Leaves a young clock for the stored one, unless another store has brought it as far.
    pub(crate) fn overtake(&mut self, now: Instant, dice: &mut Dice) {
        let lead = core::mem::take(&mut self.lead);
        if lead > CLEAR_LEAD || lead > Duration::ZERO && self.epoch.0 & FROM_ZERO != 0 {
            self.anchor.1 += lead;
            self.begin_epoch(now, dice);
        }
    }

    fn begin_epoch(&mut self, now: Instant, dice: &mut Dice) {
        // The low bit keeps the tag apart from that of a peer with no epoch.
        let cleared = if self.stored.is_some() { FROM_ZERO } else { 0 };
        self.epoch = Epoch(dice.number() & !cleared | 1);
        (self.role, self.due) = (Role::Following(None), now);
    }

    /// How far the stored clock is ahead of another, if that is [young](Synced::Young).
    fn lead_over(&self, now: Instant, (epoch, time): (Epoch, WorldTime)) -> Option<Duration> {
        let stored = self.stored.filter(|it| self.is_resuming() && it.epoch != epoch)?;
        let lead = self.time(now) + stored.absence - time;
        (epoch.0 & FROM_ZERO != 0 && lead > stored.time - WorldTime::ZERO).then_some(lead)
    }

    /// Whether the peer has a stored clock, and has yet to start that or to meet another.
    pub(crate) fn is_resuming(&self) -> bool {
        self.stored.is_some() && !self.has_epoch() && !self.visitor
    }

    pub(crate) fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub(crate) fn has_epoch(&self) -> bool {
        self.epoch != Epoch::default()
    }

    /// World time, which until there is an epoch counts from the peer's start.
    #[inline]
    pub(crate) fn time(&self, now: Instant) -> WorldTime {
        self.anchor.1 + (now - self.anchor.0)
    }

    pub(crate) fn standing(&self, serving: bool) -> Standing {
        let (epoch, keeper) = (self.epoch, matches!(self.role, Role::Keeping));
        Standing { epoch, keeper, serving }
    }

    /// Makes the provisional time the world's. Returns how far that moved it.
    pub(crate) fn found(&mut self, now: Instant, dice: &mut Dice) -> Duration {
        self.begin_epoch(now, dice);
        let lead = self.stored.map_or(Duration::ZERO, |stored| stored.absence);
        self.anchor.1 += lead;
        lead
    }

    /// Notes how long the peer went without a call.
    #[inline]
    pub(crate) fn on_pause(&mut self, now: Instant, pause: Duration) {
        if pause > SUSPICIOUS_PAUSE && self.has_epoch() {
            self.role = Role::Following(None);
            self.due = now + SUSPICIOUS_PAUSE;
        }
    }

    pub(super) fn tick(&mut self, (now, dice): (Instant, &mut Dice), crowd: Crowd) -> Option<Cue> {
        if self.due <= now && !self.visitor {
            (self.role, self.due) = (Role::Keeping, now + TICK);
            return Some(Cue::Tick);
        }
        let keeper = self.keeper().filter(|keeper| keeper.probe_at <= now)?;
        let earned = core::mem::take(&mut keeper.earned);
        keeper.probes = keeper.probes.saturating_add(earned.into());
        keeper.probe_at = now + probe_wait(dice, crowd, keeper.probes);
        earned.then_some(Cue::Probe((keeper.peer, keeper.address)))
    }

    pub(crate) fn deadline(&self) -> Instant {
        let own = if self.visitor { Instant::NEVER } else { self.due };
        match &self.role {
            Role::Following(Some(keeper)) => own.min(keeper.probe_at),
            _ => own,
        }
    }

    /// Follows a tick on our clock. Returns whether a hello on another is worth a probe.
    pub(crate) fn on_hello(
        &mut self,
        (now, dice): (Instant, &mut Dice),
        source: &Source,
        (hello, is_tick): (Standing, bool),
        crowd: Crowd,
    ) -> bool {
        let ours = self.time(now);
        if hello.epoch != self.epoch {
            // A header's time wraps every nine years, so a clock that is years ahead may read zero.
            let far_behind =
                ours - source.sent > Duration::from_secs(5) && source.sent > WorldTime::ZERO;
            return !self.has_epoch() || self.visitor || !far_behind;
        }
        if is_tick && source.fresh && self.follow((now, dice), source, source.sent, crowd) {
            let distance = self.keeper().and_then(|keeper| keeper.distance);
            let theirs = source.sent + distance.unwrap_or_default();
            let slew = distance.map_or(Duration::ZERO, |_| SLEW);
            self.anchor = (now, theirs.max(ours - slew));
            if let Some(keeper) = self.keeper().filter(|_| theirs - ours > SURPRISE) {
                keeper.probe_at = keeper.probe_at.min(now + probe_wait(dice, crowd, 0));
            }
        }
        hello.keeper && !source.fresh
    }

    /// Only an answer proves a time to be fresh, so only an answer can move the clock far.
    pub(crate) fn on_answer(
        &mut self,
        (now, dice): (Instant, &mut Dice),
        source: &Source,
        (answer, sent, round_trip): (&Answer, WorldTime, Duration),
    ) -> Synced {
        let Standing { epoch, keeper, .. } = answer.standing;
        let ours = self.time(now);
        // Their clock now reads between `sent` and `sent + round_trip`.
        let estimate = sent + round_trip / 2;
        let wins = sent > ours || sent + round_trip >= ours && epoch < self.epoch;
        let lead = self.lead_over(now, (epoch, estimate));
        let synced = match () {
            _ if epoch == Epoch::default() || sent > LATEST => return Synced::Apart,
            _ if epoch == self.epoch => Synced::Same,
            _ if lead.is_some() => Synced::Young(lead.unwrap_or_default()),
            _ if self.is_resuming() && ours - estimate > CLEAR_LEAD => return Synced::Behind,
            _ if !self.has_epoch() => Synced::First(estimate - ours),
            _ if wins || self.visitor => Synced::Merged,
            _ => return Synced::Apart,
        };
        if synced != Synced::Same {
            self.lead = lead.unwrap_or(ours + self.lead - estimate.max(ours));
            (self.epoch, self.anchor) = (epoch, (now, estimate));
            self.role = Role::Following(None);
            self.due = now + TAKE_OVER_AFTER;
        }
        if keeper && self.follow((now, dice), source, sent, answer.crowd) {
            let ours = self.time(now);
            let distance = self.keeper().map_or(Duration::ZERO, |keeper| {
                let distance = keeper.distance.map_or(round_trip / 2, |d| d.min(round_trip / 2));
                *keeper.distance.insert(distance)
            });
            self.anchor = (now, ours.clamp(sent + distance, sent + (round_trip - distance)));
        }
        if self.time(now) - ours > SUSPICIOUS_PAUSE && synced == Synced::Same {
            return Synced::Merged;
        }
        synced
    }

    fn keeper(&mut self) -> Option<&mut Keeper> {
        match &mut self.role {
            Role::Following(keeper) => keeper.as_mut(),
            Role::Keeping => None,
        }
    }

    /// Decides whether to follow a peer that keeps our epoch's time, and notes that it is alive.
    fn follow(
        &mut self,
        (now, dice): (Instant, &mut Dice),
        source: &Source,
        theirs: WorldTime,
        crowd: Crowd,
    ) -> bool {
        let ours = self.time(now);
        // The two conditions overlap, so that no latency can leave two keepers both standing.
        let outranks = |keeper: Incarnation| {
            let clearly_ahead = theirs - ours > Duration::from_millis(100);
            clearly_ahead || source.peer < keeper && ours - theirs < Duration::from_secs(2)
        };
        let switch = match &mut self.role {
            Role::Following(Some(keeper)) if keeper.peer == source.peer => {
                (keeper.heard, keeper.address, keeper.earned) = (now, source.address, true);
                false
            }
            Role::Following(None) => true,
            Role::Following(Some(keeper)) if now - keeper.heard > TICK * 3 => true,
            Role::Following(Some(keeper)) if outranks(keeper.peer) => true,
            Role::Keeping if outranks(self.me) => true,
            _ => return false,
        };
        if switch {
            self.role = Role::Following(Some(Keeper {
                peer: source.peer,
                address: source.address,
                distance: None,
                heard: now,
                probe_at: now + probe_wait(dice, crowd, 0),
                probes: 0,
                earned: true,
            }));
        }
        let distance = source.distance.max(Duration::from_millis(10));
        self.due = now + TAKE_OVER_AFTER + dice.backoff(Reach { distance, crowd });
        true
    }
}

/// Followers space their probes by the size of the crowd, so the keeper's load does not grow.
fn probe_wait(dice: &mut Dice, crowd: Crowd, probes: u8) -> Duration {
    let each = Duration::from_millis(if probes < FIRST_PROBES { 20 } else { 2_000 });
    let turns = crowd.turns(each);
    turns / 2 + dice.up_to(turns)
}
