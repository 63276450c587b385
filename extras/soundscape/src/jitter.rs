//! The jitter buffer: it puts a stream's packets in order, and chooses how long after their arrival
//! they play. It knows nothing of codecs. Times are in the stream's samples.
//!
//! The delay is as long as the latest of the recent packets needed, and a margin. It grows at once
//! when a packet is late, and shrinks in silence, or by playing a little faster. That also absorbs
//! the drift between two clocks.

use std::collections::BTreeMap;

use dive_core::RtpHeader;

/// How long before its block is mixed the latest packet should come, and that block's 20 ms.
const MARGIN_MS: i64 = 60;
/// The most that waits. A timestamp that is further ahead has jumped.
const LONGEST_MS: i64 = 3_000;
const MOST_BYTES: usize = 2 << 20;
/// Arrivals count for between one and two of these.
const WINDOW_MS: i64 = 2_000;
/// What each packet that came too late to be used adds to the delay.
const STRAGGLER_MS: i64 = 20;
/// Playing is faster or slower by what would make up the error in this long, but no more than
/// [`MOST_HURRY`], which is under a tenth of a semitone.
const SETTLING_MS: i64 = 4_000;
const MOST_HURRY: f64 = 0.005;

/// What has become of the packets of streams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Losses {
    /// Packets that were played.
    pub played: u64,
    /// Packets that were missing when their turn came, and were concealed.
    pub concealed: u64,
    /// Packets that were dropped: they came twice, too late, too early or malformed.
    pub dropped: u64,
}

pub(crate) struct Packet {
    pub(crate) payload: Vec<u8>,
    pub(crate) samples: usize,
    sequence: u16,
}

/// What comes next in a stream.
pub(crate) enum Next<'a> {
    Packet(Packet),
    /// Nothing, for so many samples, and then this packet.
    Gap(usize, &'a Packet),
    Unknown,
}

/// The packet that has the highest sequence number, and which of those before it have come.
#[derive(Clone, Copy)]
struct Newest {
    header: RtpHeader,
    at: i64,
    end: i64,
    seen: u128,
}

pub(crate) struct JitterBuffer {
    rate: i64,
    /// By time, which unlike a timestamp neither wraps nor jumps.
    waiting: BTreeMap<i64, Packet>,
    bytes: usize,
    newest: Option<Newest>,
    /// The number that would show the last stray packet to have begun a new sequence.
    probation: Option<u16>,
    /// The number and the end of the last packet that was taken.
    taken: Option<(u16, i64)>,
    /// The time of the next sample to be taken.
    cursor: i64,
    /// How long the mix has run.
    clock: f64,
    /// The least that a packet's time was ahead of the clock, in this window and in the last.
    leads: [Option<i64>; 2],
    window_ends: i64,
}

impl JitterBuffer {
    pub(crate) fn new(rate: u32) -> Self {
        Self {
            rate: rate.into(),
            waiting: BTreeMap::new(),
            bytes: 0,
            newest: None,
            probation: None,
            taken: None,
            cursor: 0,
            clock: 0.0,
            leads: [None; 2],
            window_ends: 0,
        }
    }

    /// Returns whether the packet is of use.
    pub(crate) fn push(&mut self, header: RtpHeader, payload: Vec<u8>, samples: usize) -> bool {
        let end = self.newest.map_or(self.cursor, |newest| newest.end);
        if end - self.cursor > self.span(LONGEST_MS) || self.bytes > MOST_BYTES {
            return false;
        }
        let Some(at) = self.place(header, samples as i64) else {
            return false;
        };
        let lead = at - self.clock as i64;
        if self.taken.is_some_and(|(_, end)| at < end - self.slack()) {
            let is_near = self.cursor - at < self.span(LONGEST_MS / 10) && at < self.cursor;
            self.cursor -= if is_near { self.span(STRAGGLER_MS) } else { 0 };
            self.leads[0] = self.leads[0].into_iter().chain(is_near.then_some(lead)).min();
            return false;
        }
        if at < self.cursor - self.slack() {
            // Only guesses have played since its turn, so it can still have one.
            self.cursor = at - self.span(STRAGGLER_MS);
        }
        self.leads[0] = Some(self.leads[0].map_or(lead, |least| least.min(lead)));
        let packet = Packet { payload, samples, sequence: header.sequence };
        self.bytes += packet.size();
        self.bytes -= self.waiting.insert(at, packet).map_or(0, |old| old.size());
        true
    }

    /// Takes a packet if its turn has come.
    pub(crate) fn next(&mut self, losses: &mut Losses) -> Next<'_> {
        let due = self.cursor + self.slack();
        if let Some(entry) = self.waiting.first_entry().filter(|entry| *entry.key() < due) {
            let (at, packet) = entry.remove_entry();
            let step =
                self.taken.map_or(1, |(last, _)| packet.sequence.wrapping_sub(last).cast_signed());
            losses.concealed += u64::try_from(i64::from(step) - 1).unwrap_or(0);
            losses.played += 1;
            self.bytes -= packet.size();
            self.cursor = at + packet.samples as i64;
            self.taken = Some((packet.sequence, self.cursor));
            return Next::Packet(packet);
        }
        match self.waiting.first_key_value() {
            Some((at, packet)) => Next::Gap((at - self.cursor) as usize, packet),
            None => Next::Unknown,
        }
    }

    /// Moves on through a gap.
    pub(crate) fn pass(&mut self, samples: usize) {
        self.cursor += samples as i64;
    }

    /// Notes that the mix has run for this long.
    pub(crate) fn tick(&mut self, seconds: f64) {
        self.clock += seconds * self.rate as f64;
        if self.clock as i64 >= self.window_ends && self.leads[0].is_some() {
            self.leads = [None, self.leads[0]];
            self.window_ends = self.clock as i64 + self.span(WINDOW_MS);
        }
    }

    /// Whether the delay is so much too long that silence should be left out. `pending` samples
    /// have been taken, and not yet played.
    pub(crate) fn is_lagging(&self, pending: usize) -> bool {
        self.excess(pending) > self.span(MARGIN_MS)
    }

    /// By what share to play faster.
    pub(crate) fn hurry(&self, pending: usize) -> f64 {
        (self.excess(pending) as f64 / self.span(SETTLING_MS) as f64).clamp(-MOST_HURRY, MOST_HURRY)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    fn excess(&self, pending: usize) -> i64 {
        let playing = self.cursor - pending as i64 - self.clock as i64;
        let least = self.leads.into_iter().flatten().min();
        least.map_or(0, |least| least - playing - self.span(MARGIN_MS))
    }

    /// Gives a packet its time, unless it is a copy or a stray. After RFC 3550, appendix A.1.
    fn place(&mut self, header: RtpHeader, samples: i64) -> Option<i64> {
        let Some(newest) = &mut self.newest else {
            return Some(self.splice(header, samples));
        };
        let ahead = header.sequence.wrapping_sub(newest.header.sequence).cast_signed();
        let at = newest.at
            + i64::from(header.timestamp.wrapping_sub(newest.header.timestamp).cast_signed());
        // To go back further would keep all that follows waiting for as long.
        let is_recent = (0..=self.rate * LONGEST_MS / 1_000).contains(&(newest.at - at));
        let bit = 1_u128.checked_shl(ahead.unsigned_abs().into());
        match bit {
            // An older number has an older time, and a copy has the same.
            Some(bit) if ahead <= 0 && is_recent && (ahead < 0 || at == newest.at) => {
                let is_new = newest.seen & bit == 0;
                newest.seen |= bit;
                is_new.then_some(at)
            }
            _ if ahead <= 0 => {
                let expected = self.probation.replace(header.sequence.wrapping_add(1));
                (expected == Some(header.sequence)).then(|| self.splice(header, samples))
            }
            _ if at <= newest.at || at - self.cursor > self.rate * LONGEST_MS / 1_000 => {
                Some(self.splice(header, samples))
            }
            _ => {
                let seen = bit.map_or(0, |_| newest.seen << ahead) | 1;
                (*newest, self.probation) = (Newest { header, at, end: at + samples, seen }, None);
                Some(at)
            }
        }
    }

    /// Goes on with a packet whose numbers say nothing of where it belongs.
    fn splice(&mut self, header: RtpHeader, samples: i64) -> i64 {
        let soonest = self.cursor + self.span(MARGIN_MS);
        let at = self
            .newest
            .map_or(soonest, |newest| if newest.end > self.cursor { newest.end } else { soonest });
        self.newest = Some(Newest { header, at, end: at + samples, seen: 1 });
        self.taken = self.taken.map(|(_, end)| (header.sequence.wrapping_sub(1), end));
        (self.leads, self.probation) = ([None; 2], None);
        at
    }

    /// Senders round their timestamps, so packets this near to each other count as adjoining.
    fn slack(&self) -> i64 {
        self.rate / 400
    }

    fn span(&self, millis: i64) -> i64 {
        self.rate * millis / 1_000
    }
}

impl Packet {
    fn size(&self) -> usize {
        self.payload.capacity() + 128
    }
}
